#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "uprobe-count/statistics/accumulator.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// Sums each function's calls by rank. A rank that probed a function and never called it counts as
// 0; one that did not probe it says nothing about it, and is left out, as is one never noted.
class RankTally {
public:
    void begin_part();
    // All the functions of a part are probed in all its ranks.
    void note_function(std::uint32_t function);
    void note_rank(std::int64_t rank);
    // It notes the rank.
    Accumulator& sums_of(std::uint32_t function, std::int64_t rank);
    void store(recording::Archive& archive, std::uint32_t function);
    // Adds what that stored, unless the calls are not wanted.
    void resume(recording::Archive& archive, std::optional<std::uint32_t> function);

    [[nodiscard]] std::size_t rank_count() const { return ranks_.size(); }
    // Nothing if no rank probed it. `whole` is of its calls in all ranks.
    [[nodiscard]] std::optional<RankSpread> spread_of(std::uint32_t function,
                                                      const CallSummary& whole,
                                                      const Report& report) const;

private:
    struct Sums {
        std::int64_t rank = 0;
        Accumulator calls;
    };
    // Parts with the same probes share one, so a job of any size usually has a single one.
    struct RankGroup {
        std::vector<bool> functions;
        std::set<std::int64_t> ranks;
    };

    std::vector<std::vector<Sums>> sums_;  // by function, and sorted by rank
    std::vector<RankGroup> groups_;        // the last is of the part that is being read
    std::set<std::int64_t> ranks_;
    std::optional<std::int64_t> last_noted_;
};

}  // namespace upc::statistics
