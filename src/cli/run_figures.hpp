// What a run makes of its calls: the table for its end and, meanwhile, intervals and metrics.
#pragma once

#include <optional>
#include <vector>

#include "metrics_file.hpp"
#include "output_thread.hpp"
#include "report_options.hpp"
#include "uprobe-count/output/intervals.hpp"
#include "uprobe-count/runs/run.hpp"
#include "uprobe-count/statistics/interval_feed.hpp"

namespace upc::cli {

// Until outcome(), nothing here waits for a terminal or a disk.
class RunFigures {
public:
    // `prints`: whether this process prints a table.
    RunFigures(const ReportRequest& request, std::optional<MetricsFile> file, bool prints,
               OutputThread& printer);

    std::vector<pairing::CallSink*> sinks();
    // Rewrites the metrics when they are due.
    void refresh();
    // Once the run has ended: writes the last metrics, and prints the table.
    void finish(const runs::Run& run);
    // Waits for the metrics. Call it once the probes are out.
    Result<> outcome();

private:
    void write_metrics();

    const ReportRequest& request_;
    bool prints_;
    OutputThread& printer_;
    output::IntervalPrinter intervals_;
    std::optional<statistics::IntervalFeed> feed_;
    std::optional<statistics::Aggregator> table_;  // where there is no feed
    std::optional<MetricsFile> file_;
    std::optional<statistics::Aggregator> metrics_;
    std::uint64_t next_refresh_ns_ = 0;
    bool has_warned_ = false;
    Result<> written_;     // read it only while the writer is idle
    OutputThread writer_;  // of its own, since a pager must not hold the metrics up
};

}  // namespace upc::cli
