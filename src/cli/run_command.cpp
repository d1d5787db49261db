#include <unistd.h>

#include <algorithm>

#include "condition_advice.hpp"
#include "plan_output.hpp"
#include "probing_commands.hpp"
#include "report_options.hpp"
#include "run_ending.hpp"
#include "run_figures.hpp"
#include "run_options.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/pairing/replay.hpp"
#include "uprobe-count/stacks/tracker.hpp"
#include "uprobe-count/statistics/aggregator.hpp"

namespace upc::cli {
namespace {

struct RunFlags {
    std::vector<Option> options;
    RunOptions run;
    ReportFlags report;
    std::string metrics_file;
    bool dry_run = false;
    bool trace = false;
    bool quiet = false;
};

// Whose statistics this tool prints. With one tool for each rank, a terminal should get one table.
enum class PrintingRank : std::uint8_t {
    own,
    one_rank,  // its own, as the only rank on this machine to print
    job,       // the whole job's from their shared recording, if it is the last to finish
    none,
};

PrintingRank choose_printing_rank(const RunFlags& flags, const runs::RunRequest& request,
                                  runs::Run& run) {
    if (flags.quiet) return PrintingRank::none;
    const std::optional<process::JobRank>& job_rank = request.job_rank;
    if (!job_rank || job_rank->ranks == 1U) return PrintingRank::own;
    if (!request.directory.empty() && job_rank->ranks) return PrintingRank::job;
    if (!flags.report.format.empty() && flags.report.format != "text") return PrintingRank::own;
    return run.speaks_for_job() ? PrintingRank::one_rank : PrintingRank::none;
}

void print_job(const std::string& directory, const ReportRequest& report) {
    statistics::Aggregator aggregator(report.query);
    pairing::Consumers consumers{
        {&aggregator}, pairing::Selector(report.selection), stacks::make_tracker()};
    const Result<> read = pairing::replay(std::vector{directory}, consumers);
    if (!read) return print_warning(read.error());
    print_statistics(stderr, figures_of(aggregator, report.query), report.style);
}

void print_epilogue(PrintingRank printing, const runs::RunRequest& request,
                    std::span<const Diagnostic> advice) {
    const std::string report_command = "uprobe-count report " + shell_quote(request.directory);
    if (printing == PrintingRank::one_rank) {
        print(stderr,
              printable(fmt::format("These statistics are rank {}'s alone. For all ranks: {}",
                                    request.job_rank->rank,
                                    request.directory.empty() ? "add -o DIR" : report_command)) +
                  "\n");
    }
    const bool prints_for_job = printing == PrintingRank::job && request.job_rank->rank == 0;
    // In case no table ever comes, as when only some ranks are traced.
    if (prints_for_job)
        print(stderr, printable("For each rank: " + report_command + " --by rank") + "\n");
    if (printing == PrintingRank::own || printing == PrintingRank::one_rank || prints_for_job) {
        print_warnings(advice);
    }
}

// Gives the exit status.
Result<int> trace_and_print(const RunFlags& flags, const ReportRequest& report,
                            const runs::RunRequest& request,
                            const std::optional<MetricsFile>& metrics, runs::Run& run,
                            OutputThread& printer) {
    const PrintingRank printing = choose_printing_rank(flags, request, run);
    const bool prints_own = printing == PrintingRank::own || printing == PrintingRank::one_rank;
    RunFigures figures(report, metrics, prints_own, printer);
    std::unique_ptr<pairing::CallSink> tracer;
    pairing::Consumers consumers{{}, pairing::Selector(report.selection), stacks::make_tracker()};
    if (flags.trace) {
        output::TraceStyle style = trace_style(flags.report, stderr);
        style.live = true;
        tracer = output::trace_printer(printer.lines(), style);
        consumers.sinks.push_back(tracer.get());
    }
    // Also where it prints nothing, so that a bad --by or --where is refused before the command
    // runs.
    std::ranges::copy(figures.sinks(), std::back_inserter(consumers.sinks));
    const bool is_text = report.style.format == output::Format::text;
    const auto warn = [&printer](const Diagnostic& warning) { printer.warn(warning); };
    ConditionAdvice advice(flags.report.where, warn);
    const bool is_first_rank = !request.job_rank || request.job_rank->rank == 0;
    if (is_text && is_first_rank) consumers.sinks.push_back(&advice);
    TRY_ASSIGN(const auto pipeline, pairing::Pipeline::create(run.part(), consumers));

    const auto announce = [&] {
        if (request.pids.empty() || !is_text || flags.quiet) return;
        for (const std::string& warning : run.part().warnings) printer.warn({.message = warning});
        printer.print(fmt::format("Tracing {}. Ctrl-C ends it.\n",
                                  plural(run.part().plan.rows.size(), "probe")));
    };
    runs::RunListener listener = {
        .pipeline = prints_own || flags.trace || metrics ? pipeline.get() : nullptr,
        .warn = warn,
        .started = announce,
        .keep_going = [&] {
            figures.refresh();
            return true;
        }};
    if (!prints_own) listener.alert = warn;
    TRY(run.trace(listener));

    figures.finish(run);
    if (printing == PrintingRank::job && run.is_last_of_job()) {
        printer.post([directory = request.directory, report] { print_job(directory, report); });
    }
    if (is_text) {
        printer.post([=, overhead = run.advice()] { print_epilogue(printing, request, overhead); });
    }
    const int status = end_run(run, printer, STDERR_FILENO);
    const Result<> written = figures.outcome();
    if (written) return status;
    print_error(written.error());
    return status == 0 ? status_run_failure : status;
}

Result<std::optional<MetricsFile>> metrics_file_of(const RunFlags& flags,
                                                   const ReportRequest& report,
                                                   const runs::RunRequest& request) {
    if (flags.metrics_file.empty()) return std::optional<MetricsFile>();
    if (runs::is_one_of_many_ranks(request)) {
        return error("the ranks of a job cannot share one --metrics-file")
            .hint("put one uprobe-count around the launcher, and give it --by rank")
            .usage();
    }
    TRY(check_for_metrics(report.selection));
    TRY_ASSIGN(std::optional<MetricsFile> file, MetricsFile::open(flags.metrics_file, true));
    return file;
}

Result<int> run_with(const RunFlags& flags, const Invocation& invocation) {
    TRY_ASSIGN(ReportRequest report, report_request(flags.report, stderr));
    TRY(refuse_limits_from_end(report.selection));
    if (flags.trace && report.style.format == output::Format::prometheus) {
        return error("--trace cannot print calls in the format prometheus")
            .hint("choose another --format, and write the metrics with --metrics-file")
            .usage();
    }
    // Any callers were asked for by this very command.
    if (!flags.report.no_callers) report.style.callers = output::ReportStyle::Callers::listed;
    if (flags.dry_run) {
        TRY_ASSIGN(const PlannedRun planned, flags.run.plan(invocation, true));
        TRY(print_dry_run(planned.outcome.plan, report.style.format == output::Format::json));
        return 0;
    }
    TRY_ASSIGN(UnplannedRun asked, flags.run.read(invocation, false, flags.options));
    asked.request.scheduler_events = report.query.off_cpu;
    TRY_ASSIGN(const auto metrics, metrics_file_of(flags, report, asked.request));
    OutputThread printer;  // outlives the run, so that no probe waits for it
    TRY_ASSIGN(const std::unique_ptr<runs::Run> run,
               runs::Run::prepare(asked.planning, asked.request));
    return trace_and_print(flags, report, asked.request, metrics, *run, printer);
}

}  // namespace

Command run_command() {
    const auto flags = std::make_shared<RunFlags>();
    Command command = {
        .name = "run",
        .summary = "count and time the calls of one command, or of running processes",
        .synopsis = "[OPTIONS] BINARY PROBE... [-- COMMAND...]",
        .description =
            "Puts the probes in, runs COMMAND (by default BINARY itself), prints a table on stderr "
            "and takes the probes out again. It sees that command's threads and children, and "
            "nobody else's calls. With -p it attaches to running processes instead, until they "
            "exit, Ctrl-C or -d. Children that they already have are left out, unless --children "
            "is given.\n\n"
            "The exit status is the command's, or 128+N if signal N ended it. It is 125 if "
            "uprobe-count itself failed. Under sudo the command runs as the calling user.\n\n"
            "A probe traps in every process that runs its file. So as root, COMMAND gets a "
            "private, read-only copy of each installed library that is probed, at the same "
            "path.\n\n"
            "Under an MPI or Slurm launcher, the ranks on a machine share one set of probes. All "
            "ranks share the directory of -o, and the last to finish prints one table for the job.",
        .examples =
            {{"uprobe-count run ./server 'parse_*' 'handle req->id $retval' -- ./server --once",
              "time some functions, and read one's argument and result"},
             {"uprobe-count run -p 4242 -d 10 libc.so.6 malloc",
              "watch a running process for ten seconds"},
             {"uprobe-count run ./server --span 'queue=submit..complete by job->id=id'",
              "time each job from one function to another, on whichever thread"},
             {"uprobe-count run -p 4242 --children --metrics-file pg.prom postgres PortalRun",
              "keep metrics of a server current, until Ctrl-C"},
             {"mpirun -n 32 uprobe-count run -o rec ./app 'op_*' -- ./app",
              "record every rank of a job"}},
        .min_operands = 1,
        .takes_command = true,
        .failure_status = status_run_failure,
        .run = [flags](const Invocation& invocation) { return run_with(*flags, invocation); }};
    command.options = {
        {"-n,--dry-run", "", "only print what the kernel would be told, and why", &flags->dry_run},
        {"--trace", "", "also print each call as the command runs", &flags->trace},
        {"-q,--quiet", "", "print no table", &flags->quiet},
        MetricsFile::option(flags->metrics_file)};
    flags->run.declare(command.options);
    std::ranges::move(report_options(flags->report), std::back_inserter(command.options));
    flags->options = command.options;
    return command;
}

}  // namespace upc::cli
