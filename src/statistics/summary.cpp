#include "uprobe-count/statistics/summary.hpp"

#include <algorithm>

namespace upc::statistics {

std::string_view Statistic::mark() const {
    if (completeness == Completeness::lower_bound) return ">=";
    return below_ns != 0 ? "<" : "";
}

std::uint64_t Statistic::shown() const {
    if (below_ns == 0) return value;
    return completeness == Completeness::lower_bound ? 0 : below_ns;
}

std::string_view name_of(Time time) {
    constexpr std::array names = {"total", "self", "mean",   "min",     "max",     "p50",    "p90",
                                  "p99",   "p999", "stddev", "running", "blocked", "waiting"};
    return names.at(static_cast<std::size_t>(time));
}

// A corrected time of 0 says nothing, however fine the calibration.
std::uint64_t CallSummary::least_call_ns() const {
    return resolution_ns_ ? std::max<std::uint64_t>(*resolution_ns_, 1) : 0;
}

bool CallSummary::below_resolution() const {
    return at(Time::mean) < least_call_ns();
}

std::optional<Statistic> CallSummary::time(Time which) const {
    using enum Completeness;
    const std::uint64_t time_ns = at(which);
    if (time_ns == unknown) return std::nullopt;
    switch (which) {
    case Time::total:
    case Time::self: {
        // The resolution is that of a mean call, which in a recursion holds many others. So a sum
        // is held against it only if the mean is too short as well, or if nothing is left.
        const std::uint64_t limit_ns = least_call_ns() * timed_;
        const bool is_too_short =
            time_ns == 0 || (below_resolution() && std::min(time_ns, at(Time::total)) < limit_ns);
        return Statistic{time_ns, if_missing(lower_bound), is_too_short ? limit_ns : 0};
    }
    case Time::max: return Statistic::time(time_ns, least_call_ns(), if_missing(lower_bound));
    case Time::stddev: return Statistic{time_ns, if_missing(partial)};
    case Time::running:
    case Time::blocked:
    case Time::waiting: return Statistic{time_ns, if_missing(lower_bound)};
    default: return Statistic::time(time_ns, least_call_ns(), if_missing(partial));
    }
}

Statistic CallSummary::part_of_total(std::uint64_t time_ns, std::uint64_t parts) const {
    return Statistic::time(time_ns, resolution_ns() * timed_ / parts,
                           if_missing(Completeness::lower_bound));
}

}  // namespace upc::statistics
