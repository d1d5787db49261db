#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "uprobe-count/recording/pages.hpp"

namespace upc::analysis {

// Puts the records of all CPUs in order of time. A gap comes right after its CPU's last record,
// since from then on something may be missing.
class Merger {
public:
    // Consecutive records of one CPU, or one gap. It lasts until the next call of next().
    struct Run {
        const recording::PageBatch* batch = nullptr;
        std::span<const recording::RecordPlace> records;
    };

    void add(std::unique_ptr<recording::PageBatch> batch);
    // No records when nothing up to that time is left.
    Run next(std::uint64_t until_ns);
    // A batch that has been read, or null.
    std::unique_ptr<recording::PageBatch> take_spent();

private:
    struct Queue {
        std::deque<std::unique_ptr<recording::PageBatch>> batches;
        std::size_t position = 0;  // in the first batch
        std::uint64_t last_ns = 0;
    };
    struct Head {
        std::uint64_t time_ns = 0;
        std::uint32_t cpu = 0;
    };

    void sink_first();
    void recycle(std::unique_ptr<recording::PageBatch> batch);

    std::deque<Queue> queues_;  // by CPU
    std::vector<Head> heads_;   // a heap of the queues that hold something, the earliest first
    std::unique_ptr<recording::PageBatch> in_use_;  // by the last run, and out of its queue
    std::vector<std::unique_ptr<recording::PageBatch>> spent_;
};

}  // namespace upc::analysis
