#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/base/result.hpp"

struct kbuffer;

namespace upc::recording {

// A record within a batch, or the mark of a gap.
struct RecordPlace {
    std::uint64_t time_ns = 0;     // a gap has none
    std::uint32_t offset = 0;      // of a gap: how many records were lost, or 0 if that is unknown
    std::uint32_t size_bytes = 0;  // at least common_header_bytes; 0 for a gap

    [[nodiscard]] bool is_gap() const { return size_bytes == 0; }
};

// Consecutive pages of one CPU.
struct PageBatch {
    std::uint32_t cpu = 0;
    std::vector<std::uint8_t> pages;  // under 4 GiB
    std::vector<RecordPlace> records;
    std::uint64_t damaged_pages = 0;  // each also has a gap in `records`
    std::uint64_t file_offset = 0;    // of `pages`, where they come from a recording

    [[nodiscard]] Bytes bytes_of(const RecordPlace& place) const {
        return {pages.data() + place.offset, place.size_bytes};
    }
};

// Finds the records in the kernel's ring-buffer pages, whatever bytes they hold.
class PageDecoder {
public:
    // `header_page` is the kernel's file of that name; empty means the usual 64-bit layout.
    static Result<PageDecoder> create(std::string_view header_page, std::uint32_t page_bytes);

    // Fills `records` and `damaged_pages` from `pages`. If given, `last_ns` is the time of the
    // CPU's last record so far, and is kept up to date; a page that does not go past it is damaged
    // too.
    void split(PageBatch& batch, std::uint64_t* last_ns = nullptr) const;
    [[nodiscard]] std::uint32_t page_bytes() const { return page_bytes_; }

private:
    struct Deleter {
        void operator()(kbuffer* buffer) const;
    };

    PageDecoder(std::uint32_t page_bytes, std::uint32_t commit_bytes);
    bool split_page(PageBatch& batch, std::uint32_t page_offset) const;

    std::unique_ptr<kbuffer, Deleter> buffer_;
    std::uint32_t page_bytes_;
    std::uint32_t commit_bytes_;
};

}  // namespace upc::recording
