#include "uprobe-count/statistics/slowest_of_each.hpp"

#include <algorithm>

namespace upc::statistics {
namespace {

constexpr std::size_t kept_calls = 3;

}  // namespace

std::span<const SlowCall> SlowestOfEach::of(const ReportRow& row) const {
    const auto found = calls_.find(row.identity);
    if (found == calls_.end()) return {};
    return found->second;
}

Result<> SlowestOfEach::begin_part(const pairing::PartState& state) {
    state_ = &state;
    rows_.clear();
    return update_part();
}

Result<> SlowestOfEach::update_part() {
    for (const pairing::RowIdentity& row : std::span(state_->identities).subspan(rows_.size())) {
        rows_.push_back(&calls_[row]);
    }
    return {};
}

void SlowestOfEach::on_call(const pairing::Call& call) {
    if (!call.timed()) return;
    std::vector<SlowCall>& kept = *rows_[call.row];
    const auto duration_of = [this](const SlowCall& slow) {
        return slow.duration.shown_ns(state_->selection().raw);
    };
    const std::uint64_t duration_ns = call.duration.shown_ns(state_->selection().raw);
    if (kept.size() == kept_calls && duration_ns <= duration_of(kept.back())) return;

    if (kept.size() == kept_calls) kept.pop_back();
    kept.insert(
        std::ranges::upper_bound(kept, duration_ns, std::greater(), duration_of),
        {.time_ns = call.time_ns,
         .since_start_ns = call.time_ns - std::min(call.time_ns, state_->part->origin.start_ns),
         .duration = call.duration,
         .values = call.values()});
}

}  // namespace upc::statistics
