#include "uprobe-count/output/annotation.hpp"

#include <algorithm>

#include "report_parts.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/output/json.hpp"
#include "uprobe-count/output/table.hpp"

namespace upc::output {
namespace {

using statistics::ReportRow;
using statistics::Time;

void add_to(std::optional<statistics::Statistic>& sum,
            const std::optional<statistics::Statistic>& more) {
    if (!more) return;
    const statistics::Statistic before = sum.value_or(statistics::Statistic());
    const bool is_unresolved = (!sum || before.below_ns != 0) && more->below_ns != 0;
    sum = {before.value + more->value, std::max(before.completeness, more->completeness),
           is_unresolved ? before.below_ns + more->below_ns : 0};
}

// The sums of the rows. Empty cells where there are none.
std::vector<std::string> figures_of(std::span<const ReportRow* const> rows,
                                    const statistics::Query& query) {
    std::vector<Time> times = {Time::total, Time::self};
    if (query.off_cpu) times.insert(times.end(), {Time::running, Time::blocked, Time::waiting});
    if (rows.empty()) return std::vector<std::string>(1 + times.size());
    std::optional<statistics::Statistic> calls;
    for (const ReportRow* row : rows) add_to(calls, row->summary.calls());
    std::vector<std::string> cells = {count_cell(calls.value_or(statistics::Statistic()))};
    for (const Time time : times) {
        std::optional<statistics::Statistic> sum;
        for (const ReportRow* row : rows) add_to(sum, row->summary.time(time));
        cells.push_back(time_cell(sum));
    }
    return cells;
}

// Whether the line's text says whose calls its figures are.
bool speaks_for_itself(const AnnotatedLine& line) {
    if (line.rows.size() != 1 || line.text.empty()) return false;
    const std::string& callee = line.rows.front()->to;
    return line.text.find(callee.substr(callee.find_last_of(":.") + 1)) != std::string::npos;
}

std::string listing_text(const AnnotatedFunction& function, const statistics::Query& query,
                         const ReportStyle& style) {
    Table table{{{"CALLS"}, {"TOTAL"}, {"SELF"}}};
    if (query.off_cpu)
        table.columns.insert(table.columns.end(), {{"RUNNING"}, {"BLOCKED"}, {"WAITING"}});
    table.columns.insert(table.columns.end(), {{"LINE"}, {"SOURCE", true}});
    const auto add = [&](std::span<const ReportRow* const> rows, std::string number,
                         const std::string& text) {
        std::vector<std::string>& cells = table.rows.emplace_back(figures_of(rows, query));
        cells.insert(cells.end(), {std::move(number), printable(text)});
    };
    for (const AnnotatedLine& line : function.lines) {
        // Only calls add up: a function's row holds those on its first line.
        const bool adds_up =
            line.rows.size() == 1 ||
            std::ranges::none_of(line.rows, [](const ReportRow* row) { return row->to.empty(); });
        add(std::span(line.rows).first(adds_up ? line.rows.size() : 0), std::to_string(line.line),
            line.text);
        if (speaks_for_itself(line)) continue;
        const std::string indent(std::min(line.text.find_first_not_of(' '), line.text.size()) + 2,
                                 ' ');
        for (const ReportRow* row : line.rows) {
            add(std::span(&row, 1), "", indent + (row->to.empty() ? row->name : "-> " + row->to));
        }
    }
    return printable(fmt::format("{}  ({})", function.name, function.file)) + "\n" +
           table.render(std::nullopt, style.colour);
}

void write_listing(JsonOut& json, const AnnotatedFunction& function,
                   const statistics::Report& report) {
    json.line().open('{').member("name", function.name).member("file", function.file);
    json.key("lines").open('[');
    for (const AnnotatedLine& line : function.lines) {
        json.line().open('{').member("line", line.line).member("text", line.text);
        json.key("probes").open('[');
        for (const ReportRow* row : line.rows) write_row(json, *row, report, false);
        json.close(']').close('}');
    }
    json.close(']').close('}');
}

}  // namespace

std::string annotation(std::span<const AnnotatedFunction> functions,
                       const statistics::Report& report, const ReportStyle& style) {
    std::string text;
    if (style.format == Format::json) {
        JsonOut json(text);
        json.open('{').member("schema", 1).member("lost_events", report.lost_events);
        json.member("incomplete", report.incomplete).key("listings").open('[');
        for (const AnnotatedFunction& function : functions) write_listing(json, function, report);
        json.close(']').key("warnings").array(report.warnings).close('}');
        return text + "\n";
    }
    std::vector<const ReportRow*> shown;
    for (const AnnotatedFunction& function : functions) {
        text += listing_text(function, report.query, style) + "\n";
        for (const AnnotatedLine& line : function.lines) {
            shown.insert(shown.end(), line.rows.begin(), line.rows.end());
        }
    }
    return text + wrapped(report_notes(report, style, shown), style.columns);
}

}  // namespace upc::output
