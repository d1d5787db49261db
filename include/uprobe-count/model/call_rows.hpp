// The rows of the calls that one function makes of another.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>

#include "uprobe-count/model/plan.hpp"

namespace upc::model {

// CallEdge::to, for the calls through a pointer whose target has no row.
constexpr std::string_view unknown_callee = "<unknown>";

// "handle -> parse (main.c:12)"
std::string call_row_name(const CallEdge& edge);

// The row for one target of a pointer's row, which is added if it is new. `target` has what
// differs between them: `to`, `callees`, `symbol` and `library`.
RowIndex row_of_target(Plan& plan, RowIndex pointer_row, const CallEdge& target);

// The other rows that miss calls while these are stopped.
std::set<RowIndex> rows_beneath(const Plan& plan, const std::set<RowIndex>& stopped);

}  // namespace upc::model
