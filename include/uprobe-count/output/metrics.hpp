#pragma once

#include <string>
#include <string_view>

#include "uprobe-count/statistics/report.hpp"

namespace upc::output {

// Prometheus's text format, for a report with counters. The label `source` keeps the series of
// several files apart: by default it is the name of the set, or of the first probed file.
std::string metrics_text(const statistics::Report& report, std::string_view source = {});

}  // namespace upc::output
