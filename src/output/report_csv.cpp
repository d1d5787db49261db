#include <algorithm>

#include "columns.hpp"
#include "report_parts.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/output/value.hpp"

namespace upc::output {
namespace {

using statistics::ReportRow;

std::string csv_key(const ReportRow& row, std::size_t index) {
    if (row.other_keys) return "<other>";
    return csv_cell(row.keys[index]);
}

void add_sum_headings(std::vector<std::string>& cells, const statistics::Query& query) {
    for (const std::string& sum : query.sums) {
        cells.push_back(csv_cell(statistics::sum_label(sum)));
        cells.push_back(csv_cell("unavailable(" + sum + ")"));
    }
    if (!query.sums.empty()) cells.emplace_back("sums_exact");
}

void add_sum_cells(std::vector<std::string>& cells, const ReportRow& row) {
    bool are_exact = true;
    for (const statistics::SumSummary& sum : row.sums) {
        cells.push_back(sum.sum ? csv_cell(*sum.sum) : "");
        cells.push_back(std::to_string(sum.unavailable));
        are_exact &= sum.completeness == statistics::Completeness::complete;
    }
    if (!row.sums.empty()) cells.emplace_back(are_exact ? "true" : "false");
}

}  // namespace

std::string report_csv(const statistics::Report& report, const ReportStyle& style) {
    const std::vector<const Column*> chosen = chosen_columns(report, style);
    std::vector<std::string> cells;
    for (const Column* column : chosen) {
        cells.push_back(std::string(column->name) + (column->is_time() ? "_ns" : ""));
    }
    for (const std::string& key : report.query.by) cells.push_back(csv_cell(key));
    const auto calls_exact = [](const ReportRow& row) { return row.summary.coverage().all_calls; };
    const auto times_exact = [](const ReportRow& row) { return row.summary.coverage().all_times; };
    // A number cannot carry a mark, so chosen fields get these columns too where one is needed.
    const bool marks_calls =
        style.fields.empty() || (std::ranges::count(chosen, "calls", &Column::name) != 0 &&
                                 !std::ranges::all_of(report.rows, calls_exact));
    const bool marks_times =
        style.fields.empty() || (std::ranges::any_of(chosen, &Column::is_time) &&
                                 !std::ranges::all_of(report.rows, times_exact));
    if (marks_calls) cells.emplace_back("calls_exact");
    const bool adds_filter =
        style.fields.empty() &&
        std::ranges::any_of(report.rows, [](const ReportRow& row) { return !row.filter.empty(); });
    if (adds_filter) cells.emplace_back("filter");
    if (marks_times) cells.emplace_back("times_exact");
    add_sum_headings(cells, report.query);
    std::string out = join(cells, ",") + "\n";
    for (const ReportRow* row : ordered_rows(report, style)) {
        cells.clear();
        for (const Column* column : chosen) {
            if (column->text != nullptr) {
                cells.push_back(csv_cell(row->*column->text));
            } else {
                const std::optional<std::uint64_t> number = value_of(column->statistic(*row));
                cells.push_back(number ? std::to_string(*number) : "");
            }
        }
        for (std::size_t key = 0; key < report.query.by.size(); ++key) {
            cells.push_back(csv_key(*row, key));
        }
        if (marks_calls) cells.emplace_back(calls_exact(*row) ? "true" : "false");
        if (adds_filter) cells.push_back(csv_cell(row->filter));
        if (marks_times) cells.emplace_back(times_exact(*row) ? "true" : "false");
        add_sum_cells(cells, *row);
        out += join(cells, ",") + "\n";
    }
    return out;
}

}  // namespace upc::output
