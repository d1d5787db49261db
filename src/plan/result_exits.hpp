// The exits of a function whose result lies behind an address that is gone by its `ret`.
#pragma once

#include "exits.hpp"
#include "return_points.hpp"
#include "uprobe-count/values/planner.hpp"

namespace upc::plan {

// For readings that have `result_holders`. No exit comes before `entry`.
Exits exits_at_holders(const Route& route, const values::Readings& readings, LinkAddress entry);

// The same where the holders are in the function's callers.
ReturnPoints return_points_at_holders(ReturnPointFinder& finder, const Route& route,
                                      const values::Readings& readings);

}  // namespace upc::plan
