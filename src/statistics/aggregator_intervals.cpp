// Each row and each line of Query::by has its own history, so keys and sums need nothing more.
#include <algorithm>

#include "aggregator_contents.hpp"

namespace upc::statistics {

void Aggregator::Contents::for_each_tally(
    const std::function<void(std::uint32_t, RowTally&)>& visit) {
    for (RowTally& tally : tallies) visit(tally.id, tally);
    lines.for_each(visit);
}

void Aggregator::Contents::regrid() {
    for_each_tally([&](std::uint32_t /*function*/, RowTally& tally) {
        tally.history.regrid(axis->grid());
        tally.untaken.regrid(axis->grid());
    });
}

void Aggregator::Contents::make_room_for_intervals() {
    while (true) {
        std::size_t cells = 0;
        for_each_tally([&](std::uint32_t /*function*/, RowTally& tally) {
            cells += tally.history.cells.size();
        });
        if (!axis->make_room(cells)) break;
        regrid();
    }
    if (axis->keeps_history()) return;
    for_each_tally([](std::uint32_t /*function*/, RowTally& tally) { tally.history = {}; });
}

std::set<std::uint64_t> Aggregator::Contents::busy_starts(History RowTally::*history) {
    std::set<std::uint64_t> starts;
    for_each_tally([&](std::uint32_t /*function*/, RowTally& tally) {
        for (const auto& [start_ns, cell] : (tally.*history).cells) starts.insert(start_ns);
    });
    return starts;
}

void Aggregator::Contents::add_intervals(ReportRow& row, const RowTally& tally,
                                         const History& history, const PartFacts::OfRow& entry,
                                         const Report& report) const {
    // In a set the user stopped the row, which misses nothing that was asked for.
    const bool is_cut = entry.stopped_after_ns && !entry.calls_exact;
    for (const auto& [start_ns, cell] : history.cells) {
        const auto interval =
            std::ranges::upper_bound(report.intervals, start_ns, {}, &TimeInterval::end_ns);
        if (interval == report.intervals.end()) break;
        const bool is_whole = interval->has_all_records && !tally.is_partial &&
                              !(is_cut && interval->end_ns > *entry.stopped_after_ns);
        const bool has_all_times =
            is_whole && entry.between_gaps.all_times && cell.sums.untimed().lost == 0;
        const Coverage coverage{is_whole && entry.between_gaps.all_calls,
                                has_all_times || !entry.has_times};
        RowInterval& own = row.intervals.emplace_back(RowInterval{
            static_cast<std::size_t>(interval - report.intervals.begin()),
            cell.sums.summary(true, coverage), cell.sums.summary(false, coverage),
            query.histograms ? cell.sums.histogram(raw) : Histogram(), cell.sums.untimed()});
        for (std::size_t sum = 0; sum < sums.size(); ++sum) {
            const bool is_expected = row.sums[sum].sum || row.sums[sum].unavailable != 0;
            own.sums.push_back(cell.value_sums[sum].summary(own.raw.calls(), is_expected));
        }
    }
}

std::optional<Report> Aggregator::take_intervals(std::optional<std::uint64_t> until_ns) {
    Contents& own = *contents_;
    std::vector<TimeInterval> intervals =
        own.axis->take(own.busy_starts(&RowTally::untaken), own.state, until_ns);
    if (intervals.empty()) return std::nullopt;
    const std::uint64_t end_ns = intervals.back().end_ns;
    Report report = own.report(std::move(intervals), &RowTally::untaken);
    own.for_each_tally([&](std::uint32_t /*function*/, RowTally& tally) {
        auto& cells = tally.untaken.cells;
        cells.erase(cells.begin(), cells.lower_bound(end_ns));
    });
    return report;
}

}  // namespace upc::statistics
