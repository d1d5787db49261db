#include "run_ending.hpp"

#include <poll.h>

#include <csignal>
#include <cstdlib>

#include "command.hpp"
#include "report_options.hpp"
#include "uprobe-count/pairing/replay.hpp"
#include "uprobe-count/stacks/tracker.hpp"
#include "uprobe-count/statistics/aggregator.hpp"

namespace upc::cli {
namespace {

// A signal waits this long to be noticed. A shorter time only wakes the tool more often.
constexpr std::chrono::milliseconds output_check_interval{100};
// A reader that takes nothing for so many checks is not going to.
constexpr int max_stalled_checks = 20;

bool is_writable(int descriptor) {
    pollfd output = {.fd = descriptor, .events = POLLOUT};
    return ::poll(&output, 1, 0) != 0;
}

// Gives the signal for whose sake it gave up, if it did. One that comes now is obeyed at once. A
// SIGTERM that ended the tracing leaves time for the table. A Ctrl-C that did so leaves all the
// time that the user wants in the pager.
std::optional<int> await_output(runs::Run& run, OutputThread& output, int descriptor) {
    std::optional<int> earlier = run.take_stop_signal();
    if (earlier != SIGTERM && earlier != SIGHUP) earlier.reset();
    std::uint64_t jobs_done = 0;
    for (int stalled_checks = 0; !output.wait(output_check_interval);) {
        if (const std::optional<int> signal = run.take_stop_signal()) return signal;
        const std::uint64_t before = std::exchange(jobs_done, output.jobs_done());
        stalled_checks = before != jobs_done || is_writable(descriptor) ? 0 : stalled_checks + 1;
        if (earlier && stalled_checks == max_stalled_checks) return earlier;
    }
    return std::nullopt;
}

}  // namespace

statistics::Report final_report(const runs::Run& run, statistics::Report live) {
    if (live.lost_events == 0 || run.recorded_part().empty()) return live;
    if (live.query.intervals) live.query.intervals->as_they_come = false;
    statistics::Aggregator aggregator(live.query);
    pairing::Consumers consumers{
        {&aggregator}, pairing::Selector(live.selection), stacks::make_tracker()};
    const auto replay = pairing::PartReplay::open(run.recorded_part(), consumers);
    if (!replay || !(*replay)->read()) return live;
    (*replay)->finish();
    statistics::Report whole = figures_of(aggregator, live.query);
    return whole.answered_from_ns ? live : whole;
}

int end_run(runs::Run& run, OutputThread& output, int descriptor) {
    if (const Result<> removed = run.remove_probes(); !removed) output.warn(removed.error());
    int status = run.await_status();
    if (status == 0 && run.has_failed()) status = status_run_failure;
    if (const std::optional<int> signal = await_output(run, output, descriptor)) {
        // Nothing is left in the kernel, and exit() would wait for the blocked stream.
        std::_Exit(status != 0 ? status : 128 + *signal);
    }
    return status;
}

}  // namespace upc::cli
