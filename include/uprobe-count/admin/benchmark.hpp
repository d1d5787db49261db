// What a probe costs here, measured from the caller's side.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/calibration.hpp"

namespace upc::admin {

// The time of one call, over batches of them.
struct CallTime {
    double median_ns = 0;
    double lower_quartile_ns = 0;
    double upper_quartile_ns = 0;
    std::uint64_t calls = 0;
};

struct BenchmarkRow {
    std::string name;  // "entry_return"
    std::string description;
    std::optional<CallTime> time;
    std::string why_not;  // if there is no time
};

struct Benchmark {
    std::string kernel;
    std::string library;  // the file that "libc" was found to mean, or empty
    std::vector<BenchmarkRow> rows;
    std::optional<model::Calibration> calibration;  // as a run would make it
};

// Probes only files that it makes itself, and removes everything. The rows take turns for about
// `duration_ns`.
Result<Benchmark> measure_probe_costs(std::uint64_t duration_ns);

}  // namespace upc::admin
