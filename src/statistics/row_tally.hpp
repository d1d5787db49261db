#pragma once

#include <cstdint>
#include <vector>

#include "stack_tally.hpp"
#include "sum.hpp"
#include "time_axis.hpp"
#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/statistics/accumulator.hpp"
#include "uprobe-count/statistics/report.hpp"
#include "value_tally.hpp"

namespace upc::statistics {

// Keeps the slowest few of the calls that it is offered.
class SlowestCalls {
public:
    void offer(const pairing::Call& call, const pairing::PartState& state, std::size_t limit) {
        if (limit != 0 && call.timed()) consider(call, state, limit);
    }
    [[nodiscard]] std::vector<SlowCall> sorted() const;
    // One from a checkpoint.
    void add(SlowCall call, std::size_t limit);
    void pack(recording::Archive& archive);

private:
    void consider(const pairing::Call& call, const pairing::PartState& state, std::size_t limit);
    bool make_room(std::uint64_t duration_ns, std::size_t limit);

    std::vector<SlowCall> heap_;  // the fastest first
};

// What becomes one row of the report.
struct RowTally {
    RowTally(std::uint32_t group, std::size_t sum_count) : id(group), value_sums(sum_count) {}

    void add_values(const pairing::Call& call, std::size_t key_count);
    // All that a line of Query::by has.
    void merge(const RowTally& other);
    void merge_values(const RowTally& other);
    void pack(recording::Archive& archive);

    std::uint32_t id;  // the group in which its calls claim time
    std::vector<model::Value> keys;
    bool other_keys = false;
    bool is_partial = false;  // earlier calls with its keys may be among the other keys
    Accumulator sums = Accumulator::detailed();
    std::vector<Sum> value_sums;  // one for each of Query::sums
    std::vector<ValueTally> values;
    StackTally stacks;
    SlowestCalls slowest;
    BatchMeans batch_means;
    History history;
    History untaken;  // by Aggregator::take_intervals()
};

}  // namespace upc::statistics
