// How this process's time and pid namespaces differ from what the kernel's records use.
#pragma once

#include <cstdint>

namespace upc::process {

// The time on the records' clock, which a time namespace does not shift.
std::uint64_t kernel_now_ns();
// Records and pid filters use the ids of the initial namespace, whoever writes or reads them.
bool in_initial_pid_namespace();

}  // namespace upc::process
