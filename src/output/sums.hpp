// The sums of Query::sums, for every view that has them.
#pragma once

#include <string>

#include "uprobe-count/output/json.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::output {

// "-1,234,567" or "0.25": a sum or a mean, for people.
std::string amount_text(const model::Value& number);
std::string amount_text(double number);
// With ">=" before a lower bound, parentheses round any other sum of only some calls, or "-".
std::string sum_cell(const statistics::SumSummary& sum);
// Follows "3 calls".
std::string missing_values_phrase(const std::string& expression);

// The members "sums", "sums_unavailable" and "sums_exact".
void write_sums(JsonOut& json, const statistics::ReportRow& row, const statistics::Query& query);

}  // namespace upc::output
