#include <algorithm>

#include "columns.hpp"
#include "report_parts.hpp"
#include "stacks.hpp"
#include "sums.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/table.hpp"
#include "uprobe-count/output/value.hpp"

namespace upc::output {
namespace {

using statistics::Report;
using statistics::ReportRow;
using Rows = std::vector<const ReportRow*>;
using Unit = Column::Unit;

// A glob's many functions that never ran would bury the rest; a few named ones are an answer.
constexpr std::size_t max_idle_rows = 5;
constexpr std::size_t max_rows_with_values = 10;
constexpr std::size_t max_indented_depth = 40;
constexpr std::size_t min_title_width = 16;

std::string name_cell(const ReportRow& row) {
    if (!row.name_is_ambiguous) return printable(row.name);
    return printable(row.name + " [" + row.binary.substr(row.binary.rfind('/') + 1) + "]");
}

std::string cell(const Column& column, const ReportRow& row) {
    if (column.text != nullptr)
        return column.name == "name" ? name_cell(row) : printable(row.*column.text);
    const std::optional<statistics::Statistic> statistic = column.statistic(row);
    if (!statistic || column.is_time() || (column.unit == Unit::spread && !row.spread->of_calls))
        return time_cell(statistic);
    return column.unit == Unit::rank ? std::to_string(statistic->value) : count_cell(*statistic);
}

std::string key_cell(const ReportRow& row, std::size_t index) {
    if (row.other_keys) return "<other>";
    const model::Value& key = row.keys[index];
    return key.kind == model::Value::Kind::unavailable ? "-" : text_of(key);
}

std::string heading_of(std::string_view name) {
    std::string heading(name);
    for (char& c : heading) c = c == '_' ? ' ' : static_cast<char>(std::toupper(c));
    return heading;
}

std::vector<std::string> tree_cells(const statistics::TreeNode& node, const Report& report) {
    using statistics::Time;
    const statistics::CallSummary& summary = node.summary;
    std::vector<std::string> cells = {time_cell(summary.time(Time::total)),
                                      time_cell(summary.time(Time::self)),
                                      count_cell(summary.calls())};
    if (report.query.off_cpu) {
        for (const Time time : {Time::running, Time::blocked, Time::waiting})
            cells.push_back(time_cell(summary.time(time)));
    }
    std::string indent(2 * std::min<std::size_t>(node.depth, max_indented_depth), ' ');
    if (node.depth > max_indented_depth) indent += fmt::format("[{}] ", node.depth);
    cells.push_back(indent + printable(node.name));
    return cells;
}

std::string tree_table(const Report& report, const ReportStyle& style) {
    Table table{{{"TOTAL"}, {"SELF"}, {"CALLS"}}};
    if (report.query.off_cpu) {
        table.columns.insert(table.columns.end(), {{"RUNNING"}, {"BLOCKED"}, {"WAITING"}});
    }
    table.columns.push_back({"NAME", true});
    for (const statistics::TreeNode& node : report.tree) {
        if (table.rows.size() == style.top) break;
        table.rows.push_back(tree_cells(node, report));
    }
    return table.render(style.columns, style.colour);
}

std::string summary_text(const statistics::ValueSummary& summary) {
    if (summary.count == 0) return text_of(summary.last);
    const std::vector<statistics::ValueCount>& commonest = summary.commonest;
    std::string text = "last " + text_of(summary.last);
    if (!commonest.empty() && commonest[0].count == summary.count) {
        text = (summary.count == 1 ? "" : "always ") + text_of(summary.last);
        if (summary.sum && summary.count > 1) text += ", sum " + amount_text(*summary.sum);
    } else {
        if (summary.min) {
            text += fmt::format(", min {}, max {}", text_of(*summary.min), text_of(*summary.max));
        }
        if (summary.sum) {
            text += fmt::format(", sum {}, mean {}", amount_text(*summary.sum),
                                amount_text(summary.mean));
        }
        std::vector<std::string> common;
        for (const statistics::ValueCount& each : commonest) {
            // Where nothing repeats, a number's range says more than any few of its values.
            if (each.count < 2 && (summary.min || !summary.counts_exact)) break;
            common.push_back(
                fmt::format("{} ({}{}x)", text_of(each.value),
                            summary.counts_exact ? "" : ">=", format_count(each.count)));
        }
        if (!common.empty()) text += ", commonest " + join(common, ", ");
    }
    if (summary.unavailable != 0) text += "; unavailable " + plural(summary.unavailable, "time");
    return text;
}

std::vector<std::string> fitted_titles(std::vector<std::string> titles, const ReportStyle& style,
                                       std::size_t beside) {
    if (!style.columns) return titles;
    return shortened_apart(titles, std::max(*style.columns, beside + min_title_width) - beside);
}

std::string value_summaries(const Rows& rows, const Report& report, const ReportStyle& style) {
    const std::vector<std::string> titles = row_titles(rows, report.query, style, 0);
    std::string out;
    std::size_t count = 0;
    for (std::size_t index = 0; index < rows.size(); ++index) {
        const ReportRow* row = rows[index];
        if (row->values.empty() || (++count > max_rows_with_values && !style.all_rows)) continue;
        out += "\n" + titles[index] + "\n";
        std::size_t key_width = 0;
        for (const statistics::ValueSummary& summary : row->values) {
            key_width = std::max(key_width, width_of(printable(summary.key)));
        }
        for (const statistics::ValueSummary& summary : row->values) {
            const std::string key = printable(summary.key);
            const std::uint64_t seen = summary.count + summary.unavailable;
            const bool saw_all = summary.completeness == statistics::Completeness::complete;
            out += fmt::format(
                "  {}{}  {}{}\n", key, std::string(key_width - width_of(key), ' '),
                summary_text(summary),
                saw_all ? "" : fmt::format("; only of the {} recorded", format_count(seen)));
        }
    }
    if (count > max_rows_with_values && !style.all_rows) {
        out += fmt::format("\nThe values of {} are left out; --all shows them.\n",
                           plural(count - max_rows_with_values, "more probe"));
    }
    return out;
}

std::string histogram_text(const ReportRow& row, const std::string& title,
                           const ReportStyle& style) {
    if (!row.was_timed()) return {};
    std::string out = fmt::format("\n{}: {}\n", title, plural(row.summary.timed(), "timed call"));
    const std::uint64_t floor_ns = row.summary.resolution_ns();
    const std::vector<statistics::Histogram::Bucket> buckets = row.histogram.octaves(floor_ns);
    if (buckets.empty()) return out;
    const std::uint64_t most =
        std::ranges::max(buckets, {}, &statistics::Histogram::Bucket::count).count;
    const std::size_t count_width = format_count(most).size();
    const std::size_t used = 24 + count_width;
    const std::size_t bar_width =
        std::clamp<std::size_t>(style.columns.value_or(80), used + 5, used + 40) - used;
    for (const statistics::Histogram::Bucket& bucket : buckets) {
        const std::size_t bar = (bucket.count * bar_width + most - 1) / most;
        const std::string high = aligned_duration(bucket.high_ns);
        const std::string range =
            bucket.low_ns < floor_ns
                ? "<" + high
                : fmt::format("{:>7} to {:>7}", aligned_duration(bucket.low_ns), high);
        out += fmt::format("  {:>18}  {:>{}}{}{}\n", range, format_count(bucket.count), count_width,
                           bar == 0 ? "" : "  ", std::string(bar, '#'));
    }
    return out;
}

std::string histograms_text(const Rows& rows, const Report& report, const ReportStyle& style) {
    std::uint64_t most = 0;
    for (const ReportRow* row : rows) most = std::max(most, row->summary.timed());
    const std::vector<std::string> titles =
        row_titles(rows, report.query, style, 2 + plural(most, "timed call").size());
    std::string out;
    for (std::size_t index = 0; index < rows.size(); ++index) {
        out += histogram_text(*rows[index], titles[index], style);
    }
    return out;
}

// A line for each probe whose calls lay directly inside it.
std::string children_text(const statistics::SlowCall& call) {
    std::string text;
    for (const statistics::SlowCallChild& child : call.children) {
        text += fmt::format("{:>18}  {}, {}\n", time_cell(child.total), printable(child.name),
                            plural(child.calls, "call"));
    }
    return text;
}

std::string slowest_table(const Report& report, const ReportStyle& style) {
    Table table{
        {{"DURATION"}, {style.wall_clock ? "TIME" : "AT (s)"}, {"THREAD", true}, {"CALL", true}}};
    if (report.query.off_cpu)
        table.columns.insert(table.columns.begin() + 1, {{"RUNNING"}, {"BLOCKED"}, {"WAITING"}});
    std::vector<std::string> names;
    for (const statistics::SlowCall& call : report.slowest) {
        std::string clock;
        append_clock(clock, call.since_start_ns);
        if (style.wall_clock) clock = format_time_of_day(call.wall_ns, 6);
        std::string thread = std::to_string(call.thread.tid);
        if (!call.thread.comm.empty()) thread += " " + printable(call.thread.comm);
        if (call.thread.rank) thread += fmt::format(" (rank {})", *call.thread.rank);
        table.rows.push_back({time_cell(call.duration), std::string(trim(clock)), thread,
                              call_text("", call.values)});
        if (report.query.off_cpu) {
            std::vector<std::string>& cells = table.rows.back();
            const auto share = [&](std::uint64_t pairing::TimeSplit::*member) {
                return call.time_split ? aligned_duration(*call.time_split.*member) : "-";
            };
            cells.insert(cells.begin() + 1, {share(&pairing::TimeSplit::running_ns),
                                             share(&pairing::TimeSplit::blocked_ns),
                                             share(&pairing::TimeSplit::waiting_ns)});
        }
        names.push_back(printable(call.name));
    }
    // The arguments are what this table is for, so only names give way, and a line may still wrap.
    const std::string nameless = table.render(std::nullopt, false);
    std::size_t beside = 0;
    for (const std::string_view line : split(nameless, '\n'))
        beside = std::max(beside, width_of(line));
    names = fitted_titles(std::move(names), style, beside);
    for (std::size_t index = 0; index < names.size(); ++index) {
        table.rows[index].back().insert(0, names[index]);
    }
    std::string out = report.has_all_records()
                          ? "\nThe slowest calls:\n"
                          : "\nThe slowest of the calls whose records survived:\n";
    const std::string text = table.render(std::nullopt, style.colour);
    const std::vector<std::string_view> lines = split(text, '\n');
    out.append(lines.front()) += '\n';
    for (std::size_t index = 0; index < report.slowest.size(); ++index) {
        const statistics::SlowCall& call = report.slowest[index];
        out += with_stack(lines[index + 1], call.stack, style.columns) + children_text(call);
    }
    return out;
}

}  // namespace

Table main_table(const Report& report, const ReportStyle& style,
                 std::span<const ReportRow* const> rows) {
    const std::vector<const Column*> chosen = chosen_columns(report, style);
    const std::vector<std::string>& by = report.query.by;
    const std::vector<std::string>& sums = report.query.sums;
    // The sums and keys go before a last column of text, which is the one that may be long.
    const std::size_t keys_at = chosen.size() - (!chosen.empty() && chosen.back()->text ? 1 : 0);

    Table table;
    for (const Column* column : chosen) {
        table.columns.push_back({heading_of(column->name), column->text != nullptr,
                                 style.fields.empty() ? column->dispensable : 0});
    }
    std::vector<Table::Column> added;
    for (const std::string& sum : sums) added.push_back({printable(statistics::sum_label(sum))});
    for (const std::string& key : by) added.push_back({printable(key), true});
    table.columns.insert(table.columns.begin() + keys_at, added.begin(), added.end());
    for (const ReportRow* row : rows) {
        std::vector<std::string>& cells = table.rows.emplace_back();
        for (const Column* column : chosen) cells.push_back(cell(*column, *row));
        auto next = cells.begin() + keys_at;
        for (const statistics::SumSummary& sum : row->sums)
            next = cells.insert(next, sum_cell(sum)) + 1;
        for (std::size_t key = 0; key < by.size(); ++key)
            next = cells.insert(next, key_cell(*row, key)) + 1;
    }
    return table;
}

std::string time_cell(const std::optional<statistics::Statistic>& time) {
    return time ? std::string(time->mark()) + aligned_duration(time->shown()) : "-";
}

std::string count_cell(const statistics::Statistic& count) {
    return std::string(count.mark()) + format_count(count.shown());
}

std::string name_with_keys(const ReportRow& row, const statistics::Query& query) {
    std::string title = printable(row.name);
    for (std::size_t key = 0; key < query.by.size(); ++key) {
        title += fmt::format(", {}={}", printable(query.by[key]), key_cell(row, key));
    }
    return title;
}

std::vector<std::string> row_titles(std::span<const ReportRow* const> rows,
                                    const statistics::Query& query, const ReportStyle& style,
                                    std::size_t beside) {
    std::vector<std::string> titles;
    for (const ReportRow* row : rows) titles.push_back(name_with_keys(*row, query));
    return fitted_titles(std::move(titles), style, beside);
}

std::string report_text(const Report& report, const ReportStyle& style) {
    Rows rows = ordered_rows(report, style);
    const auto is_idle = [](const ReportRow* row) { return !row->was_called(); };
    if (!style.all_rows && std::cmp_greater(std::ranges::count_if(rows, is_idle), max_idle_rows)) {
        std::erase_if(rows, is_idle);
    }
    std::string out = intervals_text(report, style);
    if (!out.empty()) out += "\n";
    if (report.query.tree && !report.tree.empty()) {
        out += tree_table(report, style);
    } else if (!rows.empty()) {
        out += main_table(report, style, rows).render(style.columns, style.colour);
    }
    out += value_summaries(rows, report, style);
    out += stack_tables(report, style, rows);
    if (style.histograms) out += histograms_text(rows, report, style);
    if (!report.slowest.empty()) out += slowest_table(report, style);
    const std::string notes = wrapped(report_notes(report, style, rows), style.columns);
    return out + (out.empty() || notes.empty() ? "" : "\n") + notes;
}

}  // namespace upc::output
