#include "report_options.hpp"

#include <algorithm>

#include "option_values.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/filter/condition.hpp"

namespace upc::cli {
namespace {

constexpr std::uint64_t second_ns = 1'000'000'000;
constexpr std::size_t max_slowest = 100'000;
constexpr std::size_t highest_span_limit = 100'000'000;
constexpr std::size_t max_split_keys = 8;
constexpr std::size_t max_sums = 16;

Span flag_span(std::string_view flag, const std::string& text, std::string_view piece) {
    const std::string whole = fmt::format("{} {}", flag, text);
    const std::size_t begin = flag.size() + 1 + (piece.data() - text.data());
    return {.text = whole, .begin = begin, .end = begin + piece.size()};
}

Result<std::optional<std::uint64_t>> time_from(std::string_view flag, const std::string& text,
                                               bool& is_from_end) {
    is_from_end = trim(text).starts_with('-');
    const std::optional<std::uint64_t> time_ns =
        parse_duration(trim(text).substr(is_from_end ? 1 : 0), second_ns);
    if (time_ns || text.empty()) return time_ns;
    return bad_option_value(flag, text, "a time from the start")
        .hint("write it like 1.5s, 200ms or 2m, or like -2m to count back from the end");
}

Result<> check_range(const pairing::Selection& selection) {
    if (!selection.until_ns) return {};
    if (selection.until_end) {
        if (!selection.since_end || *selection.since_ns > *selection.until_ns) return {};
        return error("--until must be later than --since")
            .note("both count back from the end")
            .usage();
    }
    if (*selection.until_ns > (selection.since_end ? 0 : selection.since_ns.value_or(0))) return {};
    return error("--until must be later than {}", selection.since_ns ? "--since" : "the start")
        .note("both count from the start of the recording")
        .usage();
}

Result<std::optional<statistics::IntervalQuery>> intervals_from(const std::string& every) {
    constexpr std::uint64_t least_ns = 1000;
    constexpr std::uint64_t most_ns = second_ns * 3600 * 24 * 365;
    if (every.empty()) return std::optional<statistics::IntervalQuery>();
    const std::uint64_t every_ns = parse_duration(every, second_ns).value_or(0);
    if (every_ns < least_ns || every_ns > most_ns)
        return bad_option_value("--every", every,
                                "a time from 1us to 365d, such as 100ms, 1s or 5m");
    return std::optional(statistics::IntervalQuery{.every_ns = every_ns});
}

Result<> ask_for_metrics(ReportRequest& request, const ReportFlags& flags) {
    if (flags.tree || request.query.intervals ||
        !(flags.slowest + flags.top + flags.sort + flags.fields).empty()) {
        return error("--format prometheus has its own layout, and counts from the start")
            .hint("leave out --every, --tree, --slowest, --top, --sort and --fields")
            .usage();
    }
    request.query = metrics_query(request);
    return check_for_metrics(request.selection);
}

// A sum goes by its heading or its expression, and the first also by `sum`.
std::optional<std::string> sum_column(const std::string& name, std::span<const std::string> sums) {
    for (const std::string& sum : sums) {
        const std::string label = statistics::sum_label(sum);
        if (name == label || name == sum || name == "sum") return label;
    }
    return std::nullopt;
}

// Each is a column, one of the keys of --by, or one of the sums.
Result<std::vector<std::string>> columns_from(std::string_view flag, const std::string& text,
                                              const statistics::Query& query) {
    const std::vector<std::string> known = output::column_names();
    std::vector<std::string> chosen;
    for (const std::string_view piece : filter::split_list(text)) {
        std::string name(piece);
        if (std::ranges::count(query.by, name) != 0) {
            chosen.push_back(std::move(name));
            continue;
        }
        if (const auto sum = sum_column(name, query.sums);
            sum && std::ranges::count(known, name) == 0) {
            chosen.push_back(*sum);
            continue;
        }
        name = lower_case(name);
        if (name.ends_with("_ns")) name.resize(name.size() - 3);  // as JSON and CSV spell it
        if (name.empty()) continue;
        if (std::ranges::find(known, name) == known.end()) {
            Diagnostic problem = error("there is no column '{}'", trim(piece))
                                     .at(flag_span(flag, text, trim(piece)))
                                     .note("the columns are " + join(known, ", ") +
                                           ", the keys of --by and the sums");
            if (const auto near = did_you_mean(name, known)) problem.hints.push_back(*near);
            return std::move(problem).usage();
        }
        chosen.push_back(std::move(name));
    }
    return chosen;
}

Result<std::vector<std::string>> expressions_from(std::string_view flag,
                                                  const std::vector<std::string>& words,
                                                  std::size_t limit, std::string_view noun) {
    std::vector<std::string> expressions;
    for (const std::string& word : words) {
        for (const std::string_view piece : filter::split_list(word)) {
            if (const auto parsed = filter::parse(flag_span(flag, word, piece)); !parsed)
                return parsed.take_error().usage();
            if (std::ranges::count(expressions, piece) == 0) expressions.emplace_back(piece);
            if (expressions.size() > limit)
                return error("{} takes at most {}", flag, plural(limit, noun)).usage();
        }
    }
    return expressions;
}

output::Format format_from(const std::string& name) {
    if (name == "json") return output::Format::json;
    if (name == "prometheus") return output::Format::prometheus;
    return name == "csv" ? output::Format::csv : output::Format::text;
}

// Whoever asks for one particular table does not want it buried under others.
output::ReportStyle::Callers callers_from(const ReportFlags& flags,
                                          std::span<const std::string> keys) {
    using Callers = output::ReportStyle::Callers;
    if (flags.no_callers) return Callers::hidden;
    const bool is_split = std::ranges::any_of(keys, [](auto& key) { return key != "caller"; });
    const bool is_particular =
        is_split || flags.tree || !flags.fields.empty() || !flags.sums.empty();
    return is_particular && !flags.all ? Callers::mentioned : Callers::listed;
}

}  // namespace

std::vector<Option> selection_options(ReportFlags& flags) {
    return {
        {"--where", "CONDITION", "only calls for which this holds: 'duration > 5ms && $retval < 0'",
         &flags.where},
        {"--since", "TIME",
         "only calls that began this long after the start, or later; -5m counts back from the end",
         &flags.since},
        {"--until", "TIME", "only calls that began before then", &flags.until},
        {"--unfinished", "", "only the calls and spans that never ended", &flags.unfinished},
        {"--with-children", "", "a selected call brings the calls inside it", &flags.with_children},
        {"--max-open-spans", "N",
         fmt::format("how many of one span may be open at once (default: {})",
                     pairing::default_max_open_spans),
         &flags.max_open_spans},
        {"--raw", "", "times as measured, with the probes' own cost in them", &flags.raw},
    };
}

std::vector<Option> trace_options(ReportFlags& flags) {
    std::vector<Option> options = selection_options(flags);
    options.insert(options.begin(), {"--format",
                                     "FORMAT",
                                     "how to print it (default: text)",
                                     &flags.format,
                                     {"text", "json", "csv"}});
    options.push_back({"--off-cpu", "", "split time into running, blocked and waiting for a CPU",
                       &flags.off_cpu});
    options.push_back({"--wall-clock", "", "times of day, to match with logs", &flags.wall_clock});
    return options;
}

Option sum_option(ReportFlags& flags) {
    return {"--sum", "EXPRESSION",
            "add a column with its sum over each row's calls: 'count * size'", &flags.sums};
}

std::vector<Option> report_options(ReportFlags& flags) {
    std::vector<Option> options = trace_options(flags);
    options.front().choices.emplace_back("prometheus");
    const std::vector<Option> own = {
        {"--every", "INTERVAL", "add the figures of each interval of this length: 1s, 5m",
         &flags.every},
        {"--sort", "COLUMN,...", "order the rows by these columns, keys or sums (default: total)",
         &flags.sort},
        {"--top", "N", "only the first N rows", &flags.top},
        {"--fields", "COLUMN,...", "the columns to show: " + join(output::column_names(), ", "),
         &flags.fields},
        {"--by", "KEY,...",
         "split rows by pid, tid, comm, cpu, rank, depth, goroutine, caller, a value or an "
         "expression: 'log2(size)'",
         &flags.by},
        sum_option(flags),
        {"--max-keys", "N",
         fmt::format(
             "how many of a row's heaviest keys --by lists (default: {}; in metrics, the first {})",
             statistics::default_max_keys, statistics::default_max_metric_keys),
         &flags.max_keys},
        {"--hist", "", "add a histogram of each function's durations", &flags.hist},
        {"--tree", "", "show who called whom, among the probed functions", &flags.tree},
        {"--slowest", "N", "add the N slowest calls, with their values", &flags.slowest},
        {"--no-values", "", "do not summarise the recorded values", &flags.no_values},
        {"--no-callers", "", "print no tables of callers and stacks", &flags.no_callers},
        {"--all", "",
         "leave nothing out: probes with no calls, skipped functions, callers, all notes",
         &flags.all},
    };
    options.insert(options.end(), own.begin(), own.end());
    return options;
}

Result<pairing::Selection> selection_from(const ReportFlags& flags) {
    pairing::Selection selection{.where = std::string(trim(flags.where)),
                                 .raw = flags.raw,
                                 .with_children = flags.with_children};
    if (!selection.where.empty()) {
        const auto parsed = filter::parse_text(selection.where);
        if (!parsed) return parsed.take_error().usage();
    }
    selection.unfinished = flags.unfinished;
    TRY_ASSIGN(selection.max_open_spans, count_from("--max-open-spans", flags.max_open_spans,
                                                    selection.max_open_spans, highest_span_limit));
    TRY_ASSIGN(selection.since_ns, time_from("--since", flags.since, selection.since_end));
    TRY_ASSIGN(selection.until_ns, time_from("--until", flags.until, selection.until_end));
    TRY(check_range(selection));
    return selection;
}

Result<ReportRequest> report_request(const ReportFlags& flags, std::FILE* stream) {
    statistics::Query query{.tree = flags.tree,
                            .off_cpu = flags.off_cpu,
                            .histograms = flags.hist,
                            .values = !flags.no_values};
    output::ReportStyle style{.format = format_from(flags.format),
                              .histograms = flags.hist,
                              .all_rows = flags.all,
                              .colour = wants_colour(stream),
                              .columns = terminal_columns(stream),
                              .wall_clock = flags.wall_clock};
    TRY_ASSIGN(query.intervals, intervals_from(flags.every));
    TRY_ASSIGN(pairing::Selection selection, selection_from(flags));
    TRY_ASSIGN(query.by, expressions_from("--by", flags.by, max_split_keys, "key"));
    TRY_ASSIGN(query.sums, expressions_from("--sum", flags.sums, max_sums, "expression"));
    style.callers = callers_from(flags, query.by);
    TRY_ASSIGN(query.max_keys, count_from("--max-keys", flags.max_keys, query.max_keys,
                                          statistics::max_split_lines));
    TRY_ASSIGN(query.slowest, count_from("--slowest", flags.slowest, 0, max_slowest));
    TRY_ASSIGN(style.sort, columns_from("--sort", flags.sort, query));
    if (!style.sort.empty()) query.weight = style.sort.front();
    TRY_ASSIGN(style.fields, columns_from("--fields", flags.fields, query));
    for (const char* column : {"running", "blocked", "waiting"}) {
        query.off_cpu |=
            std::ranges::count(style.sort, column) + std::ranges::count(style.fields, column) != 0;
    }
    if (!flags.top.empty()) {
        TRY_ASSIGN(style.top, count_from("--top", flags.top, 0, 1'000'000'000));
    }
    if (style.format == output::Format::csv) {
        if (flags.tree || flags.hist || query.slowest != 0) {
            return error("CSV holds one table, with no room for --tree, --hist or --slowest")
                .hint("use --format json")
                .usage();
        }
        query.values = false;
    }
    if (flags.tree && !query.by.empty() && style.format == output::Format::text) {
        return error("--tree cannot be split with --by")
            .hint("choose one key's calls instead: --tree --where 'tid == 1234'")
            .usage();
    }
    if (flags.tree && style.format == output::Format::text &&
        !(flags.sort.empty() && flags.fields.empty() && flags.sums.empty())) {
        return error("--tree has its own order and columns")
            .hint("leave out --sort, --fields and --sum")
            .usage();
    }
    ReportRequest request{std::move(selection), std::move(query), std::move(style)};
    if (!flags.max_keys.empty()) request.max_metric_keys = request.query.max_keys;
    if (request.style.format == output::Format::prometheus) TRY(ask_for_metrics(request, flags));
    return request;
}

statistics::Query metrics_query(const ReportRequest& request) {
    return {.by = request.query.by,
            .sums = request.query.sums,
            .max_keys = request.max_metric_keys,
            .off_cpu = request.query.off_cpu,
            .values = false,
            .counters = true};
}

Result<> check_for_metrics(const pairing::Selection& selection) {
    if (!selection.unfinished && !selection.with_children && !selection.since_end &&
        !selection.until_end)
        return {};
    return error("metrics count each call as it ends, and never take one back")
        .hint("leave out --unfinished, --with-children, and times that count back from the end")
        .usage();
}

Result<> refuse_limits_from_end(const pairing::Selection& selection) {
    if (!selection.since_end && !selection.until_end) return {};
    return error("--since and --until cannot count back from the end of a run that has not ended")
        .hint("record with -o DIR, and give them to: uprobe-count report DIR")
        .usage();
}

statistics::Report figures_of(statistics::Aggregator& aggregator, const statistics::Query& query) {
    return query.counters ? aggregator.counters() : aggregator.report();
}

output::TraceStyle trace_style(const ReportFlags& flags, std::FILE* stream) {
    return {.format = format_from(flags.format),
            .colour = wants_colour(stream),
            .off_cpu = flags.off_cpu,
            .wall_clock = flags.wall_clock};
}

void print_statistics(std::FILE* stream, const statistics::Report& report,
                      const output::ReportStyle& style) {
    output::print_report(stream, report, style);
    if (style.format == output::Format::text || style.format == output::Format::json) return;
    print_warnings(output::report_warnings(report));
    print_warnings(output::stop_warnings(report));
}

}  // namespace upc::cli
