#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "uprobe-count/statistics/accumulator.hpp"
#include "uprobe-count/statistics/aggregator.hpp"

namespace upc::statistics {

// A row's calls over some interval. A call belongs to the interval in which it ended.
struct CallRate {
    std::optional<double> calls_per_second;  // as complete as the summary's calls
    CallSummary summary;
};

struct LiveStatistics {
    Report report;                 // since the start
    std::vector<CallRate> recent;  // for each of its rows, over the last interval
    std::vector<CallRate> overall;
    std::uint64_t elapsed_ns = 0;
};

// The sink behind a live display. It starts afresh with each part, as after a set's `reset`.
class LiveMeter final : public pairing::CallSink {
public:
    // `sums`: see Query.
    explicit LiveMeter(std::vector<std::string> sums = {})
        : query_{.sums = std::move(sums), .histograms = false, .values = false} {
        whole_.emplace(query_);
    }

    // How much of the records' time the interval under way has covered.
    [[nodiscard]] std::uint64_t interval_ns() const { return now_ns_ - interval_begin_ns_; }
    // Ends that interval and begins the next. Without `measured`, its calls give no recent
    // statistics.
    LiveStatistics end_interval(bool measured);
    [[nodiscard]] Report report() const { return whole_->report(); }

    [[nodiscard]] pairing::SinkNeeds needs() const override { return whole_->needs(); }
    Result<> begin_part(const pairing::PartState& state) override;
    Result<> update_part() override;
    void end_part() override;
    void on_call(const pairing::Call& call) override;
    void on_unselected(const pairing::Call& call) override { whole_->on_unselected(call); }
    [[nodiscard]] std::optional<std::uint32_t> resumed_group(std::uint32_t stored) const override {
        return whole_->resumed_group(stored);
    }
    void on_gap(const pairing::LossGap& /*gap*/) override { lost_ = true; }
    void on_progress(std::uint64_t time_ns) override { now_ns_ = std::max(now_ns_, time_ns); }

private:
    void load_part();

    Query query_;

    std::optional<Aggregator> whole_;
    const pairing::PartState* state_ = nullptr;
    std::map<pairing::RowIdentity, Accumulator> tallies_;
    std::vector<Accumulator*> tallies_of_rows_;
    std::set<pairing::RowIdentity> partial_rows_;  // whose probes miss some calls
    std::uint64_t start_ns_ = 0;
    std::uint64_t interval_begin_ns_ = 0;
    std::uint64_t now_ns_ = 0;
    bool lost_ = false;
};

}  // namespace upc::statistics
