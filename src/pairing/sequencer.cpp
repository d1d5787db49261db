#include "sequencer.hpp"

#include <utility>

namespace upc::pairing {
namespace {

// Enough to refill without allocating; more would only hold memory after a burst.
constexpr std::size_t max_spare_batches = 8;

}  // namespace

std::unique_ptr<recording::PageBatch> Sequencer::spare_batch() {
    if (spare_.empty()) return std::make_unique<recording::PageBatch>();
    std::unique_ptr<recording::PageBatch> batch = std::move(spare_.back());
    spare_.pop_back();
    return batch;
}

void Sequencer::recycle(std::unique_ptr<recording::PageBatch> batch) {
    if (batch && spare_.size() < max_spare_batches) spare_.push_back(std::move(batch));
}

void Sequencer::add(std::unique_ptr<recording::PageBatch> batch) {
    damaged_pages_ += batch->damaged_pages;
    if (batch->cpu >= paces_.size()) paces_.resize(batch->cpu + 1);
    batch->records.empty() ? recycle(std::move(batch)) : merger_.add(std::move(batch));
}

[[gnu::always_inline]] inline void Sequencer::look_up(const Merger::Item& item, Record& record) {
    const recording::RecordPlace& place = *item.place;
    record.site = nullptr;
    record.time_ns = place.time_ns;
    record.cpu = item.batch->cpu;
    if (place.is_gap()) [[unlikely]] {
        record.layout = nullptr;
        record.data = nullptr;
        record.size = place.offset;
        return;
    }
    const Bytes bytes = item.batch->bytes_of(place);
    const recording::EventLayout* const layout = layouts_.of(bytes);
    record.layout = layout;
    record.data = bytes.data();
    record.size = place.size_bytes;
    record.tid = recording::thread_id_of(bytes);
    if (layout == nullptr || layout->kind != recording::EventLayout::Kind::probe ||
        bytes.size() < layout->fixed_bytes) {
        return;
    }
    const std::uint64_t number = layout->tag.number(bytes);
    CpuPace& pace = paces_[record.cpu];
    if (table_.pace_sampling && record.tid == table_.pace_sampling->tid) [[unlikely]] {
        if (number == model::trial_tag) pace.add_sample(place.time_ns, *table_.pace_sampling);
        record.layout = nullptr;
        return;
    }
    if (number >= table_.tags.size()) return;
    const Tag& tag = table_.tags[number];
    if (tag.site == nullptr || layout->fields.size() < tag.site->field_count) return;
    record.site = tag.site;
    record.cost = pace.cost_of(*tag.site, approaches_[tag.site->index], record.tid, place.time_ns);
    record.shared_generation =
        place.time_ns < tag.shared_until_ns ? tag.generation : Record::not_shared;
    if (const std::optional<Step>& step = tag.site->sole_step) {
        record.frame_address = record.field(step->frame.field) + step->frame.offset;
    }
}

// Looking a record up is a chain of loads. In a loop of their own the chains overlap, and no
// mispredicted branch of the merger's has to wait for one.
void Sequencer::fill(Stretch& stretch, std::uint64_t until_ns) {
    approaches_.resize(table_.sites.size());
    recycle(std::move(stretch.finished));
    stretch.damaged_pages = std::exchange(damaged_pages_, 0);
    stretch.complete_until_ns.reset();
    stretch.count = 0;
    while (!stretch.finished && stretch.count + Merger::max_items <= Stretch::max_records) {
        const std::span<const Merger::Item> items = merger_.next(until_ns, stretch.finished);
        if (items.empty()) {
            stretch.complete_until_ns = until_ns;
            return;
        }
        Record* record = &stretch.storage[stretch.count];
        for (const Merger::Item& item : items) {
            // The other thread had it last.
            __builtin_prefetch(record + Stretch::lookahead, 1);
            look_up(item, *record++);
        }
        stretch.count += items.size();
    }
}

}  // namespace upc::pairing
