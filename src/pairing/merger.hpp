#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "uprobe-count/recording/pages.hpp"

namespace upc::pairing {

// Puts the records of all CPUs in order of time. A gap comes right after its CPU's last record,
// since from then on something may be missing.
class Merger {
public:
    // A record or a gap.
    struct Item {
        const recording::PageBatch* batch = nullptr;
        const recording::RecordPlace* place = nullptr;
    };

    static constexpr std::size_t max_items = 256;

    // The batch must have a record or a gap.
    void add(std::unique_ptr<recording::PageBatch> batch);
    // The next few, which last until the next call. None when nothing up to that time is left. They
    // end with a batch's last, if they have one, and that batch then goes to `finished`.
    std::span<const Item> next(std::uint64_t until_ns,
                               std::unique_ptr<recording::PageBatch>& finished);

private:
    struct Queue {
        std::deque<std::unique_ptr<recording::PageBatch>> batches;
        std::uint64_t last_ns = 0;
    };
    // How far one CPU's first batch has been read.
    struct Head {
        std::uint64_t time_ns = UINT64_MAX;  // of `item`; this value if the CPU has none
        Item item;
        const recording::RecordPlace* last = nullptr;
        std::uint32_t cpu = 0;
    };

    [[nodiscard]] Head head_of(std::uint32_t cpu) const;
    [[nodiscard]] std::uint64_t time_at(std::size_t index) const;
    std::size_t interleave(Head& one, Head& other, std::uint64_t until_ns, std::size_t count);
    void sink(std::size_t index);

    std::deque<Queue> queues_;  // by CPU
    std::vector<Head> heads_;   // a heap, the earliest first, with one for each queue
    std::array<Item, max_items> items_;
    std::unique_ptr<recording::PageBatch> finished_;  // by the items so far
};

}  // namespace upc::pairing
