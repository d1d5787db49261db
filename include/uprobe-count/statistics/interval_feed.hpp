#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "uprobe-count/statistics/aggregator.hpp"

namespace upc::statistics {

// An aggregator that hands over each interval soon after its end. A call that is still open then
// comes later, in a late interval. It starts afresh with each part, as after a set's `reset`.
class IntervalFeed final : public pairing::CallSink {
public:
    using Take = std::function<void(Report)>;

    // The query has intervals.
    IntervalFeed(Query query, Take take);

    [[nodiscard]] Report report() const { return whole_->report(); }

    [[nodiscard]] pairing::SinkNeeds needs() const override { return whole_->needs(); }
    Result<> begin_part(const pairing::PartState& state) override;
    Result<> update_part() override { return whole_->update_part(); }
    void end_part() override;
    void on_call(const pairing::Call& call) override { whole_->on_call(call); }
    void on_unselected(const pairing::Call& call) override { whole_->on_unselected(call); }
    void on_gap(const pairing::LossGap& gap) override { whole_->on_gap(gap); }
    void on_progress(std::uint64_t time_ns) override;
    [[nodiscard]] std::optional<std::uint32_t> resumed_group(std::uint32_t stored) const override {
        return whole_->resumed_group(stored);
    }

private:
    void hand_over(std::optional<std::uint64_t> until_ns);

    Query query_;
    Take take_;
    std::optional<Aggregator> whole_;
    std::uint64_t next_look_ns_ = 0;
};

}  // namespace upc::statistics
