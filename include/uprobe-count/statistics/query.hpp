#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace upc::statistics {

constexpr std::size_t default_max_keys = 1000;
// Of all rows together. Each takes about a kilobyte, and as much again in a report.
constexpr std::size_t max_split_lines = 40'000;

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
};

// The name of a sum's column.
inline std::string sum_label(const std::string& expression) {
    return "sum(" + expression + ")";
}

}  // namespace upc::statistics
