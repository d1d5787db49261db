// Callers and stacks in traces and reports.
#pragma once

#include <span>
#include <string>

#include "uprobe-count/output/json.hpp"
#include "uprobe-count/output/report.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::output {

// Continues a call's line with its caller, or with a further line for each frame.
void append_stack(std::string& line, const model::Backtrace& stack, std::size_t indent);
// The members "caller" and, where there are frames, "stack" and "stack_stopped".
void write_stack(JsonOut& json, const model::Backtrace& stack);

// The members "callers" and "stacks", where the row has them.
void write_stack_tables(JsonOut& json, const statistics::ReportRow& row);
// For each row, a table of its callers and one of its stacks.
std::string stack_tables(const statistics::Report& report, const ReportStyle& style,
                         std::span<const statistics::ReportRow* const> rows);
// The line of a slow call, with its caller or its stack if it has one, and a newline.
std::string with_stack(std::string_view line, const std::optional<model::Backtrace>& stack,
                       std::optional<std::size_t> columns);

}  // namespace upc::output
