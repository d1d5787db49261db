#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace upc::analysis {

// Which calls count.
struct Selection {
    std::string where;  // in the language of filters; may be empty
    // Limits on the time of entry, counted from the start of the call's part.
    std::optional<std::uint64_t> since_ns;
    std::optional<std::uint64_t> until_ns;
    bool raw = false;  // `duration` in `where`, and "slowest", mean the uncorrected time

    [[nodiscard]] bool takes_all() const { return where.empty() && !since_ns && !until_ns; }
};

constexpr std::size_t default_max_keys = 1000;
// Of all rows together. Each takes about a kilobyte, and as much again in a report.
constexpr std::size_t max_split_lines = 40'000;

// What a report is to find out.
struct Query {
    Selection selection;
    // Splits rows: "pid", "tid", "comm", "cpu", "rank", or the key of a recorded value.
    std::vector<std::string> by;
    std::size_t max_keys = default_max_keys;  // for each row; further keys share one line
    std::size_t slowest = 0;                  // how many of the slowest calls to keep
    bool tree = false;
    bool off_cpu = false;
    bool histograms = true;  // fill Times::histogram, which doubles the memory of a wide report
    bool values = true;      // summarise the recorded values
};

}  // namespace upc::analysis
