#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "uprobe-count/pairing/call.hpp"
#include "uprobe-count/recording/archive.hpp"
#include "uprobe-count/statistics/histogram.hpp"
#include "uprobe-count/statistics/summary.hpp"

namespace upc::statistics {

// How many calls ended in each way that gives no time; see Call::Outcome.
struct UntimedCounts {
    std::uint64_t abandoned = 0;
    std::uint64_t unfinished = 0;
    std::uint64_t lost = 0;
    std::uint64_t evicted = 0;
    std::uint64_t disturbed = 0;
};

// Sums the calls of any group: a row, a node of a tree, a caller, a rank, an interval. It holds
// only integers, so the result is the same in whatever order calls are added and groups merged.
class Accumulator {
public:
    // This one also keeps the distribution of the durations and the untimed counts, which take
    // about a kilobyte. Without them there is no minimum, percentile or standard deviation.
    static Accumulator detailed();

    // `claim` is what the call adds to the total. In a group that may hold a recursion, that is
    // less than its duration; see Call::claim().
    void add(const pairing::Call& call, const pairing::Claim& claim);
    void add(const pairing::Call& call) { add(call, call.whole_claim()); }
    // The details are kept only if both have them.
    void merge(const Accumulator& other);

    [[nodiscard]] std::vector<std::uint64_t> store() const;
    // Nothing for words that store() cannot have given.
    static std::optional<Accumulator> restore(std::span<const std::uint64_t> words);
    void pack(recording::Archive& archive);

    [[nodiscard]] std::uint64_t calls() const { return calls_; }
    [[nodiscard]] std::uint64_t total_ns(bool raw) const { return total_.shown_ns(raw); }
    // The times are the corrected ones, unless `raw` is given or no call had a calibration.
    // `unrecorded_calls` are those that only the kernel's counters know of.
    [[nodiscard]] CallSummary summary(bool raw, Coverage coverage,
                                      std::uint64_t unrecorded_calls = 0) const;
    [[nodiscard]] Histogram histogram(bool raw) const;
    [[nodiscard]] UntimedCounts untimed() const {
        return details_ ? details_->untimed : UntimedCounts();
    }

private:
    struct Distribution {
        std::uint64_t min_ns = UINT64_MAX;
        __uint128_t squares = 0;  // 64 bits would overflow at 4.3 s
        Histogram histogram;

        void add(std::int64_t duration_ns);
        void merge(const Distribution& other);
    };
    struct Details {
        UntimedCounts untimed;
        Distribution raw;
        Distribution corrected;
    };

    template <class Self, class Visit>
    static void for_each_sum(Self& self, Visit visit);
    void add_distribution(CallSummary& summary, bool raw) const;

    std::uint64_t calls_ = 0;
    std::uint64_t timed_ = 0;
    std::uint64_t calibrated_ = 0;  // how many of the timed calls had a calibration
    std::uint64_t scheduled_ = 0;   // and how many had the scheduler's events
    pairing::Elapsed total_;
    pairing::Elapsed sum_;  // of all the durations
    pairing::Elapsed self_;
    pairing::Elapsed max_;
    pairing::OffCpu off_cpu_;  // within the total
    std::uint64_t resolution_sum_ns_ = 0;
    std::unique_ptr<Details> details_;
};

}  // namespace upc::statistics
