// Makes entries and hits record what their callers and stacks are found from.
#pragma once

#include <span>
#include <vector>

#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/plan/planner.hpp"
#include "uprobe-count/resolve/binary.hpp"

namespace upc::plan {

// Describes in `capture` what all the sites of a binary record, and gives those fetches in order.
std::vector<model::Fetch> choose_context(const resolve::Binary& binary, const Request& request,
                                         model::Capture& capture);

// Describes in `capture` what a call through a pointer records so that a target in a library can be
// named after the process has ended, and gives those fetches.
std::vector<model::Fetch> choose_target_context(const resolve::Binary& binary,
                                                const Request& request, model::Capture& capture);

// Appends its binary's fetches to each site that begins a call, and then as much of the stack as
// the record still has room for.
Result<> add_context(model::Plan& plan, std::span<const std::vector<model::Fetch>> by_binary,
                     const Request& request);

}  // namespace upc::plan
