#include "uprobe-count/install/kernel_events.hpp"

#include <algorithm>

namespace upc::install {

Result<> enable_kernel_event(const tracefs::Instance& instance, model::Part& part,
                             const std::string& group, const std::string& name) {
    if (std::ranges::count(part.formats, name, &model::EventFormat::name) != 0) return {};
    TRY_ASSIGN(std::string format, instance.format(group, name));
    TRY(instance.enable(group, name));
    part.formats.push_back({group, name, std::move(format)});
    return {};
}

Result<> enable_task_events(const tracefs::Instance& instance, model::Part& part) {
    TRY(enable_kernel_event(instance, part, "task", "task_newtask"));
    TRY(enable_kernel_event(instance, part, "task", "task_rename"));
    TRY(enable_kernel_event(instance, part, "sched", "sched_process_exec"));
    return enable_kernel_event(instance, part, "sched", "sched_process_exit");
}

Result<> enable_scheduler_events(const tracefs::Instance& instance, model::Part& part) {
    TRY(enable_kernel_event(instance, part, "sched", "sched_switch"));
    return enable_kernel_event(instance, part, "sched", "sched_waking");
}

}  // namespace upc::install
