#include "merger.hpp"

#include <algorithm>

namespace upc::pairing {
namespace {

// 146 years. Differences of times below it fit a signed number.
constexpr std::uint64_t latest_time_ns = std::uint64_t{1} << 62U;

}  // namespace

void Merger::add(std::unique_ptr<recording::PageBatch> batch) {
    const std::uint32_t cpu = batch->cpu;
    while (queues_.size() <= cpu) {
        heads_.push_back({.cpu = static_cast<std::uint32_t>(queues_.size())});
        queues_.emplace_back();
    }
    Queue& queue = queues_[cpu];
    std::uint64_t last_ns = queue.last_ns;
    for (recording::RecordPlace& record : batch->records) {
        if (!record.is_gap()) last_ns = std::clamp(record.time_ns, last_ns, latest_time_ns);
        record.time_ns = last_ns;
    }
    queue.last_ns = last_ns;
    queue.batches.push_back(std::move(batch));
    if (queue.batches.size() > 1) return;
    const auto head = std::ranges::find(heads_, cpu, &Head::cpu);
    *head = head_of(cpu);
    std::ranges::push_heap(heads_.begin(), head + 1, std::greater(), &Head::time_ns);
}

Merger::Head Merger::head_of(std::uint32_t cpu) const {
    if (queues_[cpu].batches.empty()) return {.cpu = cpu};
    const recording::PageBatch& batch = *queues_[cpu].batches.front();
    return {batch.records.front().time_ns, {&batch, batch.records.data()}, cpu};
}

Merger::Item Merger::next(std::uint64_t until_ns, std::unique_ptr<recording::PageBatch>& finished) {
    if (heads_.empty() || heads_[0].time_ns > std::min(until_ns, latest_time_ns)) return {};
    Head& head = heads_[0];
    const Item item = head.item;
    if (item.place == &item.batch->records.back()) {
        finished = std::move(queues_[head.cpu].batches.front());
        queues_[head.cpu].batches.pop_front();
        head = head_of(head.cpu);
    } else {
        head.time_ns = (++head.item.place)->time_ns;
    }
    sift_down();
    return item;
}

// The first head stays ahead of its equals, so that nothing comes between a record and its gap.
void Merger::sift_down() {
    for (std::size_t index = 0, child = 1; child < heads_.size(); child = 2 * index + 1) {
        if (child + 1 < heads_.size() && heads_[child + 1].time_ns < heads_[child].time_ns) ++child;
        if (heads_[index].time_ns <= heads_[child].time_ns) break;
        std::swap(heads_[index], heads_[child]);
        index = child;
    }
}

}  // namespace upc::pairing
