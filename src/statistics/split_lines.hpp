#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "row_tally.hpp"
#include "uprobe-count/statistics/query.hpp"

namespace upc::statistics {

// The lines into which Query::by splits the rows of a report, in bounded memory.
class SplitLines {
public:
    // With so many in all, the lightest make way until max_split_lines are left. A smaller
    // difference would have them sorted more often.
    static constexpr std::size_t max_held_lines = max_split_lines * 3 / 2;

    struct Listing {
        std::vector<const RowTally*> heaviest;  // in the order of their keys
        std::optional<RowTally> other;          // all the rest
        std::vector<std::string> notes;         // about that
    };

    // `is_bounded`: the keys are few by nature, and all are to be listed.
    SplitLines(const Query& query, bool is_bounded, StackTally::Room& stack_room);

    void use_raw_times(bool raw) { raw_ = raw; }
    // It lasts until the next call. Without keys, it is that of the other keys in Query::counters.
    RowTally& line_of(std::uint32_t function, const std::vector<model::Value>& keys,
                      bool is_recursive = false);
    void for_each(const std::function<void(std::uint32_t function, RowTally&)>& visit);

    // How many keys each function may list.
    [[nodiscard]] std::size_t max_listed() const;
    [[nodiscard]] Listing list(std::uint32_t function, std::size_t max_keys) const;

private:
    struct Line {
        RowTally tally;
        float earlier_weight = 0;  // the most that its keys can have lost to `evicted`
    };
    using Lines = std::unordered_map<std::string, Line>;  // by the keys' identity
    struct Split {
        Lines lines;
        std::optional<RowTally> evicted;
        bool has_recursion = false;
    };

    [[nodiscard]] double weight_of(const RowTally& tally) const;
    [[nodiscard]] std::vector<const Lines::value_type*> heaviest_first(const Lines& lines,
                                                                       bool with_earlier) const;
    [[nodiscard]] std::size_t fair_share() const;
    void evict_lightest();
    float& evicted_weight(std::uint32_t function, const std::string& identity);

    const Query& query_;
    bool is_bounded_;
    StackTally::Room& stack_room_;
    bool raw_ = false;
    std::optional<Time> weighing_time_;
    std::optional<std::size_t> weighing_sum_;

    std::deque<Split> splits_;  // by function
    std::size_t line_count_ = 0;
    std::uint32_t next_id_ = 0;
    std::vector<float> evicted_weights_;  // by a hash of the keys; empty until one is evicted
    std::string identity_;
};

}  // namespace upc::statistics
