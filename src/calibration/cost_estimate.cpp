// A call's records cut the time between its two clock readings into intervals:
//
//     start --lead-- first record --middle-- last record --trail-- end
//
// With one record, lead and trail are the two sides of that site's cost. An exit adds a second. The
// middle is then what follows the entry's timestamp, which is known, and what precedes the exit's.
// So an empty call is corrected to nothing, however the cost of reading the clock was shared out.
#include "uprobe-count/calibration/cost_estimate.hpp"

#include <algorithm>
#include <cmath>

namespace upc::calibration {
namespace {

using Kind = model::Site::Kind;

// With fewer, the lower quartile may itself be a disturbed call. To ask for more would fail a
// calibration that lost a few records.
constexpr std::size_t min_calls = 5;
// A call that took this many times the lower quartile was interrupted, or ran at a time when the
// core's other thread was busy: that adds a quarter or more. Both are corrected separately. The
// rest are averaged, because totals are sums.
constexpr double disturbed_factor = 1.2;
// An interrupt adds more than the first, beyond doubling a call. Another task adds more than the
// second, and says nothing of the run.
constexpr double min_interrupt_ns = 2'000;
constexpr double max_interrupt_ns = 100'000;
// The timer alone can take 4% in a nested virtual machine. More than this is a temporary burst.
constexpr double max_interrupts_share = 0.06;

struct Intervals {
    double lead = 0;
    double middle = 0;
    double trail = 0;

    [[nodiscard]] double total() const { return lead + middle + trail; }
};

std::optional<Intervals> cut(const TimedCall& call, std::span<const std::uint64_t> timestamps_ns) {
    const auto between = [](std::uint64_t from, std::uint64_t to) {
        return static_cast<double>(to - from);
    };
    if (call.trial == Trial::bare) {
        const double half = between(call.start_ns, call.end_ns) / 2;
        return Intervals{half, 0, half};
    }
    const std::span<const std::uint64_t> own(std::ranges::lower_bound(timestamps_ns, call.start_ns),
                                             std::ranges::upper_bound(timestamps_ns, call.end_ns));
    const bool has_exit = call.trial == Trial::stepped || call.trial == Trial::returning;
    if (own.size() != (has_exit ? 2 : 1)) return std::nullopt;
    return Intervals{between(call.start_ns, own.front()), between(own.front(), own.back()),
                     between(own.back(), call.end_ns)};
}

Intervals typical(std::vector<Intervals> samples) {
    std::ranges::sort(samples, {}, &Intervals::total);
    const double limit = samples[samples.size() / 4].total() * disturbed_factor;
    std::erase_if(samples, [&](const Intervals& sample) { return sample.total() > limit; });
    const auto count = static_cast<double>(samples.size());
    Intervals mean;
    for (const Intervals& sample : samples) {
        mean.lead += sample.lead / count;
        mean.middle += sample.middle / count;
        mean.trail += sample.trail / count;
    }
    return mean;
}

std::uint32_t whole_ns(double nanoseconds) {
    return static_cast<std::uint32_t>(std::lround(std::clamp(nanoseconds, 0.0, 1e9)));
}

using Means = std::array<std::optional<Intervals>, trial_count>;

std::uint32_t interrupts_permille(std::span<const TimedCall> calls, const Means& means) {
    double undisturbed_ns = 0;
    double interrupts_ns = 0;
    for (const TimedCall& call : calls) {
        const std::optional<Intervals>& mean = means.at(static_cast<std::size_t>(call.trial));
        const auto taken_ns = static_cast<double>(call.end_ns - call.start_ns);
        const double excess_ns = mean ? taken_ns - mean->total() : 0;
        if (!mean || excess_ns > max_interrupt_ns) continue;
        const bool was_interrupted = excess_ns > mean->total() + min_interrupt_ns;
        interrupts_ns += was_interrupted ? excess_ns : 0;
        undisturbed_ns += was_interrupted ? mean->total() : taken_ns;
    }
    return std::lround(
        1000 * std::min(interrupts_ns / std::max(undisturbed_ns, 1.0), max_interrupts_share));
}

std::optional<model::Calibration> solve(const Means& means, const TrialLoads& loads) {
    const auto& [bare, emulated, stepped, loading, returning] = means;
    if (!bare || !emulated) return std::nullopt;
    double load = 0;
    if (loading && loads.loading > loads.plain) {
        load = std::max(loading->lead - emulated->lead, 0.0) / (loads.loading - loads.plain);
    }
    model::Calibration found = {.load_ns = whole_ns(load)};
    const auto set = [&](Kind kind, double before, std::uint32_t own_loads, double trail) {
        found.costs.at(static_cast<std::size_t>(kind)) = {whole_ns(before - own_loads * load),
                                                          whole_ns(trail - bare->trail)};
    };
    set(Kind::emulated, emulated->lead - bare->lead, loads.plain, emulated->trail);
    const double after_entry = emulated->trail - bare->trail;
    if (stepped) set(Kind::stepped, stepped->middle - after_entry, loads.plain, stepped->trail);
    if (returning) {
        set(Kind::returning, returning->middle - after_entry, loads.on_return, returning->trail);
    }
    found.resolution_ns =
        whole_ns((emulated->total() - bare->total()) / model::error_bound_divisor);
    return found;
}

}  // namespace

std::optional<model::Calibration> estimate_costs(std::span<const TimedCall> calls,
                                                 std::span<const std::uint64_t> timestamps_ns,
                                                 const TrialLoads& loads) {
    std::array<std::vector<Intervals>, trial_count> samples;
    for (const TimedCall& call : calls) {
        if (call.is_warm_up) continue;
        if (const std::optional<Intervals> intervals = cut(call, timestamps_ns)) {
            samples.at(static_cast<std::size_t>(call.trial)).push_back(*intervals);
        }
    }
    Means means;
    for (std::size_t trial = 0; trial < trial_count; ++trial) {
        if (samples.at(trial).size() >= min_calls) {
            means.at(trial) = typical(std::move(samples.at(trial)));
        } else if (std::ranges::count(calls, static_cast<Trial>(trial), &TimedCall::trial) > 0) {
            return std::nullopt;
        }
    }
    std::optional<model::Calibration> found = solve(means, loads);
    if (found) found->interrupts_permille = interrupts_permille(calls, means);
    return found;
}

}  // namespace upc::calibration
