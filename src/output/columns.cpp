#include "columns.hpp"

#include <algorithm>
#include <array>

#include "uprobe-count/base/text.hpp"

namespace upc::output {
namespace {

using statistics::RankSpread;
using statistics::ReportRow;
using statistics::Statistic;
using statistics::Time;
using Unit = Column::Unit;

template <Time Which>
std::optional<Statistic> time(const ReportRow& row) {
    return row.summary.time(Which);
}

template <Statistic RankSpread::*Member>
std::optional<Statistic> spread(const ReportRow& row) {
    return row.spread ? std::optional(*row.spread.*Member) : std::nullopt;
}

std::optional<Statistic> calls(const ReportRow& row) {
    return row.summary.calls();
}

std::optional<Statistic> timed(const ReportRow& row) {
    return Statistic{row.summary.timed()};
}

std::optional<Statistic> overhead(const ReportRow& row) {
    return Statistic{row.overhead_ns};
}

std::optional<Statistic> slowest_rank(const ReportRow& row) {
    if (!row.spread) return std::nullopt;
    return Statistic{static_cast<std::uint64_t>(row.spread->max_rank)};
}

constexpr auto columns = std::to_array<Column>({
    {"total", Unit::time, time<Time::total>},
    {"self", Unit::time, time<Time::self>, nullptr, 2},
    {"calls", Unit::count, calls},
    {"timed", Unit::count, timed, nullptr, 4},
    {"mean", Unit::time, time<Time::mean>, nullptr, 3},
    {"min", Unit::time, time<Time::min>},
    {"max", Unit::time, time<Time::max>, nullptr, 6},
    {"p50", Unit::time, time<Time::p50>},
    {"p90", Unit::time, time<Time::p90>},
    {"p99", Unit::time, time<Time::p99>, nullptr, 5},
    {"p999", Unit::time, time<Time::p999>},
    {"stddev", Unit::time, time<Time::stddev>},
    {"overhead", Unit::time, overhead},
    {"running", Unit::time, time<Time::running>},
    {"blocked", Unit::time, time<Time::blocked>},
    {"waiting", Unit::time, time<Time::waiting>},
    {"rank_min", Unit::spread, spread<&RankSpread::min>},
    {"rank_mean", Unit::spread, spread<&RankSpread::mean>, nullptr, 1},
    {"rank_max", Unit::spread, spread<&RankSpread::max>},
    {"slowest_rank", Unit::rank, slowest_rank},
    {"name", Unit::text, nullptr, &ReportRow::name},
    {"location", Unit::text, nullptr, &ReportRow::location},
    {"binary", Unit::text, nullptr, &ReportRow::binary},
    {"filter", Unit::text, nullptr, &ReportRow::filter},
    {"from", Unit::text, nullptr, &ReportRow::from},
    {"to", Unit::text, nullptr, &ReportRow::to},
});

bool any_row(const statistics::Report& report, bool (*test)(const ReportRow&)) {
    return std::ranges::any_of(report.rows, test);
}

std::string default_fields(const statistics::Report& report, Format format) {
    const bool any_timed = std::ranges::any_of(report.rows, &ReportRow::was_timed);
    const bool partly_timed = any_row(report, [](const ReportRow& row) {
        return row.was_timed() && row.summary.timed() != row.summary.calls().value;
    });
    const bool ranks = any_row(report, [](const ReportRow& row) { return row.spread.has_value(); });
    const std::string spread = ranks ? "rank_min,rank_mean,rank_max,slowest_rank," : "";
    const std::string scheduler = report.query.off_cpu ? "running,blocked,waiting," : "";
    if (format == Format::csv) {
        const bool calls = any_row(report, [](const ReportRow& row) { return !row.from.empty(); });
        return "name,binary,calls,timed,total,self,mean,min,max,p50,p90,p99," + scheduler + spread +
               (calls ? "from,to,location" : "");
    }
    if (!any_timed) return "calls," + spread + "name";
    const std::string detail = scheduler + spread;
    return fmt::format("total,self,calls,{}mean,{}name", partly_timed ? "timed," : "",
                       detail.empty() ? "p99,max," : detail);
}

}  // namespace

const Column* find_column(std::string_view name) {
    const auto* found = std::ranges::find(columns, name, &Column::name);
    return found == columns.end() ? nullptr : found;
}

std::vector<std::string> column_names() {
    std::vector<std::string> names;
    for (const Column& column : columns) names.emplace_back(column.name);
    return names;
}

std::vector<const Column*> chosen_columns(const statistics::Report& report,
                                          const ReportStyle& style) {
    const std::string names =
        style.fields.empty() ? default_fields(report, style.format) : join(style.fields, ",");
    std::vector<const Column*> chosen;
    for (const std::string_view name : split(names, ',')) {
        if (const Column* column = find_column(name)) chosen.push_back(column);
    }
    return chosen;
}

}  // namespace upc::output
