#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "uprobe-count/model/plan.hpp"

namespace upc::model {

// What one hit of a site adds to its thread's time, on either side of the record's time stamp.
// A call's span holds `after_ns` of its entry, `before_ns` of its exit, and both of all between.
struct SiteCost {
    std::uint32_t before_ns = 0;
    std::uint32_t after_ns = 0;

    [[nodiscard]] std::uint64_t total_ns() const { return std::uint64_t{before_ns} + after_ns; }
};

// From one second to the next, and from a tight loop to a real program, the cost of a hit moves by
// about a tenth.
constexpr std::uint32_t error_bound_divisor = 10;

// How many times the kernel reads the process's memory to fill these fields.
std::uint32_t count_loads(const std::vector<Fetch>& fields);

// The cost of probes on the machine that made a recording.
struct Calibration {
    // By Site::Kind, for a site that reads only registers. That of `r:` is beyond the hit at the
    // entry that arms it.
    std::array<SiteCost, 3> costs;
    // For each read of the process's memory. The kernel fetches before it stamps the record.
    std::uint32_t load_ns = 0;
    // Interrupts also arrive during the time spent in probes, and lengthen it by this much.
    std::uint32_t interrupts_permille = 0;
    // A corrected time below this is meaningless, however small the correction was.
    std::uint32_t resolution_ns = 0;

    [[nodiscard]] SiteCost cost_of(const Site& site) const;
    // The least corrected time that is meaningful after a correction of `removed_ns`.
    [[nodiscard]] std::uint64_t resolution_after(std::uint64_t removed_ns) const {
        return std::max<std::uint64_t>(resolution_ns, removed_ns / error_bound_divisor);
    }
};

// The tag of the sites on the tool's own routines. No plan has this many.
constexpr std::uint32_t trial_tag = 0xffff'ffff;

// While a run goes on, a thread of the tool's visits the busy CPUs from time to time. There it
// calls a routine with an emulated site a few times in a row, and then for each other kind of site
// one that has an exit of that kind too. The times between its records give that CPU's cost factor.
struct CostSampling {
    static constexpr std::size_t calls_in_a_row = 5;

    std::int32_t tid = 0;  // whatever else it hits is no call of the program's
    // By Site::Kind, what the trial site cost in the calibration. 0 for a kind that is left out.
    std::array<std::uint32_t, 3> hit_ns{};
};

}  // namespace upc::model
