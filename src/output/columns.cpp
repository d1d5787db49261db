#include "columns.hpp"

#include <algorithm>
#include <array>

#include "uprobe-count/base/text.hpp"

namespace upc::output {
namespace {

using statistics::RankSpread;
using statistics::ReportRow;
using statistics::Times;
using Figure = Column::Figure;
using Unit = Column::Unit;

template <std::uint64_t Times::*Member>
Figure time(const ReportRow& row, bool raw) {
    const Times* const times = row.times(raw);
    return times == nullptr ? Figure() : times->*Member;
}

template <std::uint64_t ReportRow::*Member>
Figure count(const ReportRow& row, bool /*raw*/) {
    return row.*Member;
}

template <auto Member>
Figure spread(const ReportRow& row, bool /*raw*/) {
    return row.spread ? Figure(*row.spread.*Member) : Figure();
}

template <std::uint64_t pairing::OffCpu::*Member>
Figure off_cpu(const ReportRow& row, bool /*raw*/) {
    return row.off_cpu ? Figure(*row.off_cpu.*Member) : Figure();
}

Figure running(const ReportRow& row, bool raw) {
    return row.off_cpu ? running_ns(row.times(raw)->total_ns, *row.off_cpu) : Figure();
}

constexpr auto columns = std::to_array<Column>({
    {"total", Unit::summed_time, time<&Times::total_ns>},
    {"self", Unit::summed_time, time<&Times::self_ns>, nullptr, 2},
    {"calls", Unit::count, count<&ReportRow::calls>},
    {"timed", Unit::count, count<&ReportRow::timed>, nullptr, 4},
    {"mean", Unit::call_time, time<&Times::mean_ns>, nullptr, 3},
    {"min", Unit::call_time, time<&Times::min_ns>},
    {"max", Unit::call_time, time<&Times::max_ns>, nullptr, 6},
    {"p50", Unit::call_time, time<&Times::p50_ns>},
    {"p90", Unit::call_time, time<&Times::p90_ns>},
    {"p99", Unit::call_time, time<&Times::p99_ns>, nullptr, 5},
    {"stddev", Unit::raw_time, time<&Times::stddev_ns>},
    {"overhead", Unit::raw_time, count<&ReportRow::overhead_ns>},
    {"running", Unit::raw_time, running},
    {"blocked", Unit::raw_time, off_cpu<&pairing::OffCpu::blocked_ns>},
    {"waiting", Unit::raw_time, off_cpu<&pairing::OffCpu::waiting_ns>},
    {"rank_min", Unit::spread, spread<&RankSpread::min>},
    {"rank_mean", Unit::spread, spread<&RankSpread::mean>, nullptr, 1},
    {"rank_max", Unit::spread, spread<&RankSpread::max>},
    {"slowest_rank", Unit::rank, spread<&RankSpread::max_rank>},
    {"name", Unit::text, nullptr, &ReportRow::name},
    {"location", Unit::text, nullptr, &ReportRow::location},
    {"binary", Unit::text, nullptr, &ReportRow::binary},
    {"filter", Unit::text, nullptr, &ReportRow::filter},
});

bool any_row(const statistics::Report& report, bool (*test)(const ReportRow&)) {
    return std::ranges::any_of(report.rows, test);
}

std::string default_fields(const statistics::Report& report, Format format) {
    const bool timed = any_row(report, [](const ReportRow& row) { return row.timed != 0; });
    const bool partly_timed = any_row(
        report, [](const ReportRow& row) { return row.timed != 0 && row.timed != row.calls; });
    const bool ranks = any_row(report, [](const ReportRow& row) { return row.spread.has_value(); });
    const std::string spread = ranks ? "rank_min,rank_mean,rank_max,slowest_rank," : "";
    const std::string scheduler = report.query.off_cpu ? "running,blocked,waiting," : "";
    if (format == Format::csv) {
        return "name,binary,calls,timed,total,self,mean,min,max,p50,p90,p99," + scheduler + spread;
    }
    if (!timed) return "calls," + spread + "name";
    const std::string detail = scheduler + spread;
    return fmt::format("total,self,calls,{}mean,{}name", partly_timed ? "timed," : "",
                       detail.empty() ? "p99,max," : detail);
}

}  // namespace

bool Column::grows_with_calls() const {
    constexpr auto others =
        std::to_array<std::string_view>({"max", "running", "blocked", "waiting"});
    return unit == Unit::summed_time || std::ranges::count(others, name) != 0;
}

std::uint64_t running_ns(std::uint64_t total_ns, pairing::OffCpu off_cpu) {
    return total_ns - std::min(total_ns, off_cpu.blocked_ns + off_cpu.waiting_ns);
}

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
