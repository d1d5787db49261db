#pragma once

#include "tracees.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::runs {

// With the part's probes enabled: adds a warning for each kind of call that an attachment misses.
void warn_of_unseen_calls(const Tracees& tracees, model::Part& part);

}  // namespace upc::runs
