#pragma once

#include <memory>
#include <span>

#include "call_rows.hpp"
#include "movable_rows.hpp"
#include "span_requests.hpp"
#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/plan/planner.hpp"

namespace upc::plan {

struct PlannedBinary {
    model::Plan plan;                   // of this binary alone, with its records not yet padded
    std::vector<model::Fetch> context;  // what its entries and hits are to record of callers
    std::vector<Diagnostic> warnings;
    // What is wrong with the filter if no other binary has a use for it.
    std::optional<Diagnostic> unused_filter;
    MovableRows movable;
    std::shared_ptr<CallRowPlanner> calls;  // with Request::callee_levels
};

Result<PlannedBinary> plan_binary(const std::shared_ptr<resolve::Binary>& opened,
                                  std::span<const spec::Word> words,
                                  std::span<EndRequest* const> ends, const Request& request,
                                  const filter::Condition* filter);

}  // namespace upc::plan
