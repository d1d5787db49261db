// The page is fixed markup, style and script, and one block of JSON that the script draws from.
// Names and traced strings occur in that block alone, and reach the document only as text nodes.
#include "uprobe-count/output/html.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <unordered_map>

#include "page_assets.hpp"
#include "report_parts.hpp"
#include "sums.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/output/json.hpp"

namespace upc::output {
namespace {

using statistics::Histogram;
using statistics::Report;
using statistics::ReportRow;
using statistics::Statistic;
using statistics::Time;

constexpr unsigned bin_bits = 2;  // four bins for each power of two, as common.js has it
constexpr std::size_t slowest_beside_a_row = 3;
// A call is unusual if it took this many times its row's median. page.html says so too.
constexpr std::uint64_t unusual_factor = 3;

// A plain number, unless it has a mark. common.js reads both.
JsonOut& write_statistic(JsonOut& json, const std::optional<Statistic>& statistic) {
    if (!statistic) return json.null();
    if (statistic->mark().empty()) return json.value(statistic->value);
    json.open('{').member("value", statistic->value).member("mark", statistic->mark());
    return json.member("shown", statistic->shown()).close('}');
}

// Bins below 8 hold one value each; from there the bin is the exponent and two bits of mantissa.
std::uint64_t bin_of(std::uint64_t nanoseconds) {
    const unsigned shift = std::bit_width(nanoseconds >> (bin_bits + 1));
    return (std::uint64_t{shift} << bin_bits) + (nanoseconds >> shift);
}

// [bin, count, bin, count, ...]. Calls under the resolution share the bin before its own, so that
// their noise does not stretch the axis.
JsonOut& write_histogram(JsonOut& json, const Histogram& histogram, std::uint64_t resolution_ns) {
    const auto bin_for = [resolution_ns](const Histogram::Bucket& bucket) {
        return bucket.middle_ns() < resolution_ns ? bin_of(resolution_ns) - 1
                                                  : bin_of(bucket.low_ns);
    };
    const std::vector<Histogram::Bucket> buckets = histogram.buckets();
    json.open('[');
    for (auto next = buckets.begin(); next != buckets.end();) {
        const std::uint64_t bin = bin_for(*next);
        std::uint64_t count = 0;
        for (; next != buckets.end() && bin_for(*next) == bin; ++next) count += next->count;
        json.value(bin).value(count);
    }
    return json.close(']');
}

std::string label_of(const ReportRow& row, const Report& report) {
    std::string label = printable(row.name);
    if (row.other_keys) return label + "  <other>";
    for (std::size_t key = 0; key < row.keys.size(); ++key) {
        label += fmt::format("  {}={}", printable(report.query.by[key]), text_of(row.keys[key]));
    }
    return label;
}

// As text, since JavaScript would round large integers.
void write_values(JsonOut& json, const ReportRow& row) {
    if (row.values.empty()) return;
    json.key("values").open('[');
    for (const statistics::ValueSummary& summary : row.values) {
        json.open('{').member("key", printable(summary.key)).member("last", text_of(summary.last));
        if (summary.min && summary.max) {
            json.member("min", text_of(*summary.min)).member("max", text_of(*summary.max));
        }
        if (summary.sum)
            json.member("sum", amount_text(*summary.sum)).member("mean", amount_text(summary.mean));
        json.member("unavailable", summary.unavailable).member("exact", summary.counts_exact);
        if (summary.completeness != statistics::Completeness::complete)
            json.member("onlyOf", summary.count + summary.unavailable);
        json.key("commonest").open('[');
        for (const statistics::ValueCount& each : summary.commonest) {
            json.open('[').value(text_of(each.value)).value(each.count).close(']');
        }
        json.close(']').close('}');
    }
    json.close(']');
}

// [where, calls, total or null], for a recording made with --callers or --stack.
void write_callers(JsonOut& json, const ReportRow& row) {
    if (row.callers.lines.empty()) return;
    json.key("callers").open('[');
    for (const statistics::StackLine& each : row.callers.lines) {
        json.open('[').value(each.is_rest ? "<other>" : printable(each.backtrace.caller_text()));
        write_statistic(json, each.summary.calls());
        write_statistic(json, each.summary.time(Time::total)).close(']');
    }
    json.close(']');
}

// Under the name of its column, a number to sort by, and in `sums` the text to show.
void embed_sums(JsonOut& json, const ReportRow& row, const statistics::Query& query) {
    if (row.sums.empty()) return;
    for (std::size_t sum = 0; sum < row.sums.size(); ++sum) {
        if (const auto& number = row.sums[sum].sum)
            json.member(printable(statistics::sum_label(query.sums[sum])), *number);
    }
    json.key("sums").open('[');
    for (const statistics::SumSummary& sum : row.sums) json.value(sum_cell(sum));
    json.close(']');
}

void write_notes(JsonOut& json, const ReportRow& row, const statistics::Query& query) {
    std::vector<std::string> notes = row.notes;
    for (std::size_t sum = 0; sum < row.sums.size(); ++sum) {
        if (const std::uint64_t calls = row.sums[sum].unavailable; calls != 0)
            notes.push_back(plural(calls, row.noun()) + " " +
                            missing_values_phrase(query.sums[sum]));
    }
    for (const statistics::UntimedCalls& each : row.untimed)
        notes.push_back(fmt::format("{} {}", plural(each.calls, row.noun()), each.why));
    if (row.summary.below_resolution())
        notes.emplace_back("too short to tell from the cost of its probes");
    if (row.stopped_after_ns)
        notes.push_back("partial: stopped early (" + row.stopped_reason + ")");
    if (notes.empty()) return;
    json.key("notes").open('[');
    for (const std::string& note : notes) json.value(printable(note));
    json.close(']');
}

// Without values, they would say no more than the histogram does.
void write_slowest_of(JsonOut& json, const ReportRow& row) {
    json.key("slowest").open('[');
    for (const statistics::SlowCall& call :
         std::span(row.slowest).first(std::min(row.slowest.size(), slowest_beside_a_row))) {
        if (call.values.empty()) continue;
        write_statistic(json.open('['), call.duration)
            .value(call_text(row.name, call.values))
            .close(']');
    }
    json.close(']');
}

// [interval, calls, max or null, bins] for each interval in which it had calls.
void write_history(JsonOut& json, const ReportRow& row, bool raw) {
    json.key("history").open('[');
    for (const statistics::RowInterval& own : row.intervals) {
        const statistics::CallSummary& summary = raw ? own.raw : own.corrected;
        write_statistic(json.open('[').value(own.interval), summary.calls());
        write_statistic(json, summary.time(Time::max));
        write_histogram(json, own.histogram, row.summary.resolution_ns()).close(']');
    }
    json.close(']');
}

void write_row(JsonOut& json, const ReportRow& row, const Report& report) {
    json.line().open('{').member("name", label_of(row, report));
    const std::string file = row.binary.substr(row.binary.rfind('/') + 1);
    json.member("place", printable(row.location.empty() ? file : row.location + " in " + file));
    const statistics::CallSummary& summary = row.summary;
    write_statistic(json.key("calls"), summary.calls());
    if (!summary.coverage().all_times) json.member("someTimes", true);
    if (row.stopped_after_ns) json.member("partial", true);
    if (row.was_timed()) {
        using enum Time;
        json.member("timed", summary.timed()).member("resolution", summary.resolution_ns());
        for (const Time which :
             {total, self, mean, min, max, p50, p90, p99, p999, running, blocked, waiting}) {
            if (const auto time = summary.time(which))
                write_statistic(json.key(name_of(which)), time);
        }
        write_histogram(json.key("bins"), row.histogram, summary.resolution_ns());
    }
    if (const auto& spread = row.spread) {
        json.key("spread")
            .open('{')
            .member("ofCalls", spread->of_calls)
            .member("ranks", spread->ranks);
        write_statistic(json.key("min"), spread->min);
        write_statistic(json.key("mean"), spread->mean);
        write_statistic(json.key("max"), spread->max);
        json.member("meanTooShort", spread->mean.below_ns != 0)
            .member("maxTooShort", spread->max.below_ns != 0);
        json.member("minRank", spread->min_rank).member("maxRank", spread->max_rank);
        json.key("totals").open('[');
        if (row.was_called()) {
            for (const auto& [rank, amount] : spread->totals) json.value(rank).value(amount);
        }
        json.close(']').close('}');
    }
    write_history(json, row, report.selection.raw);
    write_slowest_of(json, row);
    write_callers(json, row);
    write_values(json, row);
    embed_sums(json, row, report.query);
    write_notes(json, row, report.query);
    json.close('}');
}

// Five numbers for each node, depth first: name, depth, calls, total and self (null if not timed).
void embed_tree(JsonOut& json, const Report& report) {
    std::unordered_map<std::string_view, std::size_t> numbers;
    std::vector<std::string_view> names;
    json.line().key("tree").open('[');
    for (const statistics::TreeNode& node : report.tree) {
        const auto [number, added] = numbers.try_emplace(node.name, names.size());
        if (added) names.push_back(node.name);
        json.value(number->second).value(node.depth);
        write_statistic(json, node.summary.calls());
        write_statistic(json, node.summary.time(Time::total));
        write_statistic(json, node.summary.time(Time::self));
    }
    json.close(']').line().key("treeNames").open('[');
    for (const std::string_view name : names) json.value(printable(name));
    json.close(']');
}

JsonOut& open_slow_call(JsonOut& json, const statistics::SlowCall& call, const Report& report) {
    json.line().open('{').member("name", printable(call.name));
    json.member("call", call_text(call.name, call.values));
    write_statistic(json.key("duration"), call.duration);
    if (call.stack) json.member("caller", printable(call.stack->caller_text()));
    json.member("at", call.wall_ns - report.start_wall_ns).member("tid", call.thread.tid);
    return json.member("comm", printable(call.thread.comm)).member("rank", call.thread.rank);
}

// The slowest of all are mostly those of the outermost functions. The unusual ones are ordered by
// the time that they lost, or a tiny function that was once preempted would come first.
void embed_slowest(JsonOut& json, const Report& report) {
    json.key("slowest").open('[');
    for (const statistics::SlowCall& call : report.slowest)
        open_slow_call(json, call, report).close('}');
    std::vector<std::pair<const statistics::SlowCall*, Statistic>> unusual;
    for (const ReportRow& row : report.rows) {
        const Statistic median = row.summary.time(Time::p50).value_or(Statistic());
        for (const statistics::SlowCall& call : row.slowest) {
            if (call.duration.value / unusual_factor > std::max(median.value, median.below_ns))
                unusual.emplace_back(&call, median);
        }
    }
    std::ranges::stable_sort(unusual, std::greater(), [](const auto& each) {
        return each.first->duration.value - each.second.value;
    });
    unusual.resize(std::min(unusual.size(), report.query.slowest));
    json.close(']').key("unusual").open('[');
    for (const auto& [call, median] : unusual)
        write_statistic(open_slow_call(json, *call, report).key("median"), median).close('}');
    json.close(']');
}

// [start, end, lost events or null] for each.
void embed_intervals(JsonOut& json, const Report& report) {
    json.line().key("intervals").open('[');
    for (const statistics::TimeInterval& interval : report.intervals) {
        json.open('[').value(interval.start_ns).value(interval.end_ns);
        interval.has_all_records ? json.null() : json.value(interval.lost_events);
        json.close(']');
    }
    json.close(']');
}

std::string title_of(const Report& report) {
    if (report.origins.empty()) return "an empty recording";
    const model::Origin& origin = report.origins.front();
    if (!origin.set_name.empty()) return "probe set " + origin.set_name;
    if (origin.command.empty()) return report.rows.empty() ? "" : report.rows.front().binary;
    std::vector<std::string> words;
    for (const std::string& word : origin.command) words.push_back(shell_quote(word));
    return join(words, " ");
}

void write_outline(JsonOut& json, const Report& report) {
    const pairing::Selection& selection = report.selection;
    json.member("title", printable(title_of(report))).member("version", UPROBE_COUNT_VERSION);
    std::set<std::string> hosts;
    for (const model::Origin& origin : report.origins) hosts.insert(origin.host);
    if (!report.origins.empty()) {
        json.member("host",
                    hosts.size() == 1 ? printable(*hosts.begin()) : plural(hosts.size(), "host"));
        json.member("startedMs", report.start_wall_ns / 1'000'000);
    }

    json.member("elapsed", report.elapsed_ns).member("ranks", report.ranks);
    json.member("corrected", report.is_corrected());
    json.member("overhead", report.overhead_ns).member("where", printable(selection.where));
    json.member("unfinished", selection.unfinished);
    json.member("since", selection.since_ns).member("until", selection.until_ns);
    json.member("sinceEnd", selection.since_end).member("untilEnd", selection.until_end);
    json.member("probes", report.rows.size()).key("warnings").open('[');
    for (const Diagnostic& warning : report_warnings(report))
        json.value(printable(warning.message));
    json.close(']').key("skipped").open('[');
    for (const model::Skipped& each : report.skipped) {
        json.open('[').value(printable(each.name)).value(printable(each.reason)).close(']');
    }
    json.close(']');
}

std::string page_data(const Report& report, const ReportStyle& style) {
    std::string out;
    JsonOut json(out);
    write_outline(json.open('{'), report);
    std::uint64_t calls = 0;
    for (const ReportRow& row : report.rows) calls += row.summary.calls().value;
    json.member("calls", calls).member("sort", style.sort.empty() ? "" : style.sort.front());
    if (calls == 0) json.member("whyEmpty", report_notes(report, {}, {}));
    json.key("sums").open('[');
    for (const std::string& sum : report.query.sums)
        json.value(printable(statistics::sum_label(sum)));
    json.close(']').key("rows").open('[');
    for (const ReportRow* row : ordered_rows(report, style)) {
        write_row(json, *row, report);
    }
    json.close(']');
    embed_tree(json, report);
    embed_slowest(json, report);
    embed_intervals(json, report);
    json.member("allRows", style.all_rows).member("wallClock", style.wall_clock);
    json.close('}');
    return out;
}

void write(std::FILE* stream, std::string_view text) {
    std::fwrite(text.data(), 1, text.size(), stream);
}

// Inside a script element only `<` means anything to HTML, and JSON has it only in strings.
void write_escaped(std::FILE* stream, std::string_view json) {
    for (std::size_t at = json.find('<'); at != json.npos; at = json.find('<')) {
        write(stream, json.substr(0, at));
        write(stream, "\\u003c");
        json.remove_prefix(at + 1);
    }
    write(stream, json);
}

}  // namespace

void print_html(std::FILE* stream, const Report& report, const ReportStyle& style) {
    std::string_view markup = page_markup();
    const auto write_up_to = [&](std::string_view place) {
        const std::size_t at = markup.find(place);
        write(stream, markup.substr(0, at));
        markup.remove_prefix(at + place.size());
    };
    write_up_to("{{style}}");
    write(stream, page_style());
    write_up_to("{{data}}");
    write_escaped(stream, page_data(report, style));
    write_up_to("{{script}}");
    write(stream, page_script());
    write(stream, markup);
}

}  // namespace upc::output
