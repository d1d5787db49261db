#include "merger.hpp"

#include <algorithm>

namespace upc::pairing {
namespace {

// 146 years. Differences of times below it fit a signed number.
constexpr std::uint64_t latest_time_ns = std::uint64_t{1} << 62U;

}  // namespace

void Merger::add(std::unique_ptr<recording::PageBatch> batch) {
    const std::uint32_t cpu = batch->cpu;
    // next() looks at two.
    while (queues_.size() <= std::max<std::size_t>(cpu, 1)) {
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
    return {
        batch.records.front().time_ns, {&batch, batch.records.data()}, &batch.records.back(), cpu};
}

std::uint64_t Merger::time_at(std::size_t index) const {
    return index < heads_.size() ? heads_[index].time_ns : UINT64_MAX;
}

std::span<const Merger::Item> Merger::next(std::uint64_t until_ns,
                                           std::unique_ptr<recording::PageBatch>& finished) {
    until_ns = std::min(until_ns, latest_time_ns);
    std::size_t count = 0;
    while (count < items_.size() && !finished_ && time_at(0) <= until_ns) {
        const std::size_t second = time_at(2) < time_at(1) ? 2 : 1;
        const std::uint64_t third_ns =
            std::min({time_at(3 - second), time_at(2 * second + 1), time_at(2 * second + 2)});
        count = interleave(heads_[0], heads_[second], std::min(until_ns, third_ns), count);
        sink(second);
        sink(0);
    }
    finished = std::move(finished_);
    return {items_.data(), count};
}

// Busy CPUs take turns record by record, in no order that a branch predictor could learn. So the
// earliest two are chosen between by an index, and the heap is left alone meanwhile.
std::size_t Merger::interleave(Head& one, Head& other, std::uint64_t until_ns, std::size_t count) {
    const std::array<Head*, 2> heads = {&one, &other};
    while (count < items_.size()) {
        Head& head = *heads[other.time_ns < one.time_ns ? 1 : 0];
        if (head.time_ns > until_ns) break;
        const recording::RecordPlace* const place = head.item.place;
        items_[count++] = {head.item.batch, place};
        if (place == head.last) {
            finished_ = std::move(queues_[head.cpu].batches.front());
            queues_[head.cpu].batches.pop_front();
            head = head_of(head.cpu);
            break;
        }
        head.item.place = place + 1;
        head.time_ns = place[1].time_ns;
    }
    return count;
}

void Merger::sink(std::size_t index) {
    for (std::size_t child = 2 * index + 1; child < heads_.size(); child = 2 * index + 1) {
        child += time_at(child + 1) < heads_[child].time_ns ? 1 : 0;
        if (heads_[index].time_ns <= heads_[child].time_ns) break;
        std::swap(heads_[index], heads_[child]);
        index = child;
    }
}

}  // namespace upc::pairing
