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
constexpr std::uint32_t doubt_divisor = 10;

// How many times the kernel reads the process's memory to fill these fields.
std::uint32_t count_loads(const std::vector<Field>& fields);

// The cost of probes on the machine that made a recording.
struct Calibration {
    // By Site::Kind, for a site that reads only registers. That of `r:` is beyond the hit at the
    // entry that arms it.
    std::array<SiteCost, 3> costs;
    // For each read of the process's memory. The kernel fetches before it stamps the record.
    std::uint32_t load_ns = 0;
    // No corrected time below this says anything, however little was taken out of it.
    std::uint32_t resolution_ns = 0;

    // It reads the site's fetches, so keep the answer.
    [[nodiscard]] SiteCost cost_of(const Site& site) const;
    // The least corrected time that says anything, once `removed_ns` has been taken out of it.
    [[nodiscard]] std::uint64_t resolution_after(std::uint64_t removed_ns) const {
        return std::max<std::uint64_t>(resolution_ns, removed_ns / doubt_divisor);
    }
};

}  // namespace upc::model
