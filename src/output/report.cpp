#include "uprobe-count/output/report.hpp"

#include <algorithm>
#include <functional>

#include "columns.hpp"
#include "report_parts.hpp"
#include "uprobe-count/output/metrics.hpp"

namespace upc::output {
namespace {

using statistics::ReportRow;

// Negative if the first row comes first.
using Order = std::function<int(const ReportRow&, const ReportRow&)>;

// Numbers descending, names ascending.
Order by_column(const Column& column) {
    return [&column](const ReportRow& left, const ReportRow& right) {
        if (column.text != nullptr) return (left.*column.text).compare(right.*column.text);
        const std::optional<std::uint64_t> first = value_of(column.statistic(left));
        const std::optional<std::uint64_t> second = value_of(column.statistic(right));
        return first == second ? 0 : first > second ? -1 : 1;
    };
}

// Ascending, with <other> last.
Order by_key(std::size_t index) {
    return [index](const ReportRow& left, const ReportRow& right) {
        if (left.other_keys || right.other_keys) return left.other_keys - right.other_keys;
        return statistics::comes_before(right.keys[index], left.keys[index]) -
               statistics::comes_before(left.keys[index], right.keys[index]);
    };
}

// Descending, with the rows that lack it last.
Order by_sum(std::size_t index) {
    return [index](const ReportRow& left, const ReportRow& right) {
        const std::optional<model::Value>& first = left.sums[index].sum;
        const std::optional<model::Value>& second = right.sums[index].sum;
        if (!first || !second) return second.has_value() - first.has_value();
        return statistics::comes_before(*first, *second) -
               statistics::comes_before(*second, *first);
    };
}

std::vector<Order> orders_of(const statistics::Query& query, std::vector<std::string> names) {
    if (names.empty()) {
        names = {"total", "calls"};
        if (!query.sums.empty())
            names.insert(names.begin() + 1, statistics::sum_label(query.sums[0]));
    }
    std::vector<Order> orders;
    for (const std::string& name : names) {
        if (const Column* column = find_column(name)) {
            orders.push_back(by_column(*column));
        } else if (const auto key = std::ranges::find(query.by, name); key != query.by.end()) {
            orders.push_back(by_key(key - query.by.begin()));
        } else if (const auto sum = std::ranges::find(query.sums, name, statistics::sum_label);
                   sum != query.sums.end()) {
            orders.push_back(by_sum(sum - query.sums.begin()));
        }
    }
    return orders;
}

}  // namespace

std::vector<const ReportRow*> ordered_rows(const statistics::Report& report,
                                           const ReportStyle& style) {
    return ordered_rows(report.rows, report.query, style);
}

std::vector<const ReportRow*> ordered_rows(std::span<const ReportRow> all,
                                           const statistics::Query& query,
                                           const ReportStyle& style) {
    const std::vector<Order> orders = orders_of(query, style.sort);
    std::vector<const ReportRow*> rows;
    rows.reserve(all.size());
    for (const ReportRow& row : all) rows.push_back(&row);
    std::ranges::stable_sort(rows, [&](const ReportRow* left, const ReportRow* right) {
        for (const Order& order : orders) {
            if (const int sign = order(*left, *right); sign != 0) return sign < 0;
        }
        return false;
    });
    if (style.top && *style.top < rows.size()) rows.resize(*style.top);
    return rows;
}

void print_report(std::FILE* stream, const statistics::Report& report, const ReportStyle& style) {
    if (style.format == Format::json) {
        print_report_json(stream, report, style);
    } else {
        // In one write, so that the tables of processes that share a terminal do not interleave.
        const std::string text = style.format == Format::prometheus ? metrics_text(report)
                                 : style.format == Format::csv      ? report_csv(report, style)
                                                                    : report_text(report, style);
        std::fwrite(text.data(), 1, text.size(), stream);
    }
    std::fflush(stream);
}

}  // namespace upc::output
