#include <unistd.h>

#include <algorithm>
#include <array>

#include "drill_output.hpp"
#include "option_values.hpp"
#include "probing_commands.hpp"
#include "run_ending.hpp"
#include "run_options.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/drill/driller.hpp"

namespace upc::cli {
namespace {

constexpr const char* default_drill_budget = "10";

struct DrillFlags {
    RunOptions run;
    std::string format;
};

// Those of `run` that say whom to trace and where files are.
std::vector<Option> drill_options(DrillFlags& flags) {
    constexpr auto shared = std::to_array<std::string_view>(
        {"--pid", "--children", "--duration", "--as-root", "--isolate", "--no-isolate",
         "--buffer-size", "--debug-dir", "--debug-file"});
    std::vector<Option> options;
    flags.run.declare(options);
    std::erase_if(options, [&](const Option& option) {
        return std::ranges::count(shared, split(option.names, ',').back()) == 0;
    });
    options.insert(
        options.end(),
        {{"--max-overhead", "PERCENT",
          fmt::format("rest as needed to cost no more than this (default: {})",
                      default_drill_budget),
          &flags.run.max_overhead},
         {"--into", "LIBRARY", "follow the time into this library too", &flags.run.probes.into},
         format_option(flags.format)});
    return options;
}

Result<int> drill_with(DrillFlags& flags, const Invocation& invocation) {
    flags.run.probes.drills = true;
    if (flags.run.max_overhead.empty()) flags.run.max_overhead = default_drill_budget;
    TRY_ASSIGN(PlannedRun planned, flags.run.plan(invocation, false));
    TRY_ASSIGN(
        const std::shared_ptr<drill::Driller> driller,
        drill::Driller::create(planned.outcome.plan, planned.outcome.calls, planned.request.pids));
    const std::string name = planned.outcome.plan.rows.front().name;
    planned.outcome.editor = driller;
    planned.request.scheduler_events = true;
    planned.request.job_rank.reset();  // it changes its probes as it likes, so it shares none

    OutputThread printer;  // outlives the run, so that no probe waits for it
    TRY_ASSIGN(const std::unique_ptr<runs::Run> run,
               runs::Run::prepare(std::move(planned.outcome), planned.request));
    pairing::Consumers consumers{{&driller->sink()}};
    TRY_ASSIGN(const auto pipeline, pairing::Pipeline::create(run->part(), consumers));
    driller->use(*pipeline);

    const bool is_json = flags.format == "json";
    const bool is_attached = !planned.request.pids.empty();
    const auto announce = [&] {
        if (!is_attached || is_json) return;
        printer.print(printable(fmt::format("Following {}. Ctrl-C ends it early.", name)) + "\n");
    };
    TRY(run->trace({.pipeline = pipeline.get(),
                    .warn = [&](const Diagnostic& warning) { printer.warn(warning); },
                    .started = announce,
                    .keep_going = [&] { return !driller->has_answer(); }}));
    std::FILE* const stream = is_attached ? stdout : stderr;
    printer.post([finding = driller->conclude(), is_json, stream] {
        print(stream, is_json ? finding_json(finding) : finding_text(finding, stream));
        std::fflush(stream);
    });
    return end_run(*run, printer, ::fileno(stream));
}

}  // namespace

Command drill_command() {
    const auto flags = std::make_shared<DrillFlags>();
    return {
        .name = "drill",
        .summary = "follow a function's time down to where it is spent",
        .synopsis = "[OPTIONS] BINARY FUNC [-- COMMAND...]",
        .description =
            "Times the calls that FUNC makes, descends into the one that holds most of its time, "
            "and repeats, until it reaches a function that spends the time itself, waits, or "
            "spreads it thinly. Then it prints that path and takes its probes out. FUNC may be "
            "running already, as main is.\n\n"
            "It runs COMMAND (by default BINARY itself) once, prints on stderr, and lets it run "
            "to its end; the exit status is the command's. With -p it attaches instead, and "
            "prints on stdout. If the program ends first, or at Ctrl-C or -d, it shows how far "
            "it got.",
        .options = drill_options(*flags),
        .examples = {{"uprobe-count drill -p 4242 ./server handle",
                      "where a running server's requests spend their time"},
                     {"uprobe-count drill --into libz.so.1 ./app main -- ./app input",
                      "the same for a command, and into one of its libraries"}},
        .min_operands = 2,
        .max_operands = 2,
        .takes_command = true,
        .failure_status = status_run_failure,
        .run = [flags](const Invocation& invocation) { return drill_with(*flags, invocation); }};
}

}  // namespace upc::cli
