// When a run's reader wakes.
//
// Waking it for each record would cost the traced thread more than the probe does, and would show
// in its times. So it wakes by the clock, or when a buffer begins to fill. That is too late to ask
// /proc about a process that lives for a millisecond; so it can also wake when somebody opens a
// probed file, which exec and dlopen do, and then stays alert for a moment.
#pragma once

#include <cstdint>
#include <set>
#include <span>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::runs {

class PollTimer {
public:
    PollTimer();

    // Does nothing where the user has no inotify instance to spare.
    void wake_when_opened(std::span<const model::ProbedBinary> binaries);
    // Returns by `deadline_ns`, on the records' clock, and in any case within a tenth of a second.
    // It also returns when one of `readers` has something to read, or one of `writers` has room.
    void wait(std::uint64_t deadline_ns, std::span<const int> readers,
              std::span<const int> writers = {});

private:
    std::set<int> broken_;
    Descriptor opens_;
    std::uint64_t interval_ns_;
};

}  // namespace upc::runs
