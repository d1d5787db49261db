// The commands that show calls in other ways than a table or a trace.
#pragma once

#include <string>

#include "binary_options.hpp"
#include "call_source.hpp"
#include "command.hpp"
#include "report_options.hpp"

namespace upc::cli {

Command export_command();
Command diff_command();
Command top_command();

// `report --html FILE`
Result<int> report_as_html(const CallSource& source, ReportRequest request,
                           const std::string& path);

// `report --annotate`
Result<int> report_as_source(const CallSource& source, const ReportRequest& request,
                             const BinaryOptions& files);

}  // namespace upc::cli
