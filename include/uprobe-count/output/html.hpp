#pragma once

#include <cstdio>

#include "uprobe-count/analysis/report.hpp"
#include "uprobe-count/analysis/slowest_of_each.hpp"
#include "uprobe-count/output/report.hpp"

namespace upc::output {

// One page that needs no other file and no network. It shows the report's tree as a flame graph,
// and its slowest calls. A failed write shows in ferror(stream).
void print_html(std::FILE* stream, const analysis::Report& report,
                const analysis::SlowestOfEach& slowest, const ReportStyle& style);

}  // namespace upc::output
