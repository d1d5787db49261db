#include "row_tally.hpp"

#include <algorithm>

#include "uprobe-count/pairing/stored.hpp"

namespace upc::statistics {
namespace {

std::vector<SlowCallChild> children_of(const pairing::Call& call, const model::Plan& plan,
                                       bool raw) {
    std::vector<SlowCallChild> children;
    for (const pairing::ChildCalls& each : call.children) {
        children.push_back({plan.rows[each.row].name, each.calls});
        if (each.timed == 0) continue;
        children.back().total = Statistic::time(
            each.time.shown_ns(raw), raw ? 0 : each.resolution_ns, Completeness::complete);
    }
    std::ranges::stable_sort(children, std::greater(), [](const SlowCallChild& child) {
        return std::pair(child.total.value_or(Statistic()).value, child.calls);
    });
    return children;
}

std::uint64_t slow_duration_ns(const SlowCall& call) {
    return call.duration.value;
}

}  // namespace

bool SlowestCalls::make_room(std::uint64_t duration_ns, std::size_t limit) {
    if (heap_.size() < limit) return true;
    if (limit == 0 || duration_ns <= slow_duration_ns(heap_.front())) return false;
    std::ranges::pop_heap(heap_, std::greater(), slow_duration_ns);
    heap_.pop_back();
    return true;
}

void SlowestCalls::add(SlowCall call, std::size_t limit) {
    if (!make_room(call.duration.value, limit)) return;
    heap_.push_back(std::move(call));
    std::ranges::push_heap(heap_, std::greater(), slow_duration_ns);
}

void pack(recording::Archive& archive, SlowCall& call) {
    archive(call.name, call.thread, call.time_ns, call.since_start_ns, call.wall_ns,
            call.duration.value, call.duration.below_ns, call.raw_duration_ns, call.values,
            call.stack, call.time_split);
}

void SlowestCalls::pack(recording::Archive& archive) {
    archive(heap_);
}

void SlowestCalls::consider(const pairing::Call& call, const pairing::PartState& state,
                            std::size_t limit) {
    const bool raw = state.selection().raw;
    const Statistic duration = duration_of(call, raw);
    if (!make_room(duration.value, limit)) return;
    const model::Plan& plan = state.part->plan;
    const std::uint64_t start_ns = std::min(call.time_ns, state.part->origin.start_ns);
    heap_.push_back({plan.rows[call.row].name, *call.thread, call.time_ns, call.time_ns - start_ns,
                     state.part->origin.start_wall_ns + (call.time_ns - start_ns), duration,
                     call.duration.shown_ns(true), call.values()});
    if (call.stack != nullptr) heap_.back().stack = *call.stack;
    heap_.back().time_split = call.time_split(raw);
    heap_.back().children = children_of(call, plan, raw);
    std::ranges::push_heap(heap_, std::greater(), slow_duration_ns);
}

std::vector<SlowCall> SlowestCalls::sorted() const {
    std::vector<SlowCall> calls = heap_;
    std::ranges::sort(calls, std::greater(), [](const SlowCall& slow) {
        return std::pair(slow.duration.value, ~slow.time_ns);
    });
    return calls;
}

void RowTally::add_values(const pairing::Call& call, std::size_t key_count) {
    for (std::size_t key = 0; key < key_count; ++key) {
        std::optional<model::Value> value = call.value(key);
        if (!value) continue;
        // By name, since another part may have recorded other values for the same function.
        auto tally = std::ranges::find(values, value->name, &ValueTally::key);
        if (tally == values.end()) tally = values.emplace(tally);
        tally->add(std::move(*value));
    }
}

void RowTally::merge(const RowTally& other) {
    sums.merge(other.sums);
    for (std::size_t sum = 0; sum < value_sums.size(); ++sum)
        value_sums[sum].merge(other.value_sums[sum]);
    stacks.merge(other.stacks);
    history.merge(other.history);
    untaken.merge(other.untaken);
}

void RowTally::merge_values(const RowTally& other) {
    for (const ValueTally& more : other.values) {
        auto tally = std::ranges::find(values, more.key(), &ValueTally::key);
        if (tally == values.end()) tally = values.emplace(tally);
        tally->merge(more);
    }
}

void RowTally::pack(recording::Archive& archive) {
    archive(id, keys, other_keys, sums, value_sums, values, stacks, slowest, batch_means, history);
}

}  // namespace upc::statistics
