#pragma once

#include <cstdio>

#include "uprobe-count/output/report.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::output {

// One page that needs no other file and no network. It shows the report's tree as a flame graph,
// and its slowest calls. A failed write shows in ferror(stream).
void print_html(std::FILE* stream, const statistics::Report& report, const ReportStyle& style);

}  // namespace upc::output
