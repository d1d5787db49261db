// What a report knows from the parts themselves rather than from their calls: the kernel's own
// counts, losses, and whatever else makes a number less than it seems.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// A row of one part.
struct PartRow {
    std::uint32_t function = 0;  // the same number in all parts
    std::uint64_t calls = 0;     // that the records showed
    std::uint64_t timed = 0;
    std::uint64_t lost = 0;

    void pack(recording::Archive& archive) { archive(calls, timed, lost); }
    void count(const pairing::Call& call) {
        ++calls;
        timed += call.timed();
        lost += call.outcome == pairing::Call::Outcome::lost;
    }
};

class PartFacts {
public:
    struct OfRow {
        std::uint64_t unrecorded_calls = 0;  // that only the kernel's counters know of
        bool calls_exact = true;
        bool has_times = false;  // or would have, if no record were missing
        bool saw_every_time = true;
        Coverage between_gaps;  // of an interval in which no record was lost
        std::uint64_t overhead_ns = 0;
        std::optional<std::uint64_t> stopped_after_ns;
        std::string stopped_reason;
        bool restarted = false;
        pairing::SpanCounts span_counts;

        [[nodiscard]] Coverage coverage() const {
            return {calls_exact, saw_every_time || !has_times};
        }
    };

    void add_part(const pairing::PartState& state, std::span<const PartRow> rows,
                  const Query& query);

    [[nodiscard]] OfRow entry(std::uint32_t function) const {
        return function < entries_.size() ? entries_[function] : OfRow();
    }
    // All of a report that is not about calls.
    [[nodiscard]] Report outline() const;

private:
    void add_rows(const pairing::PartState& state, std::span<const PartRow> rows,
                  const Query& query);
    void add_stops(const model::Part& part, std::span<const model::StoppedRow> stops,
                   std::span<const PartRow> rows);
    void add_spans(const pairing::PartState& state, std::span<const PartRow> rows);

    Report outline_;
    std::vector<OfRow> entries_;
    std::set<std::pair<std::string, std::string>> skipped_;
    // Each warning, with the parts that have it.
    std::map<std::string, std::vector<std::size_t>> warnings_;
};

}  // namespace upc::statistics
