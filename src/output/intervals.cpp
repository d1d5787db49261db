#include "uprobe-count/output/intervals.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "columns.hpp"
#include "report_parts.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/json.hpp"

namespace upc::output {
namespace {

using statistics::Report;
using statistics::ReportRow;
using statistics::TimeInterval;
using IntervalRows = std::span<const ReportRow* const>;

// Wide enough for ">=1.00 ms", so that the columns of a table that grows stay where they are.
constexpr std::size_t steady_width = 9;

ReportRow row_in(const ReportRow& whole, const statistics::RowInterval& own, bool raw) {
    const std::uint64_t calls = own.raw.calls().value;
    return {.name = whole.name,
            .binary = whole.binary,
            .name_is_ambiguous = whole.name_is_ambiguous,
            .location = whole.location,
            .kind = whole.kind,
            .from = whole.from,
            .to = whole.to,
            .keys = whole.keys,
            .other_keys = whole.other_keys,
            .summary = raw ? own.raw : own.corrected,
            .raw = own.raw,
            .corrected = own.corrected,
            .histogram = own.histogram,
            .untimed_counts = own.untimed_counts,
            .overhead_ns =
                whole.overhead_ns / std::max<std::uint64_t>(whole.raw.calls().value, 1) * calls,
            .sums = own.sums,
            .filter = whole.filter,
            .untimed_reason = whole.untimed_reason};
}

// Each with its rows that have calls, in the style's order.
void for_each_interval(const Report& report, const ReportStyle& style,
                       const std::function<void(const TimeInterval&, IntervalRows)>& visit) {
    std::vector<std::vector<std::pair<const ReportRow*, const statistics::RowInterval*>>> cells(
        report.intervals.size());
    for (const ReportRow& row : report.rows) {
        for (const auto& own : row.intervals) cells[own.interval].emplace_back(&row, &own);
    }
    for (std::size_t index = 0; index < cells.size(); ++index) {
        std::vector<ReportRow> rows;
        for (const auto& [row, own] : cells[index])
            rows.push_back(row_in(*row, *own, report.selection.raw));
        visit(report.intervals[index], ordered_rows(rows, report.query, style));
    }
}

// As many as the intervals need. A time of day has at least milliseconds, to match with logs.
unsigned decimals_for(const Report& report, const ReportStyle& style) {
    unsigned decimals = 9;
    std::uint64_t round_ns = report.query.intervals->every_ns;
    if (!report.selection.since_end)
        round_ns = std::gcd(round_ns, report.selection.since_ns.value_or(0));
    for (; decimals > 0 && round_ns % 10 == 0; round_ns /= 10) --decimals;
    return style.wall_clock || report.selection.since_end ? std::max(decimals, 3U) : decimals;
}

std::string start_text(const TimeInterval& interval, const Report& report,
                       const ReportStyle& style) {
    constexpr std::uint64_t second_ns = 1'000'000'000;
    const unsigned decimals = decimals_for(report, style);
    if (style.wall_clock)
        return format_time_of_day(report.start_wall_ns + interval.start_ns, decimals);
    const std::string fraction = fmt::format(".{:09}", interval.start_ns % second_ns);
    return std::to_string(interval.start_ns / second_ns) +
           fraction.substr(0, decimals == 0 ? 0 : 1 + decimals);
}

std::string remark_on(const TimeInterval& interval, bool has_calls) {
    std::vector<std::string> remarks;
    if (interval.is_late) remarks.emplace_back("ended late");
    if (!interval.has_all_records) {
        remarks.push_back(interval.lost_events == 0
                              ? "records lost"
                              : plural(interval.lost_events, "event") + " lost");
    } else if (!has_calls) {
        remarks.emplace_back("no calls");
    }
    return remarks.empty() ? "" : "(" + join(remarks, "; ") + ")";
}

void write_interval(JsonOut& json, const TimeInterval& interval, IntervalRows rows,
                    const Report& report, const ReportStyle& style) {
    json.open('{').member("start_ns", interval.start_ns).member("end_ns", interval.end_ns);
    write_wall_clock(json, "start_wall", report.start_wall_ns + interval.start_ns,
                     style.wall_clock);
    json.member("lost_events", interval.lost_events)
        .member("incomplete", !interval.has_all_records);
    if (interval.is_late) json.member("late", true);
    json.key("probes").open('[');
    for (const ReportRow* row : rows) write_row(json, *row, report, style.histograms);
    json.close(']').close('}');
}

}  // namespace

std::string intervals_text(const Report& report, ReportStyle style) {
    if (report.intervals.empty()) return {};
    const bool is_live = report.query.intervals->as_they_come;
    const bool has_times = std::ranges::any_of(report.rows, &ReportRow::has_times);
    const bool has_own_fields = !style.fields.empty();
    if (!has_own_fields) {
        style.fields = {"calls"};
        if (has_times) style.fields.insert(style.fields.end(), {"total", "mean", "p99", "max"});
        if (has_times && report.query.off_cpu)
            style.fields.insert(style.fields.end(), {"running", "blocked", "waiting"});
        style.fields.emplace_back("name");
    }
    Table table = main_table(report, style, {});
    for (std::size_t index = 0; index < table.columns.size(); ++index) {
        Table::Column& column = table.columns[index];
        if (is_live && !column.left) column.min_width = steady_width;
        if (!has_own_fields && (column.heading == "TOTAL" || column.heading == "MEAN"))
            column.dispensable = column.heading == "TOTAL" ? 2 : 1;
    }
    table.columns.insert(table.columns.begin(), {style.wall_clock ? "TIME" : "AT (s)"});
    std::vector<std::string> remarks;
    bool was_quiet = false;
    for_each_interval(report, style, [&](const TimeInterval& interval, IntervalRows rows) {
        // One line stands for a whole stretch without calls.
        const bool is_quiet = rows.empty() && interval.has_all_records;
        if (std::exchange(was_quiet, is_quiet) && is_quiet) return;
        std::vector<std::vector<std::string>> lines = main_table(report, style, rows).rows;
        if (lines.empty()) lines.emplace_back();
        for (std::vector<std::string>& cells : lines) {
            remarks.push_back(&cells == lines.data() ? remark_on(interval, !rows.empty()) : "");
            cells.insert(cells.begin(), start_text(interval, report, style));
            table.rows.push_back(std::move(cells));
        }
    });
    const std::string rendered = table.render(style.columns, style.colour);
    const std::vector<std::string_view> lines = split(rendered, '\n');
    std::string out = std::string(lines.front()) + "\n";
    for (std::size_t index = 0; index < remarks.size(); ++index) {
        out.append(lines[index + 1]).append(remarks[index].empty() ? "" : "  ");
        out.append(remarks[index]) += '\n';
    }
    return out;
}

// A number cannot carry a mark, so the columns that say what is exact are always there.
std::string intervals_csv(const Report& report, const ReportStyle& style) {
    const CsvLayout layout(report, style, true);
    const std::vector<std::string> headings = layout.headings();
    std::string out = fmt::format("start_ns,end_ns,{}{},incomplete\n",
                                  style.wall_clock ? "start_wall_time," : "", join(headings, ","));
    for_each_interval(report, style, [&](const TimeInterval& interval, IntervalRows rows) {
        const auto add = [&](const std::vector<std::string>& cells) {
            out += fmt::format("{},{},", interval.start_ns, interval.end_ns);
            if (style.wall_clock) out += start_text(interval, report, style) + ",";
            out += fmt::format("{},{}\n", join(cells, ","), !interval.has_all_records);
        };
        for (const ReportRow* row : rows) add(layout.cells(*row));
        if (rows.empty() && !interval.has_all_records)
            add(std::vector<std::string>(headings.size()));
    });
    return out;
}

void write_intervals(JsonOut& json, const Report& report, const ReportStyle& style) {
    json.key("intervals").open('[');
    for_each_interval(report, style, [&](const TimeInterval& interval, IntervalRows rows) {
        write_interval(json.line(), interval, rows, report, style);
    });
    json.close(']');
}

void write_wall_clock(JsonOut& json, std::string_view key, std::uint64_t wall_ns, bool as_text) {
    json.member(fmt::format("{}_ns", key), wall_ns);
    if (as_text) json.member(fmt::format("{}_time", key), format_time_of_day(wall_ns, 6));
}

std::string IntervalPrinter::lines(const Report& report) {
    std::string out;
    if (style_.format == Format::json) {
        for_each_interval(report, style_, [&](const TimeInterval& interval, IntervalRows rows) {
            JsonOut json(out);
            write_interval(json, interval, rows, report, style_);
            out += '\n';
        });
        return out;
    }
    out = style_.format == Format::csv ? intervals_csv(report, style_)
                                       : intervals_text(report, style_);
    const std::string headings = out.substr(0, out.find('\n') + 1);
    return std::exchange(headings_, headings) == headings ? out.substr(headings.size()) : out;
}

}  // namespace upc::output
