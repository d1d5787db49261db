#include <unistd.h>

#include <algorithm>

#include "output_file.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/exports/export.hpp"
#include "uprobe-count/output/html.hpp"
#include "uprobe-count/statistics/aggregator.hpp"
#include "uprobe-count/statistics/stack_tree.hpp"
#include "view_commands.hpp"

namespace upc::cli {
namespace {

constexpr std::size_t slowest_on_a_page = 100;
// A cell is one row in one interval. With more, a page of many rows would be slow to open.
constexpr std::size_t cells_on_a_page = 20'000;
constexpr std::size_t slowest_of_a_key = 3;

struct ExportFlags {
    CallSource source;
    ReportFlags selection;
    std::string format;
    std::string path = "-";
    std::string weight;
    bool no_stacks = false;
};

Result<std::string> choose_format(const ExportFlags& flags) {
    std::string format = flags.format;
    if (format.empty() && flags.path.ends_with(".json")) format = "chrome";
    if (format.empty() && flags.path.ends_with(".folded")) format = "folded";
    if (format.empty() && flags.path.ends_with(".dat")) format = "trace.dat";
    if (format.empty()) {
        return error("export needs a format")
            .hint("add --format chrome, --format folded or --format trace.dat")
            .usage();
    }
    if ((!flags.weight.empty() || flags.no_stacks) && format != "folded") {
        return error("{} applies to --format folded alone",
                     flags.no_stacks ? "--no-stacks" : "--weight")
            .usage();
    }
    return format;
}

Result<std::unique_ptr<exports::Exporter>> trace_dat_exporter(const OutputFile& file,
                                                              const std::string& path) {
    if (file.is_standard_output() || ::lseek(::fileno(file.stream()), 0, SEEK_CUR) != 0) {
        return error("a trace.dat must be written to a file").hint("add -o trace.dat").usage();
    }
    TRY_ASSIGN(Descriptor scratch, open_scratch_file(path));
    return exports::trace_dat_exporter(file.stream(), std::move(scratch));
}

exports::Weight choose_weight(const std::string& asked, const statistics::Report& report) {
    if (asked == "calls") return exports::Weight::calls;
    const auto is_timed = [](const statistics::TreeNode& node) {
        return node.summary.timed() != 0;
    };
    if (report.tree.empty() || std::ranges::any_of(report.tree, is_timed)) {
        return exports::Weight::self_time;
    }
    if (asked.empty()) {
        print_warning(error("no call was timed, so the weights are calls"));
        return exports::Weight::calls;
    }
    print_warning(error("no call was timed, so the export is empty").hint("use --weight calls"));
    return exports::Weight::self_time;
}

Result<int> finish(OutputFile& file, const CallSource& source, const statistics::Report& report,
                   const std::string& path, std::string_view next_step) {
    TRY(file.commit());
    if (std::ferror(file.stream()) != 0) return 0;
    print_warnings(output::report_warnings(report));
    print_warnings(output::stop_warnings(report));
    if (!report.has_all_records()) {
        print_warning(error("the export holds only the calls whose records survived"));
    }
    if (std::ranges::none_of(report.rows, &statistics::ReportRow::was_called)) {
        print_warning(error("there are no calls in it")
                          .hint("for the likely reason: " + source.report_command()));
    } else if (!file.is_standard_output()) {
        print(stderr, fmt::format("Wrote {}. {}\n", printable(path), printable(next_step)));
    }
    return 0;
}

std::string next_step(std::string_view format, const std::string& path) {
    if (format == "chrome") return "Open it in Perfetto's UI or chrome://tracing.";
    if (format == "folded") return "Give it to flamegraph.pl, inferno or speedscope.";
    return "Read it with KernelShark, or: trace-cmd report -i " + shell_quote(path);
}

Result<int> export_calls(ExportFlags& flags, const Invocation& invocation) {
    TRY(flags.source.take_operands(invocation));

    TRY_ASSIGN(const std::string format, choose_format(flags));
    TRY_ASSIGN(flags.source.selection, selection_from(flags.selection));
    TRY_ASSIGN(OutputFile file, OutputFile::open(flags.path));

    std::unique_ptr<exports::Exporter> exporter;
    if (format == "chrome") exporter = exports::chrome_exporter(file.stream());
    if (format == "trace.dat") {
        TRY_ASSIGN(exporter, trace_dat_exporter(file, flags.path));
    }
    const bool needs_calls = exporter || !flags.no_stacks;
    statistics::Aggregator aggregator(
        {.tree = !exporter,
         .histograms = false,
         .values = false,
         .folded_calls = needs_calls ? statistics::FoldedCalls::never
                                     : statistics::FoldedCalls::if_they_serve});
    statistics::StackTree stack_tree;
    std::vector<pairing::CallSink*> sinks = {&aggregator};
    if (exporter) {
        sinks.push_back(exporter.get());
    } else if (!flags.no_stacks) {
        sinks.push_back(&stack_tree);
    }
    TRY(flags.source.read(sinks));

    statistics::Report report = aggregator.report();
    if (exporter) {
        TRY(exporter->complete());
    } else {
        if (stack_tree.has_stacks()) report.tree = stack_tree.nodes(report);
        const std::uint64_t deeper_calls =
            exports::print_folded(file.stream(), report, choose_weight(flags.weight, report));
        if (deeper_calls != 0) {
            print_warning(error("chains are cut at a depth of {}; the frame [deeper calls] stands "
                                "for the {} below that",
                                exports::max_folded_depth, plural(deeper_calls, "call"))
                              .hint("`report --tree` and `--format chrome` keep every level"));
        }
    }
    return finish(file, flags.source, report, flags.path, next_step(format, flags.path));
}

}  // namespace

Result<int> report_as_html(const CallSource& source, ReportRequest request,
                           const std::string& path) {
    if (request.style.format != output::Format::text) {
        return error("give either --html or --format, not both").usage();
    }
    TRY_ASSIGN(OutputFile file, OutputFile::open(path));
    request.query.tree = true;
    request.query.rank_totals = true;
    request.query.slowest_of_each =
        request.query.by.empty() ? statistics::folded_slowest_of_each : slowest_of_a_key;
    if (!request.query.intervals) request.query.intervals = {.max_cells = cells_on_a_page};
    if (request.query.slowest == 0) request.query.slowest = slowest_on_a_page;
    statistics::Aggregator aggregator(request.query);

    TRY(source.read({&aggregator}));
    const statistics::Report report = aggregator.report();
    output::print_html(file.stream(), report, request.style);
    return finish(file, source, report, path, "Open it in a browser.");
}

Command export_command() {
    const auto flags = std::make_shared<ExportFlags>();
    std::vector<Option> options = {
        {"--format",
         "FORMAT",
         "what to write (default: by the ending of FILE: .json, .folded or .dat)",
         &flags->format,
         {"chrome", "folded", "trace.dat"}},
        {"-o,--output", "FILE", "where to write it (default: stdout)", &flags->path},
        {"--weight",
         "WHAT",
         "what a folded stack's number is: self time in nanoseconds (the default), or calls",
         &flags->weight,
         {"time", "calls"}},
        {"--no-stacks", "", "fold only the probed functions, even where stacks were recorded",
         &flags->no_stacks},
    };
    std::ranges::copy(selection_options(flags->selection), std::back_inserter(options));
    options.push_back(CallSource::span_option(flags->source.spans));
    flags->source.wrappers.declare(options);
    options.push_back(flags->source.set_option());
    return {
        .name = "export",
        .summary = "write the calls for Perfetto, flame graph tools or trace-cmd",
        .synopsis = "[OPTIONS] [RECORDING...]",
        .description =
            "`chrome` is a timeline for Perfetto's UI: a track for each thread, a slice for each "
            "call with its values, and an instant for each hit. `folded` is a line for each chain "
            "of probed calls, for flame graph tools. `trace.dat` is for trace-cmd and KernelShark, "
            "with an event for each probe and each return. Callers and stacks that were "
            "recorded go into the slices' arguments and the folded chains.\n\n"
            "Without a recording, exports the probe set. Memory does not grow with the calls.",
        .options = std::move(options),
        .examples = {{"uprobe-count export rec --format chrome -o rec.json",
                      "a timeline to open in Perfetto's UI"},
                     {"uprobe-count export rec --format folded | flamegraph.pl > rec.svg",
                      "a flame graph of the probed functions"},
                     {"uprobe-count export rec -o trace.dat --since 2s --until 3s",
                      "one second of the calls, for trace-cmd report"}},
        .run = [flags](const Invocation& invocation) { return export_calls(*flags, invocation); },
    };
}

}  // namespace upc::cli
