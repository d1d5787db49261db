// While probes are taken out, the hot ones still trap, and the tool takes a CPU at a high priority.
// On a busy machine either can make a call of microseconds last a tenth of a second. So a call or a
// span that lies in that time is believed only if it is like those that came before.
#pragma once

#include <algorithm>
#include <cstdint>

#include "uprobe-count/model/part.hpp"

namespace upc::pairing {

// `longest_sound_ns` is the row's: that of its long calls which were mostly its own work.
inline bool was_disturbed(const model::Part& part, std::uint64_t begin_ns, std::uint64_t raw_ns,
                          std::uint64_t cost_ns, std::uint64_t& longest_sound_ns) {
    // Any call may be held up this long by an interrupt or a short preemption.
    constexpr std::uint64_t harmless_delay_ns = 1'000'000;
    if (raw_ns <= harmless_delay_ns) return false;
    const std::uint64_t end_ns = begin_ns + raw_ns;
    const std::uint64_t negligible_ns = raw_ns / model::error_bound_divisor;
    std::uint64_t overlap_ns = 0;
    for (const model::Removal& removal : part.removals) {
        const std::uint64_t until_ns = std::min(removal.end_ns.value_or(end_ns), end_ns);
        overlap_ns += until_ns - std::min(std::max(removal.begin_ns, begin_ns), until_ns);
    }
    if (overlap_ns > negligible_ns) return raw_ns / 2 > longest_sound_ns;
    if (cost_ns <= negligible_ns) longest_sound_ns = std::max(longest_sound_ns, raw_ns);
    return false;
}

}  // namespace upc::pairing
