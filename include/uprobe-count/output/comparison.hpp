#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/output/report.hpp"
#include "uprobe-count/statistics/comparison.hpp"

namespace upc::output {

// A statistic that rose by more than the user allows.
struct Excess {
    const statistics::RowChange* row = nullptr;
    std::string_view statistic;  // "calls", "mean" or "total"
    const statistics::Change* change = nullptr;
};

// "parse: mean rose from 1.00 ms to 2.00 ms (+100%)"
std::string describe(const Excess& excess);

// Names the functions that some runs timed and others only counted.
std::vector<Diagnostic> untimed_warnings(const statistics::Comparison& comparison);

// Of the style, these use `top`, and the text also `all_rows`, `colour` and `columns`.
std::string comparison_text(const statistics::Comparison& comparison, const ReportStyle& style);
std::string comparison_json(const statistics::Comparison& comparison, const ReportStyle& style,
                            std::span<const Excess> excesses, std::span<const Diagnostic> warnings);

}  // namespace upc::output
