#include "uprobe-count/pairing/merger.hpp"

#include <algorithm>
#include <utility>

namespace upc::pairing {
namespace {

// 146 years. Differences of times below it fit a signed number.
constexpr std::uint64_t latest_time_ns = std::uint64_t{1} << 62U;

Merger::Item first_of(const recording::PageBatch& batch) {
    return {&batch, batch.records.data()};
}

}  // namespace

void Merger::add(std::unique_ptr<recording::PageBatch> batch) {
    if (queues_.size() <= batch->cpu) queues_.resize(batch->cpu + 1);
    Queue& queue = queues_[batch->cpu];
    std::uint64_t last_ns = queue.last_ns;
    for (recording::RecordPlace& record : batch->records) {
        if (!record.is_gap()) last_ns = std::clamp(record.time_ns, last_ns, latest_time_ns);
        record.time_ns = last_ns;
    }
    queue.last_ns = last_ns;
    queue.batches.push_back(std::move(batch));
    if (queue.batches.size() > 1) return;
    queue.next = first_of(*queue.batches.front());
    heads_.push_back({queue.next.place->time_ns, &queue});
    std::ranges::push_heap(heads_, std::greater(), &Head::time_ns);
}

Merger::Item Merger::next(std::uint64_t until_ns, std::unique_ptr<recording::PageBatch>& finished) {
    if (heads_.empty() || heads_[0].time_ns > until_ns) return {};
    Queue& queue = *heads_[0].queue;
    const Item item{queue.next.batch, queue.next.place++};
    if (item.place == &item.batch->records.back()) {
        finished = std::move(queue.batches.front());
        queue.batches.pop_front();
        if (queue.batches.empty()) {
            std::ranges::pop_heap(heads_, std::greater(), &Head::time_ns);
            heads_.pop_back();
            return item;
        }
        queue.next = first_of(*queue.batches.front());
    }
    replace_first(queue.next.place->time_ns, &queue);
    return item;
}

// After a release the next is never a gap, which goes with the record before it.
std::optional<std::uint64_t> Merger::next_offset(std::uint32_t cpu) const {
    if (cpu >= queues_.size() || queues_[cpu].batches.empty()) return std::nullopt;
    const Item& next = queues_[cpu].next;
    return next.batch->file_offset + next.place->offset;
}

// It stays ahead of its equals, so that nothing comes between a record and its gap.
void Merger::replace_first(std::uint64_t time_ns, Queue* queue) {
    std::size_t index = 0;
    for (std::size_t child = 1; child < heads_.size(); child = 2 * index + 1) {
        if (child + 1 < heads_.size() && heads_[child + 1].time_ns < heads_[child].time_ns) ++child;
        if (time_ns <= heads_[child].time_ns) break;
        heads_[std::exchange(index, child)] = {heads_[child].time_ns, heads_[child].queue};
    }
    heads_[index] = {time_ns, queue};
}

}  // namespace upc::pairing
