#pragma once

#include <functional>

namespace upc {

// Calls `work` on this thread, with at least the usual 8 MiB of stack whatever `ulimit -s` says,
// and gives as much to the threads that it starts. The limit itself stays, for the commands that
// inherit it. `work` must not throw.
int with_ample_stack(const std::function<int()>& work);

}  // namespace upc
