#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace upc::statistics {

constexpr std::size_t default_max_keys = 1000;
// Of all rows together. Each takes about a kilobyte, and as much again in a report.
constexpr std::size_t max_split_lines = 40'000;

// For each row, in metrics. A key costs a Prometheus server some thirty series.
constexpr std::size_t default_max_metric_keys = 100;
// How many of the slowest calls outlast folding: of all, and of each row.
constexpr std::size_t folded_slowest = 100;
constexpr std::size_t folded_slowest_of_each = 20;

struct IntervalQuery {
    std::uint64_t every_ns = 0;  // 0 for a round length that makes a few hundred
    // A cell is one row in one interval, and takes some two kilobytes. With more, the intervals are
    // made longer.
    std::size_t max_cells = 100'000;
    bool in_report = true;
    bool as_they_come = false;  // for Aggregator::take_intervals()
};

// Whether a report takes in the stored figures of a part's folded calls.
enum class FoldedCalls : std::uint8_t {
    if_they_serve,
    never,   // it goes with a view of single calls
    always,  // it is to be stored in their place
};

// What a report is to find out.
struct Query {
    std::vector<std::string> by;              // expressions whose values split rows
    std::vector<std::string> sums;            // expressions to add up
    std::size_t max_keys = default_max_keys;  // for each row; the lighter keys share one line
    // What makes a key heavy: "calls", the name of a Time, or a sum_label(). By default it is the
    // total or, where nothing was timed, the first sum or the calls.
    std::string weight;
    std::size_t slowest = 0;          // how many of the slowest calls to keep
    std::size_t slowest_of_each = 0;  // and how many for each row
    bool batch_means = false;         // fill ReportRow::batch_means
    bool tree = false;
    bool off_cpu = false;
    bool histograms = true;  // fill ReportRow::histogram, which doubles the memory of a wide report
    bool values = true;      // summarise the recorded values
    bool rank_totals = false;  // fill RankSpread::totals
    std::optional<IntervalQuery> intervals;
    // For Aggregator::counters(). A row then lists its first keys, and not the heaviest.
    bool counters = false;
    FoldedCalls folded_calls = FoldedCalls::if_they_serve;
};

// The name of a sum's column.
inline std::string sum_label(const std::string& expression) {
    return "sum(" + expression + ")";
}

}  // namespace upc::statistics
