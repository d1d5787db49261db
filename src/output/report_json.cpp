#include <algorithm>
#include <array>

#include "columns.hpp"
#include "report_parts.hpp"
#include "stacks.hpp"
#include "sums.hpp"
#include "uprobe-count/output/buffered_stream.hpp"
#include "uprobe-count/output/json.hpp"

namespace upc::output {
namespace {

using statistics::Report;
using statistics::ReportRow;

constexpr int schema = 1;

void write_times(JsonOut& json, const statistics::CallSummary& summary) {
    using enum statistics::Time;
    write_chosen_times(json, summary, {total, self, mean, min, max, p50, p90, p99, p999, stddev});
}

void write_off_cpu(JsonOut& json, const statistics::CallSummary& summary) {
    using enum statistics::Time;
    write_chosen_times(json, summary, {running, blocked, waiting});
}

void write_counts(JsonOut& json, const statistics::CallSummary& summary) {
    json.member("calls", summary.calls().value).member("calls_exact", summary.coverage().all_calls);
    json.member("timed", summary.timed()).member("times_exact", summary.coverage().all_times);
}

// A key is a member of the row, unless the row has its own use for that name; `by` has them all.
void write_keys(JsonOut& json, const ReportRow& row, const std::vector<std::string>& names) {
    static constexpr auto taken = std::to_array<std::string_view>(
        {"name",        "binary",      "kind",      "location",         "calls",
         "calls_exact", "timed",       "untimed",   "untimed_reason",   "notes",
         "stopped",     "raw",         "corrected", "below_resolution", "ranks",
         "values",      "histogram",   "by",        "other_keys",       "callers",
         "stacks",      "times_exact", "sums",      "sums_unavailable", "sums_exact"});
    static constexpr auto attributes =
        std::to_array<std::string_view>({"pid", "tid", "comm", "cpu", "rank", "goroutine"});
    const auto write = [&](std::size_t index) {
        const bool unknown =
            row.other_keys || (row.keys[index].kind == model::Value::Kind::unavailable &&
                               std::ranges::find(attributes, names[index]) != attributes.end());
        json.key(names[index]);
        unknown ? json.null() : json.value(row.keys[index]);
    };
    for (std::size_t index = 0; index < names.size(); ++index) {
        const std::string& name = names[index];
        if (!row.from.empty() && (name == "from" || name == "to")) continue;
        if (std::ranges::find(taken, name) == taken.end() && !name.ends_with("_ns")) write(index);
    }
    json.key("by").open('{');
    for (std::size_t index = 0; index < names.size(); ++index) write(index);
    json.close('}').member("other_keys", row.other_keys);
}

void write_values(JsonOut& json, const std::vector<statistics::ValueSummary>& summaries) {
    json.key("values").open('{');
    for (const statistics::ValueSummary& summary : summaries) {
        json.key(summary.key).open('{').member("count", summary.count);
        json.member("unavailable", summary.unavailable).member("last", summary.last);
        json.member("min", summary.min).member("max", summary.max).member("sum", summary.sum);
        const model::Value mean{.kind = model::Value::Kind::floating, .floating = summary.mean};
        json.member("mean", summary.sum ? std::optional(mean) : std::nullopt);
        json.key("commonest").open('[');
        for (const statistics::ValueCount& each : summary.commonest) {
            json.open('{').member("value", each.value).member("count", each.count).close('}');
        }
        json.close(']').member("counts_exact", summary.counts_exact);
        if (summary.completeness != statistics::Completeness::complete)
            json.member("of_all_calls", false);
        json.close('}');
    }
    json.close('}');
}

void write_spread(JsonOut& json, const statistics::RankSpread& spread) {
    json.key("ranks").open('{').member("of", spread.of_calls ? "calls" : "total_ns");
    json.member("min", spread.min.value)
        .member("mean", spread.mean.value)
        .member("max", spread.max.value);
    json.member("min_rank", spread.min_rank).member("max_rank", spread.max_rank);
    json.member("probed_in", spread.ranks).close('}');
}

void write_caveats(JsonOut& json, const ReportRow& row) {
    const auto [abandoned, unfinished, lost, evicted, disturbed] = row.untimed_counts;
    if (abandoned + unfinished + lost + evicted + disturbed != 0) {
        json.key("untimed").open('{');
        json.member(row.untimed_reason.empty() ? "never_returned" : "exit_not_seen", abandoned);
        json.member("still_open", unfinished).member("lost", lost);
        json.member("evicted", evicted).member("disturbed", disturbed).close('}');
    }
    if (!row.untimed_reason.empty()) json.member("untimed_reason", row.untimed_reason);
    if (!row.notes.empty()) json.key("notes").array(row.notes);
    if (row.stopped_after_ns) {
        json.key("stopped").open('{').member("after_ns", row.stopped_after_ns);
        json.member("reason", row.stopped_reason).close('}');
    }
}

// Flat, since a deep recursion would nest deeper than readers of JSON allow.
void write_tree(JsonOut& json, const Report& report) {
    json.key("tree").open('[');
    for (const statistics::TreeNode& node : report.tree) {
        json.line().open('{').member("name", node.name).member("depth", node.depth);
        write_counts(json, node.summary);
        write_chosen_times(json, node.summary, {statistics::Time::total, statistics::Time::self});
        if (report.query.off_cpu) write_off_cpu(json, node.summary);
        json.close('}');
    }
    json.close(']');
}

void write_children(JsonOut& json, const statistics::SlowCall& call) {
    json.key("children").open('[');
    for (const statistics::SlowCallChild& child : call.children) {
        json.open('{').member("name", child.name).member("calls", child.calls);
        json.member("total_ns", value_of(child.total)).close('}');
    }
    json.close(']');
}

void write_slowest(JsonOut& json, const Report& report, bool wall_clock) {
    json.key("slowest").open('[');
    for (const statistics::SlowCall& call : report.slowest) {
        json.line().open('{').member("probe", call.name).member("pid", call.thread.pid);
        json.member("tid", call.thread.tid).member("comm", call.thread.comm);
        if (call.thread.rank) json.member("rank", call.thread.rank);
        json.member("time_ns", call.time_ns).member("since_start_ns", call.since_start_ns);
        if (wall_clock) write_wall_clock(json, "wall", call.wall_ns, true);
        json.member("duration_ns", call.duration.value);
        json.member("raw_duration_ns", call.raw_duration_ns);
        if (call.time_split) write_time_split(json, *call.time_split);
        if (report.selection.with_children) write_children(json, call);
        if (call.stack) write_stack(json, *call.stack);
        json.member("args", std::span(call.values)).close('}');
    }
    json.close(']');
}

void write_spans(JsonOut& json, const Report& report) {
    json.key("spans").open('[');
    for (const auto& [name, definition, counts] : report.spans) {
        json.line().open('{').member("name", name).member("definition", definition);
        json.member("begun_twice", counts.begun_twice).member("stray_ends", counts.stray_ends);
        json.member("unreadable_keys", counts.unreadable_keys).member("evicted", counts.evicted);
        json.member("interrupted", counts.interrupted);
        json.member("changed_thread", counts.changed_thread).close('}');
    }
    json.close(']');
}

void write_parts(JsonOut& json, const Report& report) {
    json.key("parts").open('[');
    for (const model::Origin& origin : report.origins) {
        json.line().open('{').member("host", origin.host).member("kernel", origin.kernel);
        json.member("job", origin.job).member("rank", origin.rank).member("set", origin.set_name);
        json.key("command").array(origin.command);
        json.member("start_ns", origin.start_ns).member("start_wall_ns", origin.start_wall_ns);
        json.close('}');
    }
    json.close(']');
}

}  // namespace

void write_row(JsonOut& json, const ReportRow& row, const Report& report, bool histogram) {
    json.open('{').member("name", row.name).member("binary", row.binary);
    if (!report.query.by.empty()) write_keys(json, row, report.query.by);
    write_counts(json, row.summary);
    write_times(json, row.summary);
    json.member("kind", kind_name(row.kind));
    if (!row.from.empty()) json.member("from", row.from).member("to", row.to);
    if (!row.location.empty()) json.member("location", row.location);
    if (report.calibrated) {
        write_times(json.key("raw").open('{'), row.raw);
        write_times(json.close('}').key("corrected").open('{'), row.corrected);
        json.close('}').member("below_resolution", row.corrected.below_resolution());
        json.member("resolution_ns", row.corrected.resolution_ns());
        if (report.query.by.empty()) json.member("overhead_ns", row.overhead_ns);
    }
    if (report.query.off_cpu) write_off_cpu(json, row.summary);
    if (row.spread) write_spread(json, *row.spread);
    if (!row.sums.empty()) write_sums(json, row, report.query);
    if (!row.values.empty()) write_values(json, row.values);
    write_stack_tables(json, row);
    write_caveats(json, row);
    if (histogram) {
        json.key("histogram").open('[');
        for (const auto& bucket : row.histogram.octaves()) {
            json.open('{').member("low_ns", bucket.low_ns).member("high_ns", bucket.high_ns);
            json.member("count", bucket.count).close('}');
        }
        json.close(']');
    }
    json.close('}');
}

void write_chosen_times(JsonOut& json, const statistics::CallSummary& summary,
                        std::initializer_list<statistics::Time> times) {
    for (const statistics::Time time : times) {
        json.member(fmt::format("{}_ns", name_of(time)), value_of(summary.time(time)));
    }
}

void write_time_split(JsonOut& json, const pairing::TimeSplit& split) {
    json.member("running_ns", split.running_ns).member("blocked_ns", split.blocked_ns);
    json.member("waiting_ns", split.waiting_ns);
}

std::string_view kind_name(model::Row::Kind kind) {
    constexpr std::array names = {"function", "return", "line", "instruction",
                                  "usdt",     "span",   "call"};
    return names.at(static_cast<std::size_t>(kind));
}

void write_skipped(JsonOut& json, std::span<const model::Skipped> skipped) {
    json.key("skipped").open('[');
    for (const auto& [name, reason] : skipped) {
        json.line().open('{').member("name", name).member("reason", reason).close('}');
    }
    json.close(']');
}

void print_report_json(std::FILE* stream, const Report& report, const ReportStyle& style) {
    BufferedStream out(stream);
    JsonOut json(out.text());
    json.open('{').member("schema", schema).member("lost_events", report.lost_events);
    json.member("unread_events", report.unread_events);
    json.member("incomplete", report.incomplete).member("elapsed_ns", report.elapsed_ns);
    json.member("times", report.is_corrected() ? "corrected" : "raw");
    json.member("overhead_ns",
                report.calibrated ? std::optional(report.overhead_ns) : std::nullopt);
    json.key("probes").open('[');
    for (const ReportRow* row : ordered_rows(report, style)) {
        write_row(json.line(), *row, report, style.histograms);
        out.wrote();
    }
    write_skipped(json.close(']'), report.skipped);
    if (!report.spans.empty()) write_spans(json, report);
    if (report.query.tree) write_tree(json, report);
    if (report.query.slowest != 0) write_slowest(json, report, style.wall_clock);
    if (report.query.intervals) write_intervals(json, report, style);
    std::vector<std::string> warnings = report.warnings;
    if (const std::optional<Diagnostic> folded = folding_warning(report)) {
        json.member("answered_from_ns", report.answered_from_ns);
        warnings.push_back(folded->message);
    }
    if (report.buffer_lasts_ns != 0)
        json.member("read_every_ns", statistics::reading_pause_ns(report.buffer_lasts_ns));
    json.key("warnings").array(warnings);
    write_parts(json, report);
    json.close('}');
    out.text() += '\n';
    out.flush();
}

}  // namespace upc::output
