// What `run` and `top` do once the tracing is over.
#pragma once

#include "output_thread.hpp"
#include "uprobe-count/runs/run.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::cli {

// After lost events the live statistics depend on when each page happened to be read. So where the
// recording is whole, this gives what `report` will make of it, and otherwise `live`.
statistics::Report final_report(const runs::Run& run, statistics::Report live);

// Removes the probes, waits for the command and then for the output, and gives the exit status. If
// a signal asks to stop while the output to `descriptor` is blocked, the process ends here.
int end_run(runs::Run& run, OutputThread& output, int descriptor);

}  // namespace upc::cli
