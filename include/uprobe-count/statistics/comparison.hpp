// Two sets of runs, function by function, with each change told from noise.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// Of one statistic. With several runs on a side, it is their mean.
struct Change {
    enum class Verdict : std::uint8_t {
        none,        // a side does not have the statistic
        noise,       // no larger than `margin`
        changed,     // larger, or `steady`
        too_few,     // there are too few calls to tell how much they vary
        incomplete,  // records were lost, the probe was stopped early, or the filters differ
    };

    std::optional<double> before;
    std::optional<double> after;
    std::optional<double> margin;
    Verdict verdict = Verdict::none;
    std::array<Completeness, 2> completeness{};  // before and after
    bool rose_at_least = false;  // `incomplete`, but what is missing could only add to the rise
    // Where slow calls make `margin` too wide to tell, and the typical call changed beyond its own
    // noise: how much of the change that accounts for.
    std::optional<double> steady;

    // Whether a side is the mean of only some of its calls. It is judged all the same.
    [[nodiscard]] bool is_partial() const {
        return completeness[0] == Completeness::partial || completeness[1] == Completeness::partial;
    }
    // Infinite for a rise from zero. Nothing if the verdict is `none`.
    [[nodiscard]] std::optional<double> percent() const;
    // Whether it rose by more than this, and neither noise nor missing records can explain that.
    [[nodiscard]] bool rose_above(double limit_percent) const;
};

struct RowChange {
    std::string name;
    std::string binary;  // its file's name, only where `name` alone is ambiguous
    Change calls;
    Change mean_ns;
    Change total_ns;
    std::vector<Change> sums;  // one for each of Comparison::sums
    // Before and after: the runs that called it and timed no call, if some other run timed one.
    std::array<std::size_t, 2> untimed_runs{};

    // One side has times, and the other has calls without any.
    [[nodiscard]] bool timed_on_one_side() const {
        return (untimed_runs[0] != 0 && !mean_ns.before) ||
               (untimed_runs[1] != 0 && !mean_ns.after);
    }
};

constexpr double comparison_confidence = 0.95;
constexpr double default_noise_floor_percent = 5;

struct Comparison {
    std::vector<RowChange> rows;    // the largest change in total first
    std::vector<std::string> sums;  // the runs' Query::sums
    std::size_t runs_before = 0;
    std::size_t runs_after = 0;
    std::size_t tests = 0;  // among which the risk of a false change is shared
    double noise_floor_percent = 0;
    bool corrected = false;  // false if any run has no calibration, or raw times were asked for
};

// A run is the report, with Query::batch_means, of one recording or of a probe set. Rows match by
// name, since the two builds of a program seldom have one path. A change in time of less than the
// floor is noise, whatever the test says.
Comparison compare(std::span<const Report> before, std::span<const Report> after,
                   double noise_floor_percent);

}  // namespace upc::statistics
