// The time of each row's calls, interval by interval.
//
// A drill cannot wait for calls to return, since the slowest may never do so. A call therefore adds
// to each interval the time that it took in that interval.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "uprobe-count/pairing/pipeline.hpp"

namespace upc::drill {

// Corrected times. The waits for a CPU are kept apart, since they fall as much on a probe's cost as
// on the program's work.
struct Spent {
    double time_ns = 0;      // running or blocked
    double resolved_ns = 0;  // the same, without the short calls
    double blocked_ns = 0;
    double waiting_ns = 0;
    std::uint64_t calls = 0;        // that returned
    std::uint64_t short_calls = 0;  // of those: too short to tell from an error in the probes' cost
    std::uint64_t untimed_calls = 0;
    bool has_split = false;

    Spent& operator+=(const Spent& more);
};

// An open call that began before the probes in its function went in, and has hit none of them. It
// may be in the middle of a call that was never seen.
struct BlindCall {
    std::uint64_t id = 0;
    model::RowIndex row = 0;
    std::int32_t tid = 0;
    std::uint64_t goroutine = 0;
    std::uint64_t frame_address = 0;
    bool has_looped = false;  // a row that is only counted was hit on its thread
};

struct Interval {
    std::uint64_t end_ns = 0;
    std::uint64_t length_ns = 0;
    bool has_all_records = true;
    std::map<model::RowIndex, Spent> rows;
    std::map<model::RowIndex, Spent> sighted;  // the same, without the blind calls
    std::vector<BlindCall> blind;
};

class RowMeter final : public pairing::CallSink {
public:
    [[nodiscard]] pairing::SinkNeeds needs() const override { return {.entries = true}; }
    Result<> begin_part(const pairing::PartState& state) override;
    void on_entry(const pairing::Call& call) override;
    void on_call(const pairing::Call& call) override;
    void on_gap(const pairing::LossGap& /*gap*/) override { current_.has_all_records = false; }
    void on_progress(std::uint64_t time_ns) override { now_ns_ = std::max(now_ns_, time_ns); }

    // Ends the interval where the records do.
    Interval take(pairing::Pipeline& pipeline);
    // All calls are blind again, until set_sighted_from() says which are not.
    void forget_sightings();
    void set_sighted_from(std::uint64_t time_ns) { sighted_from_ns_ = time_ns; }
    void set_sighted(std::uint64_t id) { sighted_.insert(id); }
    // Those in which it has seen a call.
    [[nodiscard]] const std::set<std::int32_t>& processes() const { return processes_; }

private:
    // An open call, as it was when the last interval ended.
    struct Progress {
        std::int64_t duration_ns = 0;
        pairing::OffCpu off_cpu;
        bool is_sighted = false;
    };

    // Gives whether the call is sighted.
    bool add(const pairing::Call& call);

    std::unordered_map<std::uint64_t, Progress> open_;
    std::unordered_set<std::uint64_t> sighted_;  // in this interval
    std::set<pairing::ThreadKey> looping_;
    std::set<std::int32_t> processes_;
    Interval current_;
    std::uint64_t begin_ns_ = 0;
    std::uint64_t now_ns_ = 0;
    std::uint64_t sighted_from_ns_ = 0;
};

}  // namespace upc::drill
