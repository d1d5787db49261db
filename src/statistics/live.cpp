#include "uprobe-count/statistics/live.hpp"

#include <algorithm>
#include <span>

namespace upc::statistics {
namespace {

std::optional<double> per_second(std::uint64_t calls, std::uint64_t nanoseconds) {
    if (nanoseconds == 0) return std::nullopt;
    return static_cast<double>(calls) * 1e9 / static_cast<double>(nanoseconds);
}

CallRate overall_rate(const ReportRow& row, std::uint64_t elapsed_ns, bool raw) {
    const std::optional<double> rate = per_second(row.calls, elapsed_ns);
    const Times* const times = row.times(raw);
    if (times == nullptr) return {rate};
    return {rate, times->mean_ns, times->p99_ns, times->max_ns, raw ? 0 : row.resolution_ns};
}

}  // namespace

Result<> LiveMeter::begin_part(const pairing::PartState& state) {
    state_ = &state;
    raw_ = state.selection().raw;
    start_ns_ = interval_begin_ns_ = now_ns_ = state.part->origin.start_ns;
    tallies_.clear();
    tallies_of_rows_.clear();
    TRY(whole_.emplace(query_).begin_part(state));
    return load_part();
}

Result<> LiveMeter::update_part() {
    TRY(whole_->update_part());
    return load_part();
}

Result<> LiveMeter::load_part() {
    for (const pairing::RowIdentity& row :
         std::span(state_->identities).subspan(tallies_of_rows_.size())) {
        tallies_of_rows_.push_back(&tallies_[row]);
    }
    lost_ |= state_->part->unread_events != 0;
    return {};
}

void LiveMeter::on_call(const pairing::Call& call) {
    whole_->on_call(call);

    Tally& tally = *tallies_of_rows_[call.row];
    ++tally.calls;
    if (!call.timed()) return;
    const std::uint64_t duration_ns = call.duration.shown_ns(raw_);
    ++tally.timed;
    tally.sum += call.duration;
    tally.max_ns = std::max(tally.max_ns, duration_ns);
    tally.histogram.add(duration_ns);
}

CallRate LiveMeter::rate_of(const Tally& tally) const {
    const std::optional<double> rate = per_second(tally.calls, interval_ns());
    if (tally.timed == 0) return {rate};
    const std::uint64_t p99_ns = tally.histogram.sample_ns((tally.timed * 99 + 99) / 100);
    return {rate, tally.sum.shown_ns(raw_) / tally.timed, std::min(p99_ns, tally.max_ns),
            tally.max_ns};
}

LiveStatistics LiveMeter::end_interval(bool measured) {
    LiveStatistics figures{.report = report(),
                           .elapsed_ns = now_ns_ - start_ns_,
                           .lost_recently = std::exchange(lost_, false) && measured};
    for (const ReportRow& row : figures.report.rows) {
        const Tally tally = std::exchange(tallies_[row.identity], {});
        figures.overall.push_back(overall_rate(row, figures.elapsed_ns, raw_));
        figures.recent.push_back(measured ? rate_of(tally) : CallRate());
        figures.recent.back().resolution_ns = figures.overall.back().resolution_ns;
    }
    interval_begin_ns_ = now_ns_;
    return figures;
}

}  // namespace upc::statistics
