#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/base/diagnostic.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::output {

class JsonOut;

enum class Format : std::uint8_t { text, json, csv, prometheus };

struct ReportStyle {
    // In text: the tables of callers and stacks, a line that says that there are some, or nothing.
    enum class Callers : std::uint8_t { listed, mentioned, hidden };

    Format format = Format::text;
    std::vector<std::string> sort;    // columns or keys; by default total, then calls
    std::vector<std::string> fields;  // column names; by default a few that suit the report
    std::optional<std::size_t> top;
    bool histograms = false;
    bool all_rows = false;  // in text, also list many rows that were never hit
    bool colour = false;
    std::optional<std::size_t> columns;  // the terminal's width
    Callers callers = Callers::listed;
    bool wall_clock = false;  // times of day, in the place of seconds since the start
};

// What `sort` and `fields` accept.
std::vector<std::string> column_names();

// The report's rows in the style's order, cut to its `top`.
std::vector<const statistics::ReportRow*> ordered_rows(const statistics::Report& report,
                                                       const ReportStyle& style);
std::vector<const statistics::ReportRow*> ordered_rows(std::span<const statistics::ReportRow> all,
                                                       const statistics::Query& query,
                                                       const ReportStyle& style);

// "--where and --since 5.00 s", and where the records end if that is earlier.
std::string describe(const pairing::Selection& selection, std::uint64_t elapsed_ns);

// Lost events and all else that makes statistics incomplete. Text and JSON have them; CSV does not.
std::vector<Diagnostic> report_warnings(const statistics::Report& report);
// From when the report is answered, if calls that it needs were folded. Those warnings have it too.
std::optional<Diagnostic> folding_warning(const statistics::Report& report);
// The rows that were stopped early and the spans that did not pair, for output that has no notes
// on its rows.
std::vector<Diagnostic> stop_warnings(const statistics::Report& report);

// What the JSON of a report has in common with that of a plan.
std::string_view kind_name(model::Row::Kind kind);
void write_skipped(JsonOut& json, std::span<const model::Skipped> skipped);

// A failed write shows in ferror(stream).
void print_report(std::FILE* stream, const statistics::Report& report, const ReportStyle& style);

}  // namespace upc::output
