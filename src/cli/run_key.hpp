#pragma once

#include <span>
#include <string>

#include "command.hpp"
#include "uprobe-count/plan/planner.hpp"

namespace upc::cli {

// For runs::Planning::key, from a command's parsed options and what they ask of the planner. Empty
// if a binary cannot be opened.
std::string planning_key(std::span<const Option> options, const Invocation& invocation,
                         const plan::Request& wanted);

}  // namespace upc::cli
