// Two ways in which the running kernel can make an otherwise safe probe fatal. Distributions
// backport both the faults and their fixes, so these ask the system and not its version number.
// Neither needs any privilege, and each looks only once.
#pragma once

#include <string_view>

namespace upc::plan {

// Whether some process has a shadow stack, or the command is told to have one. Before Linux commit
// abf08854d224, a probed `call` leaves the shadow stack stale, and the next `ret` faults.
bool shadow_stacks_are_in_use();

// Why no function may have an `r:` on this machine, or nothing.
std::string_view why_return_probes_are_unsafe();

}  // namespace upc::plan
