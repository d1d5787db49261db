// Disabling an event waits until no thread holds on to a pending return. Since Linux 6.13 a timer
// makes a thread let go, but each new hit of an r: puts that timer off (prepare_uretprobe). So
// while a long call under r: keeps making short ones under r:, the wait lasts until the long call
// returns. All that time the probes go on trapping, and every tracer on the machine is locked out.
// The r: events therefore go first, and the busiest of them before the others.
#pragma once

#include <string>
#include <vector>

#include "uprobe-count/tracefs/instance.hpp"
#include "uprobe-count/tracefs/tracefs.hpp"

namespace upc::install {

// Disables these events of the group, if they are enabled.
Result<> disable_events(const tracefs::Tracefs& tracefs, const tracefs::Instance& instance,
                        const std::string& group, std::vector<std::string> events);

}  // namespace upc::install
