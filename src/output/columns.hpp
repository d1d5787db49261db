// The statistics of a row by name: one list for sorting, the table, CSV and JSON.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/output/report.hpp"

namespace upc::output {

struct Column {
    enum class Unit : std::uint8_t {
        text,
        count,
        rank,
        time,
        spread,  // a time or a count, as RankSpread::of_calls says
    };

    std::string_view name;
    Unit unit = Unit::count;
    std::optional<statistics::Statistic> (*statistic)(const statistics::ReportRow& row) = nullptr;
    std::string statistics::ReportRow::*text = nullptr;
    int dispensable = 0;  // on a narrow terminal, unless the user chose it

    [[nodiscard]] bool is_time() const { return unit == Unit::time; }
};

// For sorting, and for the formats that have flags in the place of marks.
inline std::optional<std::uint64_t> value_of(
    const std::optional<statistics::Statistic>& statistic) {
    return statistic ? std::optional(statistic->value) : std::nullopt;
}

// Null for an unknown name.
const Column* find_column(std::string_view name);
// Those of the style, or else those that suit the report and the format.
std::vector<const Column*> chosen_columns(const statistics::Report& report,
                                          const ReportStyle& style);

}  // namespace upc::output
