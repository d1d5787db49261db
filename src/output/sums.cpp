#include "sums.hpp"

#include <fmt/format.h>

#include <cmath>

#include "uprobe-count/base/units.hpp"
#include "uprobe-count/output/value.hpp"

namespace upc::output {

std::string amount_text(double number) {
    constexpr double least_whole = 1e5;  // from here on, six digits leave no room for a fraction
    constexpr double most_exact = 1e15;
    const double size = std::abs(number);
    if (size >= least_whole && size < most_exact)
        return with_separators(fmt::format("{:.0f}", number));
    const std::string text = fmt::format("{:.6g}", number);
    return size >= 1 && size < least_whole ? with_separators(text) : text;
}

std::string amount_text(const model::Value& number) {
    return number.kind == model::Value::Kind::floating ? amount_text(number.floating)
                                                       : with_separators(text_of(number));
}

std::string sum_cell(const statistics::SumSummary& sum) {
    if (!sum.sum) return "-";
    const std::string text = amount_text(*sum.sum);
    switch (sum.completeness) {
    case statistics::Completeness::lower_bound: return ">=" + text;
    case statistics::Completeness::partial: return "(" + text + ")";
    default: return text;
    }
}

std::string missing_values_phrase(const std::string& expression) {
    return fmt::format("had no value to add to {}", statistics::sum_label(expression));
}

void write_sums(JsonOut& json, const statistics::ReportRow& row, const statistics::Query& query) {
    using statistics::SumSummary;
    const auto write = [&](std::string_view key, const auto& member_of) {
        json.key(key).open('{');
        for (std::size_t index = 0; index < query.sums.size(); ++index)
            json.member(query.sums[index], member_of(row.sums[index]));
        json.close('}');
    };
    write("sums", [](const SumSummary& sum) { return sum.sum; });
    write("sums_unavailable", [](const SumSummary& sum) { return sum.unavailable; });
    write("sums_exact", [](const SumSummary& sum) {
        return sum.completeness == statistics::Completeness::complete;
    });
}

}  // namespace upc::output
