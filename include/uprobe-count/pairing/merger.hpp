#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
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

    // The batch must have a record or a gap.
    void add(std::unique_ptr<recording::PageBatch> batch);
    // The next one up to that time, or one with no batch. If it is the last of its batch, that
    // batch
    // goes to `finished`.
    Item next(std::uint64_t until_ns, std::unique_ptr<recording::PageBatch>& finished);
    // The place in its file of the CPU's next record, if any is left here.
    [[nodiscard]] std::optional<std::uint64_t> next_offset(std::uint32_t cpu) const;

private:
    struct Queue {
        std::deque<std::unique_ptr<recording::PageBatch>> batches;
        Item next;  // in the first batch
        std::uint64_t last_ns = 0;
    };
    // A CPU that has records left, and the time of its next.
    struct Head {
        std::uint64_t time_ns = 0;
        Queue* queue = nullptr;
    };

    void replace_first(std::uint64_t time_ns, Queue* queue);

    std::deque<Queue> queues_;  // by CPU
    std::vector<Head> heads_;   // a heap, the earliest first
};

}  // namespace upc::pairing
