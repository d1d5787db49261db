#pragma once

#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::plan {

// Adds sites to a plan whose probes are in. Their binaries and rows are the plan's.
//
// Two sites on one instruction would make two records of a hit, in an order that depends on when
// each was last enabled. So where the plan has a site already, the new one takes its fields and
// actions too, and replaces it. If the kernel could not record that much, the plan stays as it was.
Result<> add_sites(model::Plan& plan, std::vector<model::Site> sites);

}  // namespace upc::plan
