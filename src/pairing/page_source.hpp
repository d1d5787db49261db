#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "sequencer.hpp"
#include "uprobe-count/recording/pages.hpp"
#include "uprobe-count/recording/reader.hpp"

namespace upc::pairing {

// Feeds a part's page files to a sequencer, always from the CPU that is furthest behind, so that
// the merger never holds much.
class PageSource {
public:
    // How far one CPU's file has been read.
    struct Position {
        std::uint64_t offset = 0;  // of a page or, from a checkpoint, of a record
        std::uint64_t last_ns = 0;
        bool follows_hole = false;  // the pages before it were gone
    };

    // `positions`, by CPU, says where to begin, and moves as pages are read. Records after
    // `until_ns` stay in the sequencer or in the files, which must outlive this.
    PageSource(std::span<const recording::PageFile> files,
               std::map<std::uint32_t, Position>& positions, recording::PageDecoder decoder,
               std::uint32_t page_bytes, std::uint64_t until_ns);

    [[nodiscard]] std::uint64_t unread_bytes() const;
    // Says whether another batch follows.
    Result<bool> fill(Sequencer& sequencer, RecordBatch& batch);

private:
    struct Cursor {
        const recording::PageFile* file = nullptr;
        Position* position = nullptr;
        std::uint64_t reached_ns = 0;
    };

    Result<> read_batch(Sequencer& sequencer);

    std::vector<Cursor> cursors_;  // those with pages left
    recording::PageDecoder decoder_;
    std::uint32_t page_bytes_;
    std::size_t batch_bytes_ = 0;
    std::uint64_t until_ns_;
    bool needs_pages_ = true;
};

}  // namespace upc::pairing
