// One CPU's pages are a single sequence of bytes. A part that is kept to a size stores it in
// segments, each named by the offset at which it begins, so that the oldest can be removed.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/recording/pages.hpp"

namespace upc::recording {

struct PageSegment {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;  // of its whole pages
    std::string path;
    Descriptor file;  // closed if the limit on open files is near; it is then opened by its path
    std::uint64_t inode = 0;
};

// The pages of one CPU, as they were when it was opened.
struct PageFile {
    std::uint32_t cpu = 0;
    std::vector<PageSegment> segments;  // in order; at least one

    [[nodiscard]] std::uint64_t begin() const { return segments.front().begin; }
    [[nodiscard]] std::uint64_t end() const { return segments.back().end; }
    // Fills `into`, which comes back shorter at the end, and where a segment is missing or has been
    // cut or replaced since.
    Result<> read(std::uint64_t offset, std::vector<std::uint8_t>& into) const;
    // The time of the last record before the end of a page. 0 if that page is not there.
    [[nodiscard]] std::uint64_t time_before(std::uint64_t offset, const PageDecoder& decoder) const;
};

// In order of CPU.
Result<std::vector<PageFile>> open_pages(const std::string& part_directory,
                                         std::uint32_t page_bytes);

// The size of the whole pages that were ever stored, and of those that are still there.
std::uint64_t written_bytes(std::span<const PageFile> files);
std::uint64_t kept_bytes(std::span<const PageFile> files);

}  // namespace upc::recording
