// When a run's reader wakes.
//
// Waking it for each record would cost the traced thread more than the probe does, and would show
// in its times. So it wakes by the clock, or when a buffer begins to fill. That is too late to ask
// /proc about a process that lives for a millisecond; so it can also wake when somebody opens a
// probed file, which exec and dlopen do, and then stays alert for a moment.
#pragma once

#include <poll.h>

#include <cstdint>
#include <span>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::runs {

class PollTimer {
public:
    explicit PollTimer(std::span<const int> descriptors);

    // Does nothing where the user has no inotify instance to spare.
    void wake_when_opened(std::span<const model::ProbedBinary> binaries);
    // Returns by `deadline_ns`, on the records' clock, and in any case within a tenth of a second.
    // `extra` is a descriptor to watch this time only, or -1.
    void wait(std::uint64_t deadline_ns, int extra);

private:
    std::vector<pollfd> watched_;
    Descriptor opens_;
    std::uint64_t interval_ns_;
};

}  // namespace upc::runs
