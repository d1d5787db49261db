#include <algorithm>
#include <array>

#include "columns.hpp"
#include "report_parts.hpp"
#include "uprobe-count/output/buffered_stream.hpp"
#include "uprobe-count/output/json.hpp"
#include "uprobe-count/output/stacks.hpp"

namespace upc::output {
namespace {

using statistics::Report;
using statistics::ReportRow;

constexpr int schema = 1;
constexpr auto time_names = std::to_array<std::string_view>(
    {"total", "self", "mean", "min", "max", "p50", "p90", "p99", "stddev"});

void write_time(JsonOut& json, const ReportRow& row, std::string_view name, bool raw) {
    json.member(std::string(name) + "_ns", find_column(name)->figure(row, raw));
}

void write_times(JsonOut& json, const ReportRow& row, bool raw) {
    for (const std::string_view name : time_names) write_time(json, row, name, raw);
}

// A key is a member of the row, unless the row has its own use for that name; `by` has them all.
void write_keys(JsonOut& json, const ReportRow& row, const std::vector<std::string>& names) {
    static constexpr auto taken = std::to_array<std::string_view>(
        {"name",        "binary",     "kind",      "location",         "calls",
         "calls_exact", "timed",      "untimed",   "untimed_reason",   "notes",
         "stopped",     "raw",        "corrected", "below_resolution", "ranks",
         "values",      "histogram",  "by",        "other_keys",       "callers",
         "stacks",      "times_exact"});
    static constexpr auto attributes =
        std::to_array<std::string_view>({"pid", "tid", "comm", "cpu", "rank"});
    const auto write = [&](std::size_t index) {
        const bool unknown =
            row.other_keys || (row.keys[index].kind == model::Value::Kind::unavailable &&
                               std::ranges::find(attributes, names[index]) != attributes.end());
        json.key(names[index]);
        unknown ? json.null() : json.value(row.keys[index]);
    };
    for (std::size_t index = 0; index < names.size(); ++index) {
        const std::string& name = names[index];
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
        json.member("min", summary.min).member("max", summary.max).key("commonest").open('[');
        for (const statistics::ValueCount& each : summary.commonest) {
            json.open('{').member("value", each.value).member("count", each.count).close('}');
        }
        json.close(']').member("counts_exact", summary.counts_exact).close('}');
    }
    json.close('}');
}

void write_spread(JsonOut& json, const statistics::RankSpread& spread) {
    json.key("ranks").open('{').member("of", spread.of_calls ? "calls" : "total_ns");
    json.member("min", spread.min).member("mean", spread.mean).member("max", spread.max);
    json.member("min_rank", spread.min_rank).member("max_rank", spread.max_rank);
    json.member("probed_in", spread.ranks).close('}');
}

void write_caveats(JsonOut& json, const ReportRow& row) {
    if (row.abandoned + row.unfinished + row.lost + row.evicted != 0) {
        json.key("untimed").open('{');
        json.member(row.untimed_reason.empty() ? "never_returned" : "exit_not_seen", row.abandoned);
        json.member("still_open", row.unfinished).member("lost", row.lost);
        json.member("evicted", row.evicted).close('}');
    }
    if (!row.untimed_reason.empty()) json.member("untimed_reason", row.untimed_reason);
    if (!row.notes.empty()) json.key("notes").array(row.notes);
    if (row.stopped_after_ns) {
        json.key("stopped").open('{').member("after_ns", row.stopped_after_ns);
        json.member("reason", row.stopped_reason).close('}');
    }
}

void write_row(JsonOut& json, const ReportRow& row, const Report& report, bool histogram) {
    const bool raw = report.selection.raw;
    json.open('{').member("name", row.name).member("binary", row.binary);
    if (!report.query.by.empty()) write_keys(json, row, report.query.by);
    json.member("calls", row.calls).member("calls_exact", row.calls_exact);
    json.member("timed", row.timed).member("times_exact", row.times_exact);
    write_times(json, row, raw);
    json.member("kind", kind_name(row.kind));
    if (!row.location.empty()) json.member("location", row.location);
    if (report.calibrated) {
        write_times(json.key("raw").open('{'), row, true);
        write_times(json.close('}').key("corrected").open('{'), row, false);
        json.close('}').member("below_resolution", row.below_resolution);
        json.member("resolution_ns", row.resolution_ns);
        if (report.query.by.empty()) json.member("overhead_ns", row.overhead_ns);
    }
    if (report.query.off_cpu) {
        for (const char* name : {"running", "blocked", "waiting"}) write_time(json, row, name, raw);
    }
    if (row.spread) write_spread(json, *row.spread);
    if (!row.values.empty()) write_values(json, row.values);
    write_stack_figures(json, row, raw);
    write_caveats(json, row);
    if (histogram) {
        json.key("histogram").open('[');
        const statistics::Times* const times = row.times(raw);
        for (const auto& bucket : (times ? times->histogram : statistics::Histogram()).octaves()) {
            json.open('{').member("low_ns", bucket.low_ns).member("high_ns", bucket.high_ns);
            json.member("count", bucket.count).close('}');
        }
        json.close(']');
    }
    json.close('}');
}

// Flat, since a deep recursion would nest deeper than readers of JSON allow.
void write_tree(JsonOut& json, const Report& report) {
    const bool raw = report.selection.raw;
    json.key("tree").open('[');
    for (const statistics::TreeNode& node : report.tree) {
        const auto time = [&](pairing::Elapsed elapsed) {
            return node.timed == 0 ? Column::Figure() : elapsed.shown_ns(raw);
        };
        json.line().open('{').member("name", node.name).member("depth", node.depth);
        json.member("calls", node.calls).member("calls_exact", node.calls_exact);
        json.member("timed", node.timed).member("times_exact", node.times_exact);
        json.member("total_ns", time(node.total)).member("self_ns", time(node.self));
        if (report.query.off_cpu) {
            const pairing::OffCpu off_cpu = node.off_cpu.value_or(pairing::OffCpu());
            const auto known = [&](std::uint64_t ns) {
                return node.off_cpu ? ns : Column::Figure();
            };
            json.member("running_ns", known(running_ns(node.total.shown_ns(raw), off_cpu)));
            json.member("blocked_ns", known(off_cpu.blocked_ns));
            json.member("waiting_ns", known(off_cpu.waiting_ns));
        }
        json.close('}');
    }
    json.close(']');
}

void write_slowest(JsonOut& json, const Report& report) {
    json.key("slowest").open('[');
    for (const statistics::SlowCall& call : report.slowest) {
        json.line().open('{').member("probe", call.name).member("pid", call.thread.pid);
        json.member("tid", call.thread.tid).member("comm", call.thread.comm);
        if (call.thread.rank) json.member("rank", call.thread.rank);
        json.member("time_ns", call.time_ns).member("since_start_ns", call.since_start_ns);
        json.member("duration_ns", call.duration.shown_ns(report.selection.raw));
        json.member("raw_duration_ns", call.duration.shown_ns(true));
        if (call.stack) write_stack(json, *call.stack);
        json.member("args", std::span(call.values)).close('}');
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

std::string_view kind_name(model::Row::Kind kind) {
    constexpr std::array names = {"function", "return", "line", "instruction", "usdt"};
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
    json.member("times", report.calibrated && !report.selection.raw ? "corrected" : "raw");
    json.member("overhead_ns", report.calibrated ? report.overhead_ns : Column::Figure());
    json.key("probes").open('[');
    for (const ReportRow* row : ordered_rows(report, style)) {
        write_row(json.line(), *row, report, style.histograms);
        out.wrote();
    }
    write_skipped(json.close(']'), report.skipped);
    if (report.query.tree) write_tree(json, report);
    if (report.query.slowest != 0) write_slowest(json, report);
    json.key("warnings").array(report.warnings);
    write_parts(json, report);
    json.close('}');
    out.text() += '\n';
    out.flush();
}

}  // namespace upc::output
