// What the formats of a report ask of each other.
#pragma once

#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "columns.hpp"
#include "uprobe-count/output/report.hpp"
#include "uprobe-count/output/table.hpp"

namespace upc::output {

// With its mark, or "-" for nothing.
std::string time_cell(const std::optional<statistics::Statistic>& time);
std::string count_cell(const statistics::Statistic& count);

// A line for each row, with its keys and sums.
Table main_table(const statistics::Report& report, const ReportStyle& style,
                 std::span<const statistics::ReportRow* const> rows);

class CsvLayout {
public:
    // `always_marks`: the columns that say what is exact are there even with chosen fields.
    CsvLayout(const statistics::Report& report, const ReportStyle& style, bool always_marks);

    [[nodiscard]] std::vector<std::string> headings() const;
    [[nodiscard]] std::vector<std::string> cells(const statistics::ReportRow& row) const;

private:
    const statistics::Query& query_;
    std::vector<const Column*> chosen_;
    bool marks_calls_ = false;
    bool marks_times_ = false;
    bool adds_filter_ = false;
};

std::string intervals_text(const statistics::Report& report, ReportStyle style);
std::string intervals_csv(const statistics::Report& report, const ReportStyle& style);
void write_intervals(JsonOut& json, const statistics::Report& report, const ReportStyle& style);
// The member KEY_ns and, with `as_text`, KEY_time.
void write_wall_clock(JsonOut& json, std::string_view key, std::uint64_t wall_ns, bool as_text);

std::string report_text(const statistics::Report& report, const ReportStyle& style);
std::string report_csv(const statistics::Report& report, const ReportStyle& style);
void print_report_json(std::FILE* stream, const statistics::Report& report,
                       const ReportStyle& style);
// The members "total_ns" and so on, which are null for a time that is not known.
void write_chosen_times(JsonOut& json, const statistics::CallSummary& summary,
                        std::initializer_list<statistics::Time> times);
// The members "running_ns", "blocked_ns" and "waiting_ns" of one call.
void write_time_split(JsonOut& json, const pairing::TimeSplit& split);
// What follows the tables: all that a reader must know to trust them.
std::string report_notes(const statistics::Report& report, const ReportStyle& style,
                         std::span<const statistics::ReportRow* const> shown);

// "parse, tid=7": a row's name with its keys, printable.
std::string name_with_keys(const statistics::ReportRow& row, const statistics::Query& query);
// Those of several rows, each short enough for a line that has `beside` more characters.
std::vector<std::string> row_titles(std::span<const statistics::ReportRow* const> rows,
                                    const statistics::Query& query, const ReportStyle& style,
                                    std::size_t beside);

void write_row(JsonOut& json, const statistics::ReportRow& row, const statistics::Report& report,
               bool histogram);

}  // namespace upc::output
