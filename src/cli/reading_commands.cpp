#include <set>

#include "call_source.hpp"
#include "command.hpp"
#include "follow_report.hpp"
#include "report_options.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/statistics/aggregator.hpp"
#include "view_commands.hpp"

namespace upc::cli {
namespace {

struct ReadingFlags {
    CallSource source;
    ReportFlags report;
    std::string html;
    bool follow = false;
    bool until_replaced = false;
    std::string metrics_file;
    bool by_caller = false;
    bool annotate = false;
    BinaryOptions files;
};

// Says on stderr what a trace lacks, since its lines cannot.
class TraceWarnings final : public pairing::CallSink {
public:
    Result<> begin_part(const pairing::PartState& state) override {
        state_ = &state;
        return parts_.begin_part(state);
    }
    Result<> update_part() override { return parts_.update_part(); }
    void on_call(const pairing::Call& /*call*/) override { any_selected_ = true; }
    void on_unselected(const pairing::Call& /*call*/) override { ++unselected_; }
    void end_part() override {
        parts_.end_part();
        for (std::string& warning : state_->warnings()) warnings_.insert(std::move(warning));
    }
    [[nodiscard]] bool finished() const override { return true; }

    // Only while a part is being read.
    [[nodiscard]] bool has_ended() const { return state_->part->end_ns.has_value(); }

    void print(const CallSource& source) const {
        for (const std::string& warning : warnings_) print_warning({.message = warning});
        const statistics::Report report = parts_.report();
        print_warnings(output::stop_warnings(report));
        if (const auto folded = output::folding_warning(report)) print_warning(*folded);
        if (report.lost_events != 0) {
            print_warning(error("the kernel's buffer overflowed, and lost {}; calls are missing",
                                plural(report.lost_events, "event"))
                              .hint("probe less, or use a bigger --buffer-size"));
        } else if (!any_selected_ && unselected_ == 0) {
            if (report.answered_from_ns) return;
            print_warning(error("no calls were recorded")
                              .hint("for the likely reason: " + source.report_command()));
        } else if (!any_selected_) {
            print_warning(error("none of the {} fits {}", plural(unselected_, "recorded call"),
                                output::describe(report.selection, report.elapsed_ns)));
        }
    }

private:
    statistics::Aggregator parts_{
        {.folded_calls = statistics::FoldedCalls::never}};  // is told of the parts, and of no call
    const pairing::PartState* state_ = nullptr;
    std::uint64_t unselected_ = 0;
    bool any_selected_ = false;
    std::set<std::string> warnings_;
};

// With --follow or --metrics-file.
Result<> report_over_time(const ReadingFlags& flags, const ReportRequest& request) {
    const statistics::Query& query = request.query;
    if (!flags.html.empty() || flags.annotate || query.tree || query.slowest != 0)
        return error("--follow and --metrics-file print no page, source, tree or slowest calls")
            .usage();
    if (!query.intervals && flags.metrics_file.empty()) {
        return error("--follow needs --every or --metrics-file")
            .hint("for a table that changes in place: uprobe-count top")
            .usage();
    }
    if (query.intervals && !flags.follow)
        return error("--every with --metrics-file needs --follow").usage();
    std::optional<MetricsFile> metrics;
    if (!flags.metrics_file.empty()) {
        TRY(check_for_metrics(request.selection));
        TRY_ASSIGN(metrics,
                   MetricsFile::open(flags.metrics_file, !flags.source.recordings.empty()));
    }
    if (flags.follow) return follow_report(flags.source, request, metrics, flags.until_replaced);
    TRY_ASSIGN(const statistics::Report report, flags.source.ask(metrics_query(request)));
    print_warnings(output::report_warnings(report));
    return metrics->write(report);
}

Result<int> report(ReadingFlags& flags, const Invocation& invocation) {
    TRY(flags.source.take_operands(invocation));
    if (flags.by_caller) flags.report.by.emplace_back("caller");
    flags.report.hist |= !flags.html.empty();
    TRY_ASSIGN(const ReportRequest request, report_request(flags.report, stdout));
    flags.source.selection = request.selection;
    if (flags.until_replaced && !flags.follow)
        return error("--until-replaced needs --follow").usage();
    if (flags.follow || !flags.metrics_file.empty()) {
        TRY(report_over_time(flags, request));
        return 0;
    }
    if (flags.annotate) return report_as_source(flags.source, request, flags.files);
    if (!flags.html.empty()) return report_as_html(flags.source, request, flags.html);
    TRY_ASSIGN(const statistics::Report figures, flags.source.ask(request.query));
    print_statistics(stdout, figures, request.style);
    return 0;
}

Result<int> trace(ReadingFlags& flags, const Invocation& invocation) {
    TRY(flags.source.take_operands(invocation));
    TRY_ASSIGN(flags.source.selection, selection_from(flags.report));
    output::TraceStyle style = trace_style(flags.report, stdout);
    style.live = flags.follow;
    const std::unique_ptr<pairing::CallSink> printer = output::trace_printer(stdout, style);
    TraceWarnings warnings;
    const std::vector<pairing::CallSink*> sinks = {printer.get(), &warnings};
    bool set_ended = false;
    const auto wait = [&] {
        set_ended = warnings.has_ended();
        return !set_ended && pause_unless_interrupted();
    };
    TRY(flags.follow ? flags.source.follow(sinks, wait) : flags.source.read(sinks));
    if (set_ended) print(stderr, "The probe set has ended.\n");
    if (!printer->finished()) warnings.print(flags.source);
    return 0;
}

Command report_command() {
    const auto flags = std::make_shared<ReadingFlags>();
    std::vector<Option> options = report_options(flags->report);
    options.push_back({"--html", "FILE", "write one web page instead, with charts", &flags->html});
    options.push_back({"--annotate", "", "show the source, with calls and time beside each line",
                       &flags->annotate});
    flags->files.declare(options);
    options.push_back(
        {"-f,--follow", "",
         "go on with a probe set's --every or --metrics-file until Ctrl-C or `del --all`",
         &flags->follow});
    options.push_back(MetricsFile::option(flags->metrics_file));
    options.push_back(
        {"--until-replaced", "",
         "with --follow, also end when a probed file is replaced, to add its probes again",
         &flags->until_replaced});
    options.push_back({"--callers", "", "the same as --by caller", &flags->by_caller});
    options.push_back(CallSource::span_option(flags->source.spans));
    flags->source.wrappers.declare(options);
    options.push_back(flags->source.set_option());
    return {
        .name = "report",
        .summary = "show how often each probe was hit, and how long its calls took",
        .synopsis = "[OPTIONS] [RECORDING...]",
        .description =
            "Without a recording, reports the probe set since `add` or `reset`; asking twice loses "
            "nothing. Several recordings are added up, and with several ranks the table shows the "
            "spread between them.\n\n"
            "TOTAL counts a recursive call once. SELF is the total less the time in other probed "
            "functions. Percentiles are within 1%. Calls marked >= are lower bounds, and a time "
            "marked < is too short to tell from the cost of its probes.",
        .options = std::move(options),
        .examples = {{"uprobe-count report", "the statistics of the current probe set"},
                     {"uprobe-count report rec --sort self --top 10",
                      "the ten functions that take the most time themselves"},
                     {"uprobe-count report rec --slowest 5 --where '$retval < 0'",
                      "the slowest calls that failed, with their arguments"},
                     {"uprobe-count report rec --by 'req->kind' --hist",
                      "a row and a histogram for each kind of request"},
                     {"uprobe-count report rec --span 'live=malloc%return..free by $retval=mem' "
                      "--unfinished",
                      "the blocks that were never freed"},
                     {"uprobe-count report rec --by 'log2(size)' --sum size",
                      "the bytes in each size class"},
                     {"uprobe-count report --every 1m --since -1h --wall-clock",
                      "when, in the last hour, the latency rose"},
                     {"uprobe-count report --follow --metrics-file app.prom --by 'req->kind'",
                      "keep the set read, and its metrics current"},
                     {"uprobe-count report node1 node2 --by rank",
                      "the ranks of a job that was recorded on two machines"}},
        .run = [flags](const Invocation& invocation) { return report(*flags, invocation); },
    };
}

Command trace_command() {
    const auto flags = std::make_shared<ReadingFlags>();
    std::vector<Option> options = trace_options(flags->report);
    options.push_back({"-f,--follow", "",
                       "go on printing a probe set's calls until Ctrl-C or `del --all`",
                       &flags->follow});
    options.push_back(CallSource::span_option(flags->source.spans));
    flags->source.wrappers.declare(options);
    options.push_back(flags->source.set_option());
    return {
        .name = "trace",
        .summary = "show each call with its values, its result and its duration",
        .synopsis = "[OPTIONS] [RECORDING...]",
        .description =
            "Prints a line for each call or hit, in order of entry and indented by depth, after "
            "the seconds since the start and the thread's id. Without a recording, reads the probe "
            "set.\n\n"
            "A call that stays open for very long is printed in two lines, joined by `...`. JSON "
            "and CSV always have one line for a call, in order of return.",
        .options = std::move(options),
        .examples = {{"uprobe-count trace", "every call of the current probe set so far"},
                     {"uprobe-count trace --follow", "the same, and then each new one"},
                     {"uprobe-count trace rec --where 'duration > 5ms'", "only the slow calls"},
                     {"uprobe-count trace rec --where 'duration > 5ms' --with-children",
                      "those, and the calls inside them"},
                     {"uprobe-count trace rec --format json", "one JSON object for each call"}},
        .run = [flags](const Invocation& invocation) { return trace(*flags, invocation); },
    };
}

}  // namespace

std::vector<Command> reading_commands() {
    return {report_command(), trace_command(), top_command(), diff_command(), export_command()};
}

}  // namespace upc::cli
