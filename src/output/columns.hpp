// The figures of a row by name: one list for sorting, the table, CSV and JSON.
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
        call_time,    // of one call
        summed_time,  // over all the row's timed calls
        raw_time,     // which no correction applies to
        spread,       // a time or a count, as RankSpread::of_calls says
    };
    using Figure = std::optional<std::uint64_t>;

    std::string_view name;
    Unit unit = Unit::count;
    Figure (*figure)(const statistics::ReportRow& row, bool raw) = nullptr;
    std::string statistics::ReportRow::*text = nullptr;
    int dispensable = 0;  // on a narrow terminal, unless the user chose it

    // Whether more timed calls could only raise it, so that it is a lower bound without them.
    [[nodiscard]] bool grows_with_calls() const;
    [[nodiscard]] bool is_time() const { return unit >= Unit::call_time && unit <= Unit::raw_time; }
};

// Probes cost running time, so that is where the correction of a total falls.
std::uint64_t running_ns(std::uint64_t total_ns, pairing::OffCpu off_cpu);

// Null for an unknown name.
const Column* find_column(std::string_view name);
// Those of the style, or else those that suit the report and the format.
std::vector<const Column*> chosen_columns(const statistics::Report& report,
                                          const ReportStyle& style);

}  // namespace upc::output
