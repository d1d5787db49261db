// When a rank's tool is killed, Hydra ends the job by killing each rank's process group. It finds a
// group through its first process, so it misses that of the dead tool, and then waits for ever for
// that command's pipes, while the command waits for the other ranks. The hub sees all that happen,
// and finishes what Hydra began.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <vector>

namespace upc::runs {

class Orphans {
public:
    // Of a tool that was the first process of this group, and has gone without finishing.
    void note_killed_tool(pid_t group);
    // Call it when no rank is left. If some of those tools have just been killed with their whole
    // groups, the job has been ended, and this kills the groups of the others.
    void end_with_the_job() const;

private:
    struct KilledTool {
        pid_t group = 0;
        std::uint64_t time_ns = 0;
    };

    std::vector<KilledTool> tools_;
};

}  // namespace upc::runs
