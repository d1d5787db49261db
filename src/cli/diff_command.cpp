#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "option_values.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/comparison.hpp"
#include "uprobe-count/statistics/aggregator.hpp"
#include "view_commands.hpp"

namespace upc::cli {
namespace {

using statistics::Change;
using statistics::Comparison;

using statistics::RowChange;

constexpr std::size_t max_listed_excesses = 20;
constexpr double max_percent = 1'000'000;

struct DiffFlags {
    ReportFlags report;
    std::vector<std::string> spans;
    std::string fail_above;
    std::vector<std::string> fail_on;
    std::string noise_floor;
};

Result<std::optional<double>> percent_from(std::string_view option, const std::string& typed) {
    if (typed.empty()) return std::optional<double>();
    const std::optional<double> percent = parse_percentage(typed);
    if (percent && *percent <= max_percent) return percent;
    return bad_option_value(option, typed, "a percentage of 0 or more, such as 10");
}

using Sides = std::array<std::vector<CallSource>, 2>;

Result<Sides> sides_of(const Invocation& invocation) {
    Sides sides;
    for (const Operand& operand : invocation.operands) {
        sides[0].push_back(operand.option.empty() ? CallSource{.recordings = {operand.text}}
                                                  : CallSource{.set = operand.text});
    }
    if (invocation.after_dashes) {
        for (const std::string& word : *invocation.after_dashes) {
            sides[1].push_back({.recordings = {word}});
        }
    } else if (sides[0].size() == 1) {
        sides[1].emplace_back();
    } else if (sides[0].size() == 2) {
        sides[1] = {sides[0].back()};
        sides[0].pop_back();
    }
    if (!sides[0].empty() && !sides[1].empty()) return sides;
    return error("diff needs to know what came before and what after")
        .hint("name two recordings, or part several runs with --: diff A1 A2 A3 -- B1 B2 B3")
        .usage();
}

// A run that is named twice would make its side look free of noise.
Result<> check_distinct(std::span<const CallSource> side) {
    std::set<std::string> seen;
    for (const CallSource& source : side) {
        if (source.recordings.empty()) continue;
        std::error_code failure;
        const std::string path = std::filesystem::canonical(source.recordings.front(), failure);
        if (failure || seen.insert(path).second) continue;
        return error("the recording {} is named twice on one side", source.recordings.front())
            .usage();
    }
    return {};
}

Result<std::vector<statistics::Report>> measure(std::span<const CallSource> side,
                                                const std::vector<std::string>& sums,
                                                std::vector<Diagnostic>& warnings) {
    TRY(check_distinct(side));
    std::vector<statistics::Report> runs;
    for (const CallSource& source : side) {
        statistics::Aggregator aggregator(
            {.sums = sums, .batch_means = true, .histograms = false, .values = false});
        TRY(source.read({&aggregator}));
        const statistics::Report& run = runs.emplace_back(aggregator.report());
        const std::string name = source.recordings.empty() ? "the probe set" : source.recordings[0];
        for (const Diagnostic& warning : output::report_warnings(run)) {
            warnings.push_back(error("{}: {}", name, warning.message));
        }
        for (const Diagnostic& warning : output::stop_warnings(run)) {
            warnings.push_back(error("{}: {}", name, warning.message));
        }
        if (run.unselected != 0 &&
            std::ranges::none_of(run.rows, &statistics::ReportRow::was_called)) {
            warnings.push_back(error("{}: no call fits {}", name,
                                     output::describe(source.selection, run.elapsed_ns)));
        }
    }
    return runs;
}

// The statistics of a row that --fail-above looks at.
std::vector<output::Excess> gated_statistics(const RowChange& row,
                                             std::span<const std::string> asked) {
    const bool timed = row.total_ns.verdict != Change::Verdict::none;
    std::vector<output::Excess> gated = {
        {&row, "total", &row.total_ns}, {&row, "mean", &row.mean_ns}, {&row, "calls", &row.calls}};
    std::erase_if(gated, [&](const output::Excess& each) {
        if (each.change->verdict == Change::Verdict::none) return true;
        if (asked.empty()) return timed && each.statistic == "calls";
        return std::ranges::find(asked, each.statistic) == asked.end();
    });
    return gated;
}

// A gate that could not look at what it was asked to must not pass.
Result<std::vector<output::Excess>> find_excesses(const Comparison& comparison,
                                                  double limit_percent,
                                                  std::span<const std::string> asked) {
    std::vector<output::Excess> excesses;
    bool judged_any = false;
    for (const RowChange& row : comparison.rows) {
        for (const output::Excess& each : gated_statistics(row, asked)) {
            judged_any |= each.change->verdict != Change::Verdict::incomplete &&
                          row.calls.after.value_or(0) > 0;
            if (each.change->rose_above(limit_percent)) excesses.push_back(each);
        }
    }
    if (!excesses.empty()) return excesses;
    const bool gates_times =
        asked.empty() || std::ranges::any_of(asked, [](const auto& one) { return one != "calls"; });
    const std::size_t unjudged =
        std::ranges::count_if(comparison.rows, &RowChange::timed_on_one_side);
    if (gates_times && unjudged != 0) {
        return error("--fail-above cannot judge {} that only one side timed",
                     plural(unjudged, "function"))
            .hint("record both sides with --count or both without, or give --fail-on calls");
    }
    if (judged_any) return excesses;
    return error("--fail-above has nothing to judge")
        .note("no function has whole statistics on both sides, and calls on the second")
        .hint("record both with the same probes; a report of each shows what it has");
}

Diagnostic gate_failure(std::span<const output::Excess> excesses, double limit_percent) {
    Diagnostic problem =
        error("{} rose by more than {:g}%", plural(excesses.size(), "statistic"), limit_percent);
    for (const output::Excess& excess :
         excesses.first(std::min(excesses.size(), max_listed_excesses))) {
        problem.notes.push_back(output::describe(excess));
    }
    return problem;
}

Result<int> diff(const DiffFlags& flags, const Invocation& invocation) {
    TRY_ASSIGN(Sides sides, sides_of(invocation));

    TRY_ASSIGN(const ReportRequest request, report_request(flags.report, stdout));
    TRY_ASSIGN(const auto limit, percent_from("--fail-above", flags.fail_above));
    TRY_ASSIGN(const auto floor, percent_from("--noise-floor", flags.noise_floor));
    if (!limit && !flags.fail_on.empty()) return error("--fail-on needs --fail-above").usage();

    std::vector<Diagnostic> warnings;
    for (std::vector<CallSource>& side : sides) {
        for (CallSource& source : side) {
            source.selection = request.selection;
            source.spans = flags.spans;
            source.warns_of_slips = &source == &sides[1].front();
        }
    }
    TRY_ASSIGN(const auto before, measure(sides[0], request.query.sums, warnings));
    TRY_ASSIGN(const auto after, measure(sides[1], request.query.sums, warnings));
    // A limit below the usual floor is meant, and must not be overruled by it.
    const double usual_floor =
        std::min(statistics::default_noise_floor_percent, limit.value_or(100));
    const Comparison comparison = statistics::compare(before, after, floor.value_or(usual_floor));
    std::ranges::copy(output::untimed_warnings(comparison), std::back_inserter(warnings));

    Result<std::vector<output::Excess>> excesses = std::vector<output::Excess>();
    if (limit) excesses = find_excesses(comparison, *limit, flags.fail_on);
    if (request.style.format == output::Format::json) {
        const auto listed = excesses ? std::span(*excesses) : std::span<output::Excess>();
        print(stdout, output::comparison_json(comparison, request.style, listed, warnings));
    } else {
        print(stdout, output::comparison_text(comparison, request.style));
    }
    std::fflush(stdout);
    print_warnings(warnings);
    if (!excesses) return excesses.error();
    if (!excesses->empty()) return gate_failure(*excesses, limit.value_or(0));
    return 0;
}

}  // namespace

Command diff_command() {
    const auto flags = std::make_shared<DiffFlags>();
    std::vector<Option> options = {
        {"--format",
         "FORMAT",
         "how to print it (default: text)",
         &flags->report.format,
         {"text", "json"}},
        {"--fail-above", "PERCENT",
         "exit with 1 if a statistic rose by more than this, beyond noise", &flags->fail_above},
        {"--fail-on",
         "STATISTIC",
         "what --fail-above looks at (default: total and mean, or calls where nothing is timed)",
         &flags->fail_on,
         {"total", "mean", "calls"}},
        {"--noise-floor", "PERCENT",
         fmt::format("a change in time of less than this is always noise (default: {:g})",
                     statistics::default_noise_floor_percent),
         &flags->noise_floor},
        sum_option(flags->report),
        {"--top", "N", "only the N largest changes", &flags->report.top},
        {"--all", "", "also list probes that were never hit", &flags->report.all},
        {"--set", "NAME", "a probe set, in the place of a recording", InOrder{}},
        CallSource::span_option(flags->spans),
    };
    std::ranges::copy(selection_options(flags->report), std::back_inserter(options));
    return {
        .name = "diff",
        .summary = "compare two recordings, and tell changes from noise",
        .synopsis = "[OPTIONS] A [B | A2... -- B...]",
        .description =
            "Shows how each function's calls, mean and total changed from A to B, the largest "
            "change first. Without B, compares with the current probe set.\n\n"
            "A change marked ~ is within noise, by Welch's t-test at 95% over all functions "
            "together. With one recording on a side, the samples are batches of successive calls. "
            "With several they are the runs, which is the sounder way: one run cannot show how "
            "much runs differ. A change marked * shows in the typical call, though a few slow "
            "calls blur the mean.",
        .options = std::move(options),
        .examples = {{"uprobe-count diff before after", "whether a change helped"},
                     {"uprobe-count diff --fail-above 10 old1 old2 old3 -- new1 new2 new3",
                      "a gate for CI, on three runs of each build"}},
        .takes_command = true,
        .run = [flags](const Invocation& invocation) { return diff(*flags, invocation); },
    };
}

}  // namespace upc::cli
