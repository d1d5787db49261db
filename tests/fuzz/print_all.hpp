#pragma once

#include <cstdio>
#include <functional>
#include <memory>
#include <vector>

#include "uprobe-count/output/report.hpp"
#include "uprobe-count/output/trace.hpp"
#include "uprobe-count/statistics/aggregator.hpp"

namespace upc::testing {

using Player =
    std::function<Result<>(const std::vector<pairing::CallSink*>&, const pairing::Selection&)>;

// Plays calls into a report and a trace, and prints both. `variant` chooses among the options.
inline void print_all(const Player& play, std::size_t variant) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> nowhere(std::fopen("/dev/null", "w"),
                                                                  std::fclose);
    const auto format = static_cast<output::Format>(variant % 3);
    statistics::Query query{.slowest = 3, .tree = variant % 5 == 0, .off_cpu = true};
    if (variant % 4 == 0) query.by = {"pid", "comm"};
    pairing::Selection selection;
    if (variant % 7 == 0) selection.where = "duration > 1us || depth == 1";
    statistics::Aggregator aggregator(query);
    const auto tracer = output::trace_printer(nowhere.get(), {format});
    if (!play({&aggregator, tracer.get()}, selection)) return;
    output::print_report(nowhere.get(), aggregator.report(),
                         {.format = format, .histograms = true, .columns = 60});
}

}  // namespace upc::testing
