#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "uprobe-count/recording/pages.hpp"
#include "uprobe-count/recording/reader.hpp"

namespace upc::analysis {

// Reads a part's page files in step, always from the CPU that is furthest behind, so that the
// merger never holds much. For big files it reads and splits ahead on a thread of its own, which
// takes about as long as pairing does.
class PageSource {
public:
    struct Delivery {
        std::unique_ptr<recording::PageBatch> batch;  // null at the end
        std::uint64_t complete_until_ns = 0;          // no later batch has an earlier record
    };

    // `offsets`, by CPU, says where to begin, and is moved to the files' ends.
    PageSource(std::vector<recording::PageFile> files,
               std::map<std::uint32_t, std::uint64_t>& offsets, recording::PageDecoder decoder,
               std::uint32_t page_bytes);
    PageSource(const PageSource&) = delete;
    PageSource& operator=(const PageSource&) = delete;
    ~PageSource();

    // `spent` may be null.
    Result<Delivery> next(std::unique_ptr<recording::PageBatch> spent);

private:
    struct Cursor {
        recording::PageFile file;
        std::uint64_t offset = 0;
        std::uint64_t reached_ns = 0;
    };

    Result<Delivery> read(std::unique_ptr<recording::PageBatch> batch);
    void read_ahead();

    std::vector<Cursor> cursors_;  // those with pages left
    recording::PageDecoder decoder_;
    std::size_t batch_bytes_ = 0;

    std::mutex mutex_;  // of the three below
    std::deque<Result<Delivery>> ready_;
    std::vector<std::unique_ptr<recording::PageBatch>> spent_;
    bool stopping_ = false;
    std::condition_variable changed_;
    std::thread reader_;
};

}  // namespace upc::analysis
