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

// A number cannot carry a mark, so chosen fields get those columns too where one is needed.
CsvLayout::CsvLayout(const statistics::Report& report, const ReportStyle& style, bool always_marks)
    : query_(report.query), chosen_(chosen_columns(report, style)) {
    const auto calls_exact = [](const ReportRow& row) { return row.summary.coverage().all_calls; };
    const auto times_exact = [](const ReportRow& row) { return row.summary.coverage().all_times; };
    always_marks |= style.fields.empty();
    marks_calls_ = always_marks || (std::ranges::count(chosen_, "calls", &Column::name) != 0 &&
                                    !std::ranges::all_of(report.rows, calls_exact));
    marks_times_ = always_marks || (std::ranges::any_of(chosen_, &Column::is_time) &&
                                    !std::ranges::all_of(report.rows, times_exact));
    adds_filter_ =
        style.fields.empty() &&
        std::ranges::any_of(report.rows, [](const ReportRow& row) { return !row.filter.empty(); });
}

std::vector<std::string> CsvLayout::headings() const {
    std::vector<std::string> cells;
    for (const Column* column : chosen_) {
        cells.push_back(std::string(column->name) + (column->is_time() ? "_ns" : ""));
    }
    for (const std::string& key : query_.by) cells.push_back(csv_cell(key));
    if (marks_calls_) cells.emplace_back("calls_exact");
    if (adds_filter_) cells.emplace_back("filter");
    if (marks_times_) cells.emplace_back("times_exact");
    add_sum_headings(cells, query_);
    return cells;
}

std::vector<std::string> CsvLayout::cells(const ReportRow& row) const {
    std::vector<std::string> cells;
    for (const Column* column : chosen_) {
        if (column->text != nullptr) {
            cells.push_back(csv_cell(row.*column->text));
        } else {
            const std::optional<std::uint64_t> number = value_of(column->statistic(row));
            cells.push_back(number ? std::to_string(*number) : "");
        }
    }
    for (std::size_t key = 0; key < query_.by.size(); ++key) cells.push_back(csv_key(row, key));
    if (marks_calls_) cells.emplace_back(row.summary.coverage().all_calls ? "true" : "false");
    if (adds_filter_) cells.push_back(csv_cell(row.filter));
    if (marks_times_) cells.emplace_back(row.summary.coverage().all_times ? "true" : "false");
    add_sum_cells(cells, row);
    return cells;
}

std::string report_csv(const statistics::Report& report, const ReportStyle& style) {
    if (report.query.intervals) return intervals_csv(report, style);
    const CsvLayout layout(report, style, false);
    std::string out = join(layout.headings(), ",") + "\n";
    for (const ReportRow* row : ordered_rows(report, style))
        out += join(layout.cells(*row), ",") + "\n";
    return out;
}

}  // namespace upc::output
