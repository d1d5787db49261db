// The flags that shape a report or a trace, for every command that prints one.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "command.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/output/report.hpp"
#include "uprobe-count/output/trace.hpp"
#include "uprobe-count/statistics/aggregator.hpp"
#include "uprobe-count/statistics/query.hpp"

namespace upc::cli {

// As typed. The options below point into it.
struct ReportFlags {
    std::string format;
    std::string where;
    std::string since;
    std::string until;
    bool with_children = false;
    bool raw = false;
    bool unfinished = false;
    std::string max_open_spans;

    std::vector<std::string> by;
    std::vector<std::string> sums;
    std::string max_keys;
    std::string sort;
    std::string top;
    std::string fields;
    std::string slowest;
    bool all = false;
    bool hist = false;
    bool tree = false;
    bool no_values = false;
    bool no_callers = false;
    bool off_cpu = false;
    std::string every;
    bool wall_clock = false;
};

// --where, --since, --until, --unfinished, --with-children, --max-open-spans and --raw.
std::vector<Option> selection_options(ReportFlags& flags);
// Those, --format, --off-cpu and --wall-clock.
std::vector<Option> trace_options(ReportFlags& flags);
// Those and all the rest.
std::vector<Option> report_options(ReportFlags& flags);
Option sum_option(ReportFlags& flags);

struct ReportRequest {
    pairing::Selection selection;
    statistics::Query query;
    output::ReportStyle style;
    std::size_t max_metric_keys = statistics::default_max_metric_keys;
};

// Checks the flags. Colour and width are those that suit `stream`.
Result<pairing::Selection> selection_from(const ReportFlags& flags);
Result<ReportRequest> report_request(const ReportFlags& flags, std::FILE* stream);
output::TraceStyle trace_style(const ReportFlags& flags, std::FILE* stream);

// The metrics that go with a report: they have its keys and its sums.
statistics::Query metrics_query(const ReportRequest& request);
// Fails for a selection under which a call could stop counting.
Result<> check_for_metrics(const pairing::Selection& selection);
// For a command that cannot know where its records will end.
Result<> refuse_limits_from_end(const pairing::Selection& selection);
// The aggregator's report, with counters if its query has them.
statistics::Report figures_of(statistics::Aggregator& aggregator, const statistics::Query& query);

// Puts on stderr the warnings that the format has no place for.
void print_statistics(std::FILE* stream, const statistics::Report& report,
                      const output::ReportStyle& style);

}  // namespace upc::cli
