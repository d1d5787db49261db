#include "uprobe-count/statistics/live.hpp"

#include <span>
#include <utility>

namespace upc::statistics {
namespace {

CallRate rate_of(const CallSummary& summary, std::uint64_t interval_ns) {
    if (interval_ns == 0) return {std::nullopt, summary};
    return {static_cast<double>(summary.calls().value) * 1e9 / static_cast<double>(interval_ns),
            summary};
}

}  // namespace

Result<> LiveMeter::begin_part(const pairing::PartState& state) {
    state_ = &state;

    start_ns_ = interval_begin_ns_ = now_ns_ = state.part->origin.start_ns;
    tallies_.clear();
    tallies_of_rows_.clear();
    partial_rows_.clear();
    TRY(whole_.emplace(query_).begin_part(state));
    load_part();
    return {};
}

Result<> LiveMeter::update_part() {
    TRY(whole_->update_part());
    load_part();
    return {};
}

void LiveMeter::end_part() {
    whole_->end_part();
    lost_ |= std::exchange(state_, nullptr)->incomplete();
}

void LiveMeter::load_part() {
    for (const pairing::RowIdentity& row :
         std::span(state_->identities).subspan(tallies_of_rows_.size())) {
        if (state_->part->plan.rows[tallies_of_rows_.size()].is_partial) partial_rows_.insert(row);
        tallies_of_rows_.push_back(
            &tallies_.try_emplace(row, Accumulator::detailed()).first->second);
    }
    lost_ |= state_->part->unread_events != 0;
}

void LiveMeter::on_call(const pairing::Call& call) {
    whole_->on_call(call);

    tallies_of_rows_[call.row]->add(call);
}

LiveStatistics LiveMeter::end_interval(bool measured) {
    LiveStatistics live{.report = report(), .elapsed_ns = now_ns_ - start_ns_};
    const bool has_all_records =
        !std::exchange(lost_, false) && (state_ == nullptr || !state_->incomplete());
    for (const ReportRow& row : live.report.rows) {
        const Accumulator tally = std::exchange(tallies_[row.identity], Accumulator::detailed());
        const bool is_whole = has_all_records && !partial_rows_.contains(row.identity);
        const CallSummary recent = tally.summary(live.report.selection.raw, {is_whole, is_whole});
        live.overall.push_back(rate_of(row.summary, live.elapsed_ns));
        live.recent.push_back(measured ? rate_of(recent, interval_ns()) : CallRate());
    }
    interval_begin_ns_ = now_ns_;
    return live;
}

}  // namespace upc::statistics
