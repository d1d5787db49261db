#include "uprobe-count/statistics/interval_feed.hpp"

#include <algorithm>

namespace upc::statistics {
namespace {

// How long an interval waits for its calls to return. With less, more would come late.
constexpr std::uint64_t interval_patience_ns = 500'000'000;
// A look goes through all the rows and their keys.
constexpr std::uint64_t look_pause_ns = 100'000'000;

}  // namespace

IntervalFeed::IntervalFeed(Query query, Take take)
    : query_(std::move(query)), take_(std::move(take)) {
    query_.intervals->as_they_come = true;
    whole_.emplace(query_);
}

Result<> IntervalFeed::begin_part(const pairing::PartState& state) {
    next_look_ns_ = state.part->origin.start_ns + interval_patience_ns;
    return whole_.emplace(query_).begin_part(state);
}

void IntervalFeed::hand_over(std::optional<std::uint64_t> until_ns) {
    if (std::optional<Report> report = whole_->take_intervals(until_ns)) take_(*std::move(report));
}

void IntervalFeed::on_progress(std::uint64_t time_ns) {
    if (time_ns < next_look_ns_ || time_ns == UINT64_MAX) return;
    next_look_ns_ = time_ns + look_pause_ns;
    hand_over(time_ns - interval_patience_ns);
}

void IntervalFeed::end_part() {
    whole_->end_part();
    hand_over(std::nullopt);
}

}  // namespace upc::statistics
