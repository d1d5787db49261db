// Keeps a run's probes out of other processes, or says who will pay for them.
#pragma once

#include "uprobe-count/plan/planner.hpp"
#include "uprobe-count/runs/run.hpp"

namespace upc::runs {

// Makes the private copies that the request wants, for the plan's binaries and for the request's
// command. Where it cannot, it adds a warning, or fails if they were asked for.
Result<> isolate(plan::Planned& planned, RunRequest& request);

}  // namespace upc::runs
