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
    if (batch->cpu >= cost_factors_.size()) cost_factors_.resize(batch->cpu + 1);
    batch->records.empty() ? recycle(std::move(batch)) : merger_.add(std::move(batch));
}

void Sequencer::look_up(const Merger::Item& item, MergedRecord& record) {
    const recording::RecordPlace& place = *item.place;

    record.time_ns = place.time_ns;
    record.cpu = item.batch->cpu;
    if (place.is_gap()) {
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
    CostFactors& factors = cost_factors_[record.cpu];
    if (table_.cost_sampling && record.tid == table_.cost_sampling->tid) {
        if (number == model::trial_tag) factors.add_sample(place.time_ns, *table_.cost_sampling);
        record.layout = nullptr;
        return;
    }
    if (number >= table_.tags.size()) return;
    const TagRules& tag = table_.tags[number];
    if (tag.is_withdrawn) {
        record.layout = nullptr;
        return;
    }
    if (tag.site == nullptr || layout->fields.size() < tag.site->field_count) return;
    record.site = tag.site;
    record.cost =
        factors.cost_of(*tag.site, approaches_[tag.site->index], record.tid, place.time_ns);
    record.shared_generation =
        place.time_ns < tag.shared_until_ns ? tag.generation : MergedRecord::not_shared;
}

void Sequencer::fill(RecordBatch& batch, std::uint64_t until_ns) {
    approaches_.resize(table_.sites.size());
    recycle(std::move(batch.finished));
    batch.damaged_pages = std::exchange(damaged_pages_, 0);
    batch.complete_until_ns.reset();
    batch.records.clear();
    while (!batch.finished && batch.records.size() < RecordBatch::max_records) {
        const Merger::Item item = merger_.next(until_ns, batch.finished);
        if (item.batch == nullptr) {
            batch.complete_until_ns = until_ns;
            return;
        }
        look_up(item, batch.records.emplace_back());
    }
}

}  // namespace upc::pairing
