// What views are given to print. Each number comes with all that is needed to read it rightly, so
// a view decides nothing, and cannot show a number without its mark.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "uprobe-count/pairing/call.hpp"

namespace upc::statistics {

enum class Completeness : std::uint8_t {
    complete,
    lower_bound,  // calls are missing, which could only add to it: a count, a sum, a maximum
    partial,      // calls are missing, which could move it either way: a mean, a percentile
};

// A count, or a time in nanoseconds.
struct Statistic {
    std::uint64_t value = 0;
    Completeness completeness = Completeness::complete;
    // Unless this is 0, the time is too short to tell from the probes' cost, and lies below this.
    std::uint64_t below_ns = 0;

    static Statistic count(std::uint64_t value, bool is_complete) {
        return {value, is_complete ? Completeness::complete : Completeness::lower_bound};
    }
    static Statistic time(std::uint64_t time_ns, std::uint64_t resolution_ns,
                          Completeness completeness) {
        return {time_ns, completeness, time_ns < resolution_ns ? resolution_ns : 0};
    }

    [[nodiscard]] bool is_complete() const { return completeness == Completeness::complete; }
    // A reader is shown these two: ">=", "<" or nothing, and then a number.
    [[nodiscard]] std::string_view mark() const;
    [[nodiscard]] std::uint64_t shown() const;
};

// Of one timed call.
inline Statistic duration_of(const pairing::Call& call, bool raw) {
    return Statistic::time(call.duration.shown_ns(raw), raw ? 0 : call.resolution_ns.value_or(0),
                           Completeness::complete);
}

// What the records show of the calls that were made.
struct Coverage {
    bool all_calls = true;
    bool all_times = true;
};

// Over the timed calls. A recursive call adds to the total once, but each is a sample of the rest.
// Running, blocked and waiting time make up the total.
enum class Time : std::uint8_t {
    total,
    self,
    mean,
    min,
    max,
    p50,
    p90,
    p99,
    p999,
    stddev,
    running,
    blocked,
    waiting
};

std::string_view name_of(Time time);

// A group of calls, with either their raw or their corrected times. An Accumulator makes it.
class CallSummary {
public:
    CallSummary() { times_ns_.fill(unknown); }

    [[nodiscard]] Statistic calls() const { return Statistic::count(calls_, coverage_.all_calls); }
    [[nodiscard]] std::uint64_t timed() const { return timed_; }
    [[nodiscard]] Coverage coverage() const { return coverage_; }
    // Nothing if no call was timed, or if that time was not recorded or not kept.
    [[nodiscard]] std::optional<Statistic> time(Time which) const;
    // Of the durations of all the timed calls, recursive ones included.
    [[nodiscard]] std::uint64_t sum_ns() const { return sum_ns_; }
    // Marks one of so many parts that the total has been split into.
    [[nodiscard]] Statistic part_of_total(std::uint64_t time_ns, std::uint64_t parts) const;

    // Of the mean call. 0 for raw times.
    [[nodiscard]] std::uint64_t resolution_ns() const { return resolution_ns_.value_or(0); }
    // Whether the mean is too short to tell from the probes' cost.
    [[nodiscard]] bool below_resolution() const;

private:
    friend class Accumulator;
    static constexpr std::uint64_t unknown = UINT64_MAX;

    [[nodiscard]] std::uint64_t at(Time which) const {
        return times_ns_[static_cast<std::size_t>(which)];
    }
    void set(Time which, std::uint64_t time_ns) {
        times_ns_[static_cast<std::size_t>(which)] = time_ns;
    }
    [[nodiscard]] std::uint64_t least_call_ns() const;
    [[nodiscard]] Completeness if_missing(Completeness otherwise) const {
        return coverage_.all_times ? Completeness::complete : otherwise;
    }

    std::uint64_t calls_ = 0;
    std::uint64_t timed_ = 0;
    std::uint64_t sum_ns_ = 0;
    Coverage coverage_;
    std::optional<std::uint64_t> resolution_ns_;  // absent for raw times
    std::array<std::uint64_t, static_cast<std::size_t>(Time::waiting) + 1> times_ns_{};
};

}  // namespace upc::statistics
