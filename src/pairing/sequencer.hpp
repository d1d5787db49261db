#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cost_factor.hpp"
#include "site_table.hpp"
#include "uprobe-count/pairing/merger.hpp"
#include "uprobe-count/recording/archive.hpp"
#include "uprobe-count/recording/events.hpp"

namespace upc::pairing {

// A record or a gap.
struct MergedRecord {
    static constexpr std::uint32_t not_shared = UINT32_MAX;

    const SiteRules* site = nullptr;                 // only for a whole record of a known probe
    const recording::EventLayout* layout = nullptr;  // null for a gap, and for a record to ignore
    const std::uint8_t* data = nullptr;              // null for a gap
    std::uint64_t time_ns = 0;
    std::uint32_t size = 0;  // in bytes; of a gap, how many records were lost, if known
    model::SiteCost cost;    // of the hit, by its CPU's cost factor
    std::int32_t tid = 0;
    std::uint32_t cpu = 0;
    // Its generation, while the same hit may also have made a record in another.
    std::uint32_t shared_generation = not_shared;

    [[nodiscard]] bool is_gap() const { return data == nullptr; }
    [[nodiscard]] Bytes bytes() const { return {data, size}; }
    [[nodiscard]] std::uint64_t field(model::FieldIndex index) const {
        return layout->fields[index].number(bytes());
    }
};

// Records that follow each other in time. They point into pages that are freed with this batch
// or a later one, so batches are used in order.
struct RecordBatch {
    // Fewer cost more hand-overs between threads; more fall out of the cache.
    static constexpr std::size_t max_records = 4096;

    std::vector<MergedRecord> records;
    std::unique_ptr<recording::PageBatch> finished;  // whose last record is here; may be null
    std::uint64_t damaged_pages = 0;
    std::optional<std::uint64_t> complete_until_ns;  // no record up to then is still to come
};

// The first half of a pipeline: puts the records of all CPUs in order, and says what each is.
class Sequencer {
public:
    // Neither may be updated while a batch is being filled.
    Sequencer(const recording::EventLayouts& layouts, const SiteTable& table)
        : layouts_(layouts), table_(table) {}

    // To fill with pages and add.
    std::unique_ptr<recording::PageBatch> spare_batch();
    void add(std::unique_ptr<recording::PageBatch> batch);
    // Replaces what the batch held. Every CPU's pages up to that time must have been added.
    void fill(RecordBatch& batch, std::uint64_t until_ns);
    [[nodiscard]] const Merger& merger() const { return merger_; }
    // What it has learnt of the probes' cost. The records that wait are not part of a checkpoint.
    void pack(recording::Archive& archive) { archive(cost_factors_, approaches_); }

private:
    void look_up(const Merger::Item& item, MergedRecord& record);
    void recycle(std::unique_ptr<recording::PageBatch> batch);

    const recording::EventLayouts& layouts_;
    const SiteTable& table_;
    Merger merger_;
    std::vector<CostFactors> cost_factors_;  // by CPU
    std::vector<Approach> approaches_;       // by site
    std::vector<std::unique_ptr<recording::PageBatch>> spare_;
    std::uint64_t damaged_pages_ = 0;  // since the last fill()
};

}  // namespace upc::pairing
