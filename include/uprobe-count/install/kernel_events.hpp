// The kernel's own events. Each function enables some in an instance and adds their formats to the
// part, unless it has them already.
#pragma once

#include "uprobe-count/model/part.hpp"
#include "uprobe-count/tracefs/instance.hpp"

namespace upc::install {

Result<> enable_kernel_event(const tracefs::Instance& instance, model::Part& part,
                             const std::string& group, const std::string& name);
// Forks, execs, exits and changes of name.
Result<> enable_task_events(const tracefs::Instance& instance, model::Part& part);
// When threads block, wake and get a CPU.
Result<> enable_scheduler_events(const tracefs::Instance& instance, model::Part& part);

}  // namespace upc::install
