#include "merger.hpp"

#include <algorithm>

namespace upc::analysis {
namespace {

// 146 years. Differences of times below it fit a signed number.
constexpr std::uint64_t latest_time_ns = std::uint64_t{1} << 62U;
// Enough to refill without allocating; more would only hold memory after a burst.
constexpr std::size_t max_spent_batches = 8;

}  // namespace

void Merger::add(std::unique_ptr<recording::PageBatch> batch) {
    if (batch->records.empty()) return recycle(std::move(batch));
    if (batch->cpu >= queues_.size()) queues_.resize(batch->cpu + 1);
    Queue& queue = queues_[batch->cpu];
    std::uint64_t last_ns = queue.last_ns;
    for (recording::RecordPlace& record : batch->records) {
        if (!record.is_gap()) last_ns = std::clamp(record.time_ns, last_ns, latest_time_ns);
        record.time_ns = last_ns;
    }
    queue.last_ns = last_ns;
    if (queue.batches.empty()) {
        heads_.push_back({batch->records.front().time_ns, batch->cpu});
        std::ranges::push_heap(heads_, std::greater(), &Head::time_ns);
    }
    queue.batches.push_back(std::move(batch));
}

Merger::Run Merger::next(std::uint64_t until_ns) {
    if (in_use_) recycle(std::move(in_use_));
    if (heads_.empty() || heads_[0].time_ns > until_ns) return {};
    for (std::size_t child = 1; child < 3 && child < heads_.size(); ++child) {
        until_ns = std::min(until_ns, heads_[child].time_ns);
    }
    Queue& queue = queues_[heads_[0].cpu];
    const recording::PageBatch* const batch = queue.batches.front().get();
    const recording::RecordPlace* const first = batch->records.data() + queue.position;
    const recording::RecordPlace* const end = batch->records.data() + batch->records.size();
    const recording::RecordPlace* past = first + 1;
    if (!first->is_gap()) {
        while (past != end && past->time_ns <= until_ns && !past->is_gap()) ++past;
    }

    if (past != end) {
        queue.position += past - first;
        heads_[0].time_ns = past->time_ns;
    } else {
        in_use_ = std::move(queue.batches.front());
        queue.batches.pop_front();
        queue.position = 0;
        if (queue.batches.empty()) {
            heads_[0] = heads_.back();
            heads_.pop_back();
        } else {
            heads_[0].time_ns = queue.batches.front()->records.front().time_ns;
        }
    }
    sink_first();
    return {batch, {first, past}};
}

// Cheaper than a pop and a push, and this runs for nearly every record when CPUs take turns.
void Merger::sink_first() {
    for (std::size_t at = 0, child = 1; child < heads_.size(); at = child, child = 2 * at + 1) {
        if (child + 1 < heads_.size() && heads_[child + 1].time_ns < heads_[child].time_ns) ++child;
        if (heads_[at].time_ns <= heads_[child].time_ns) break;
        std::swap(heads_[at], heads_[child]);
    }
}

void Merger::recycle(std::unique_ptr<recording::PageBatch> batch) {
    if (spent_.size() < max_spent_batches) spent_.push_back(std::move(batch));
}

std::unique_ptr<recording::PageBatch> Merger::take_spent() {
    if (spent_.empty()) return nullptr;
    std::unique_ptr<recording::PageBatch> batch = std::move(spent_.back());
    spent_.pop_back();
    return batch;
}

}  // namespace upc::analysis
