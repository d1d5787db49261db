#pragma once

#include "uprobe-count/control/subject.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::control {

// With the part's probes enabled: adds a warning for each kind of call that an attachment misses.
void warn_of_unseen_calls(const Subject& subject, model::Part& part);

}  // namespace upc::control
