// The running sums behind one line of a report.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

class Durations {
public:
    // `total_ns` is the part of `duration_ns` that is not in the total yet.
    void add(std::int64_t duration_ns, std::int64_t total_ns, std::int64_t self_ns) {
        const std::uint64_t shown_ns = duration_ns < 0 ? 0 : duration_ns;
        if (count_++ == 0) origin_ns_ = static_cast<double>(duration_ns);
        const double deviation = static_cast<double>(duration_ns) - origin_ns_;
        deviations_ += deviation;
        squares_ += deviation * deviation;
        sum_ns_ += duration_ns;
        total_ns_ += total_ns;
        self_ns_ += self_ns;
        min_ns_ = std::min(min_ns_, shown_ns);
        max_ns_ = std::max(max_ns_, shown_ns);
        histogram_.add(shown_ns);
    }

    // There must be a sample.
    [[nodiscard]] Times times(bool with_histogram) const;

private:
    std::uint64_t count_ = 0;
    // Signed numbers in truth; as unsigned ones they may wrap.
    std::uint64_t sum_ns_ = 0;
    std::uint64_t total_ns_ = 0;
    std::uint64_t self_ns_ = 0;
    std::uint64_t min_ns_ = UINT64_MAX;
    std::uint64_t max_ns_ = 0;
    // From the first sample, so that a small spread about a large mean is not rounded away.
    double origin_ns_ = 0;
    double deviations_ = 0;
    double squares_ = 0;
    Histogram histogram_;
};

// Text that is the same for two values exactly when they show the same.
void append_identity(std::string& text, const model::Value& value);

class ValueTally {
public:
    void add(model::Value value);
    [[nodiscard]] const std::string& key() const { return summary_.key; }
    [[nodiscard]] ValueSummary summary() const;

private:
    void count(const model::Value& value);

    ValueSummary summary_;
    std::unordered_map<std::string, ValueCount> counts_;
    std::string identity_;
};

struct Figures {
    std::uint32_t id = 0;
    std::uint64_t calls = 0;
    std::uint64_t timed = 0;
    Durations raw;
    std::unique_ptr<Durations> corrected;
    std::uint64_t resolution_sum_ns = 0;
    std::optional<pairing::OffCpu> off_cpu;
    std::uint64_t abandoned = 0;
    std::uint64_t unfinished = 0;
    std::uint64_t lost = 0;
    std::uint64_t evicted = 0;
    std::vector<ValueTally> values;
    std::vector<model::Value> keys;
    bool other_keys = false;

    // Gives what the call added to the total.
    [[gnu::always_inline]] pairing::Elapsed add(const pairing::Call& call,
                                                const model::Calibration* calibration) {
        ++calls;
        if (!call.timed()) {
            add_untimed(call.outcome);
            return {};
        }
        ++timed;
        // As numbers: a struct that was just written in halves stalls the processor if copied
        // whole.
        std::int64_t raw_total_ns = call.duration.raw_ns;
        std::int64_t corrected_total_ns = call.duration.corrected_ns;
        if (call.claims != nullptr || call.off_cpu) {
            const pairing::Claim claim = call.claims == nullptr
                                             ? pairing::Claim{id, call.duration, *call.off_cpu}
                                             : call.claim(id);
            raw_total_ns = claim.time.raw_ns;
            corrected_total_ns = claim.time.corrected_ns;
            if (call.off_cpu) off_cpu = off_cpu.value_or(pairing::OffCpu()) + claim.off_cpu;
        }
        if (calibration != nullptr) {
            if (!corrected) begin_correcting();
            resolution_sum_ns += calibration->resolution_after(call.duration.correction_ns());
        }
        raw.add(call.duration.raw_ns, raw_total_ns, call.self.raw_ns);
        if (corrected) {
            corrected->add(call.duration.corrected_ns, corrected_total_ns, call.self.corrected_ns);
        }
        return {raw_total_ns, corrected_total_ns};
    }

    void begin_correcting();
    void add_untimed(pairing::Call::Outcome outcome);
    void add_values(const pairing::Call& call, std::size_t key_count);
    void fill(ReportRow& row, bool histograms) const;
};

}  // namespace upc::statistics
