#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "condition_advice.hpp"
#include "option_values.hpp"
#include "run_ending.hpp"
#include "run_options.hpp"
#include "screen.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/sets/set.hpp"
#include "uprobe-count/stacks/tracker.hpp"
#include "uprobe-count/statistics/live.hpp"
#include "view_commands.hpp"

namespace upc::cli {
namespace {

constexpr std::uint64_t interval_unit_ns = 1'000'000'000;
constexpr std::uint64_t least_interval_ns = interval_unit_ns / 10;
constexpr std::uint64_t longest_interval_ns = 3600 * interval_unit_ns;
// How often a set's buffer is emptied, whatever the interval, so that it does not overflow.
constexpr int collection_pause_ms = 100;
// How long a run waits for a redraw. More could overflow its buffers while the terminal is stopped;
// with less, a key that has not been read yet would wake it again and again.
constexpr std::chrono::milliseconds redraw_patience{5};

struct TopFlags {
    RunOptions run;
    std::vector<Option> run_options;
    CallSource source;
    ReportFlags report;
    std::string interval;
    std::string sort;
};

struct TopRequest {
    ReportRequest report;
    std::uint64_t interval_ns = interval_unit_ns;
    std::string sort;
    bool colour = false;
};

// Joins the statistics, the view and the screen.
class Display {
public:
    Display(const TopRequest& request, const DivertedStreams& streams, output::TopView view)
        : request_(request),
          streams_(streams),
          meter_(request.report.query.sums),
          view_(std::move(view)) {}

    statistics::LiveMeter& meter() { return meter_; }

    Result<> open() {
        TRY_ASSIGN(screen_, Screen::open(streams_.terminal(), request_.colour));
        return {};
    }
    void close() { screen_.reset(); }
    [[nodiscard]] bool was_quit() const { return quit_; }

    // Takes keys and redraws as needed. False once the user has quit.
    bool update() {
        redraw(take_statistics());
        return !quit_;
    }
    // The same, without being held up by the terminal. While that is blocked, the interval goes on.
    bool update(OutputThread& printer) {
        if (printer.wait(redraw_patience)) {
            printer.post([this, live = take_statistics()] { redraw(live); });
            printer.wait(redraw_patience);
        }
        return !quit_;
    }

private:
    std::optional<statistics::LiveStatistics> take_statistics() {
        // What a set gathered before now belongs to no interval.
        const bool first = std::exchange(fresh_, false);
        if (!first && meter_.interval_ns() < request_.interval_ns) return std::nullopt;
        return meter_.end_interval(!first);
    }

    void redraw(std::optional<statistics::LiveStatistics> live) {
        bool changed = live.has_value();
        if (live) view_.show(*std::move(live));
        while (const std::optional<output::KeyPress> key = screen_->read_key()) {
            changed = true;
            quit_ = quit_ || !view_.press(*key);
        }
        if (changed) {
            screen_->draw(view_.lines(screen_->width(), screen_->height(), streams_.last_line()));
        }
    }

    const TopRequest& request_;
    const DivertedStreams& streams_;
    statistics::LiveMeter meter_;
    output::TopView view_;
    std::unique_ptr<Screen> screen_;
    bool fresh_ = true;
    std::atomic<bool> quit_ = false;
};

// False if a signal asks to stop, or the terminal is gone.
bool pause(int terminal, const Descriptor& signals) {
    std::array<pollfd, 2> watched = {{{terminal, POLLIN, 0}, {signals.get(), POLLIN, 0}}};
    ::poll(watched.data(), watched.size(), collection_pause_ms);
    bool stop = (watched[0].revents & (POLLHUP | POLLERR)) != 0;
    signalfd_siginfo signal = {};
    while (::read(signals.get(), &signal, sizeof signal) == sizeof signal) {
        stop |= process::asks_to_stop(static_cast<int>(signal.ssi_signo));
    }
    return !stop;
}

Result<> refuse_run_options(const TopFlags& flags, const Invocation& invocation) {
    std::string given = invocation.after_dashes ? "a command" : "";
    for (const Option& option : flags.run_options) {
        const auto is_set = []<class Target>(Target target) {
            if constexpr (std::is_pointer_v<Target>)
                return *target != std::remove_pointer_t<Target>();
            return false;
        };
        if (option.names != "--span" && std::visit(is_set, option.target))
            given = split(option.names, ',').back();
    }
    if (given.empty()) return {};
    return error("{} needs a BINARY and its probes", given)
        .note("without them, top shows the probe set")
        .hint("uprobe-count top BINARY PROBE... [-p PID | -- COMMAND...]")
        .usage();
}

Result<int> watch_set(const TopFlags& flags, const TopRequest& request) {
    TRY_ASSIGN(const std::string name, sets::choose_set_name(flags.source.set));
    const process::HeldSignals held;
    TRY_ASSIGN(const Descriptor signals, held.open());
    TRY_ASSIGN(const auto streams, DivertedStreams::divert());
    Display display(request, *streams, {"set " + name, request.sort, "quit"});
    // Opened late, so that a set that cannot be read gives its error without a flash of the screen.
    std::optional<Result<>> opened;
    CallSource source = flags.source;
    source.spans = flags.run.probes.spans;
    source.selection = request.report.selection;
    TRY(source.follow({&display.meter()}, [&] {
        if (!opened) opened = display.open();
        return *opened && display.update() && pause(streams->terminal(), signals);
    }));
    TRY(opened.value_or(Result<>()));
    return 0;
}

output::TopView view_of(const runs::RunRequest& run, const TopRequest& request) {
    if (run.launch) return {join(run.launch->arguments, " "), request.sort, "end it and quit"};
    std::string subject = "pid";
    for (const std::int32_t pid : run.pids) subject += fmt::format(" {}", pid);
    return {subject, request.sort, "quit"};
}

Result<int> watch_run(const TopFlags& flags, const TopRequest& request,
                      const Invocation& invocation) {
    if (!flags.source.set.empty()) return error("give either BINARY or --set, not both").usage();
    TRY(refuse_limits_from_end(request.report.selection));
    TRY_ASSIGN(PlannedRun planned, flags.run.plan(invocation, false));
    // Before the command is forked, which so inherits the diversion.
    TRY_ASSIGN(const auto streams, DivertedStreams::divert());
    const int terminal = streams->terminal();
    Display display(request, *streams, view_of(planned.request, request));
    TRY(display.open());
    OutputThread printer;  // outlives the run, so that no probe waits for it
    const auto warn = [&printer](const Diagnostic& warning) { printer.warn(warning); };
    TRY_ASSIGN(const auto run, runs::Run::prepare(std::move(planned.outcome), planned.request));
    ConditionAdvice advice(flags.report.where, warn);
    pairing::Consumers consumers{{&display.meter(), &advice},
                                 pairing::Selector(request.report.selection),
                                 stacks::make_tracker()};
    TRY_ASSIGN(const auto pipeline, pairing::Pipeline::create(run->part(), consumers));
    TRY(run->trace({.pipeline = pipeline.get(),
                    .warn = warn,
                    .started =
                        [&] {
                            for (const std::string& text : run->part().warnings)
                                warn({.message = text});
                        },
                    .keep_going = [&] { return display.update(printer); },
                    .wake_descriptor = terminal}));
    printer.post([&, table = final_report(*run, display.meter().report()), slowed = run->advice()] {
        display.close();
        streams->give_back();
        output::print_report(stderr, table, request.report.style);
        print_warnings(slowed);
    });
    const bool was_quit = display.was_quit();
    if (was_quit) run->terminate_command();
    const int status = end_run(*run, printer, terminal);
    if (!was_quit || status != 128 + SIGTERM) return status;
    return run->has_failed() ? status_run_failure : 0;
}

Result<int> top(const TopFlags& flags, const Invocation& invocation) {
    TopRequest request{.sort = flags.sort, .colour = wants_colour(stdout) || wants_colour(stderr)};
    TRY_ASSIGN(request.report, report_request(flags.report, stderr));
    if (!flags.interval.empty()) {
        request.interval_ns = parse_duration(flags.interval, interval_unit_ns).value_or(0);
    }
    if (request.interval_ns < least_interval_ns || request.interval_ns > longest_interval_ns) {
        return bad_option_value("--interval", flags.interval, "from 0.1 to 3600 seconds");
    }
    if (!invocation.operands.empty()) return watch_run(flags, request, invocation);
    TRY(refuse_run_options(flags, invocation));
    return watch_set(flags, request);
}

}  // namespace

Command top_command() {
    const auto flags = std::make_shared<TopFlags>();
    flags->run.declare(flags->run_options);
    std::vector<Option> options = {
        {"--interval", "SECONDS", "how often the table changes (default: 1)", &flags->interval},
        {"--sort", "COLUMN", "the first order of the rows (default: rate)", &flags->sort,
         output::TopView::column_names()},
        sum_option(flags->report),
        flags->source.set_option()};
    std::ranges::copy(selection_options(flags->report), std::back_inserter(options));
    std::ranges::copy(flags->run_options, std::back_inserter(options));
    return {
        .name = "top",
        .summary = "watch calls a second and their times, live",
        .synopsis = "[OPTIONS] [BINARY PROBE... [-- COMMAND...]]",
        .description =
            "Without operands, shows the probe set. With them, it traces a command or a running "
            "process as `run` does, and prints the same table at the end. The command's output is "
            "kept until then, with its last line on the screen, and it reads nothing from the "
            "terminal. The exit status is then the command's.\n\n"
            "CALLS/S, MEAN, P99 and MAX are of the last interval; the key `a` makes them, like the "
            "other columns, count from the start. The keys r, m, p, x, c, t, s and n sort by rate, "
            "mean, p99, max, calls, total, self and name, and reverse the order when pressed "
            "again. "
            "`/` finds names, the arrows scroll and the space bar pauses. `q` quits, and sends "
            "SIGTERM to a command that top started.",
        .options = std::move(options),
        .examples = {{"uprobe-count top", "the current probe set"},
                     {"uprobe-count top ./server 'handle_*' -p 4242 --sort p99",
                      "which handlers of a running server are slow just now"}},
        .takes_command = true,
        .run = [flags](const Invocation& invocation) { return top(*flags, invocation); },
    };
}

}  // namespace upc::cli
