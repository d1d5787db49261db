// The figures of each interval, for --every.
#pragma once

#include <string>
#include <utility>

#include "uprobe-count/output/report.hpp"

namespace upc::output {

// Prints the intervals of one report after another, as one table, or as a line of JSON for each.
class IntervalPrinter {
public:
    explicit IntervalPrinter(ReportStyle style) : style_(std::move(style)) {}

    std::string lines(const statistics::Report& report);

private:
    ReportStyle style_;
    std::string headings_;  // as they were last printed
};

}  // namespace upc::output
