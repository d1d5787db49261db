#include "uprobe-count/output/report.hpp"

#include <algorithm>

#include "columns.hpp"
#include "report_parts.hpp"

namespace upc::output {
namespace {

using analysis::ReportRow;

// Negative if `left` comes first: the biggest figure, or the first name.
int compare(const Column& column, const ReportRow& left, const ReportRow& right, bool raw) {
    if (column.text != nullptr) return (left.*column.text).compare(right.*column.text);
    const Column::Figure first = column.figure(left, raw);
    const Column::Figure second = column.figure(right, raw);
    return first == second ? 0 : first > second ? -1 : 1;
}

}  // namespace

std::vector<const ReportRow*> ordered_rows(const analysis::Report& report,
                                           const ReportStyle& style) {
    std::vector<const Column*> order;
    for (const std::string& name : style.sort) {
        if (const Column* column = find_column(name)) order.push_back(column);
    }
    if (order.empty()) order = {find_column("total"), find_column("calls")};
    std::vector<const ReportRow*> rows;
    rows.reserve(report.rows.size());
    for (const ReportRow& row : report.rows) rows.push_back(&row);
    std::ranges::stable_sort(rows, [&](const ReportRow* left, const ReportRow* right) {
        for (const Column* column : order) {
            const int sign = compare(*column, *left, *right, report.query.selection.raw);
            if (sign != 0) return sign < 0;
        }
        return false;
    });
    if (style.top && *style.top < rows.size()) rows.resize(*style.top);
    return rows;
}

void print_report(std::FILE* stream, const analysis::Report& report, const ReportStyle& style) {
    if (style.format == Format::json) {
        print_report_json(stream, report, style);
    } else {
        // In one write, so that the tables of processes that share a terminal do not interleave.
        const std::string text =
            style.format == Format::csv ? report_csv(report, style) : report_text(report, style);
        std::fwrite(text.data(), 1, text.size(), stream);
    }
    std::fflush(stream);
}

}  // namespace upc::output
