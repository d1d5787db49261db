#include "timeline.hpp"

#include <algorithm>

namespace upc::exports {
namespace {

// More than a wall clock is adjusted by between two runs, and less than it takes to boot again.
constexpr std::uint64_t same_boot_ns = 2'000'000'000;

}  // namespace

std::uint32_t Timeline::machine_of(const model::Origin& origin) {
    const std::uint64_t boot_ns =
        origin.start_wall_ns - std::min(origin.start_wall_ns, origin.start_ns);
    const auto known = std::ranges::find_if(machines_, [&](const Machine& machine) {
        const auto [earlier, later] = std::minmax(boot_ns, machine.boot_wall_ns);
        return machine.host == origin.host && later - earlier < same_boot_ns;
    });
    if (known != machines_.end()) {
        known->start_ns = std::min(known->start_ns, origin.start_ns);
        return known - machines_.begin();
    }
    machines_.push_back({origin.host, boot_ns, origin.start_ns});
    return machines_.size() - 1;
}

void Timeline::use(const model::Origin& origin) {
    machine_ = machine_of(origin);
    // From the earliest boot, so that no time is negative.
    const std::uint64_t first_boot_ns =
        std::ranges::min(machines_, {}, &Machine::boot_wall_ns).boot_wall_ns;
    shift_ns_ = machines_[machine_].boot_wall_ns - first_boot_ns;
    start_wall_ns_ = UINT64_MAX;
    for (const Machine& each : machines_)
        start_wall_ns_ = std::min(start_wall_ns_, each.boot_wall_ns + each.start_ns);
    start_ns_ = start_wall_ns_ - first_boot_ns;
}

}  // namespace upc::exports
