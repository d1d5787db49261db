// `report --follow`: a probe set's intervals as they come, or its metrics in a file, or both.
#pragma once

#include <optional>

#include "call_source.hpp"
#include "metrics_file.hpp"
#include "report_options.hpp"

namespace upc::cli {

// Until Ctrl-C or `del --all` or, with `until_replaced`, until a probed path has a new file.
Result<> follow_report(const CallSource& source, const ReportRequest& request,
                       const std::optional<MetricsFile>& metrics, bool until_replaced);

}  // namespace upc::cli
