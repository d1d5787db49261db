#include "page_source.hpp"

#include <algorithm>
#include <utility>

namespace upc::pairing {
namespace {

// Smaller batches cost more system calls; bigger ones fall out of the cache.
constexpr std::size_t max_batch_bytes = 128U << 10U;
constexpr std::size_t all_cpus_bytes = 8U << 20U;

}  // namespace

PageSource::PageSource(std::span<const recording::PageFile> files,
                       std::map<std::uint32_t, Position>& positions, recording::PageDecoder decoder,
                       std::uint32_t page_bytes, std::uint64_t until_ns)
    : decoder_(std::move(decoder)), page_bytes_(page_bytes), until_ns_(until_ns) {
    for (const recording::PageFile& file : files) {
        Position& position = positions[file.cpu];
        if (position.offset < file.end()) cursors_.push_back({&file, &position});
    }
    const std::size_t share = std::min(max_batch_bytes, all_cpus_bytes / (cursors_.size() + 1));
    batch_bytes_ = std::max<std::size_t>(share / page_bytes, 1) * page_bytes;
}

std::uint64_t PageSource::unread_bytes() const {
    std::uint64_t sum = 0;
    for (const Cursor& cursor : cursors_) sum += cursor.file->end() - cursor.position->offset;
    return sum;
}

Result<> PageSource::read_batch(Sequencer& sequencer) {
    const auto cursor = std::ranges::min_element(cursors_, {}, &Cursor::reached_ns);
    std::unique_ptr<recording::PageBatch> batch = sequencer.spare_batch();
    batch->cpu = cursor->file->cpu;
    batch->pages.resize(batch_bytes_);
    Position& position = *cursor->position;
    const std::uint64_t skipped_bytes = position.offset % page_bytes_;
    batch->file_offset = position.offset -= skipped_bytes;
    const std::uint64_t left_bytes = cursor->file->end() - position.offset;
    TRY(cursor->file->read(position.offset, batch->pages));
    decoder_.split(*batch, &position.last_ns);
    std::vector<recording::RecordPlace>& records = batch->records;
    if (skipped_bytes != 0) {
        records.erase(records.begin(), std::ranges::find_if(records, [&](const auto& place) {
                          return !place.is_gap() && place.offset >= skipped_bytes;
                      }));
    }
    if (std::exchange(position.follows_hole, false)) records.emplace(records.begin());
    if (batch->pages.size() >= std::min<std::uint64_t>(left_bytes, batch_bytes_)) {
        position.offset += batch->pages.size();
    } else {
        // The file has been cut since it was opened.
        batch->damaged_pages += left_bytes / page_bytes_ - batch->pages.size() / page_bytes_;
        batch->records.push_back({});
        position.offset += left_bytes;
    }
    for (auto record = batch->records.rbegin(); record != batch->records.rend(); ++record) {
        cursor->reached_ns = std::max(cursor->reached_ns, record->time_ns);
        if (!record->is_gap()) break;
    }
    if (position.offset >= cursor->file->end()) cursors_.erase(cursor);
    sequencer.add(std::move(batch));
    return {};
}

Result<bool> PageSource::fill(Sequencer& sequencer, RecordBatch& batch) {
    if (needs_pages_ && !cursors_.empty()) TRY(read_batch(sequencer));
    std::uint64_t reached_ns = UINT64_MAX;
    for (const Cursor& cursor : cursors_) reached_ns = std::min(reached_ns, cursor.reached_ns);
    sequencer.fill(batch, std::min(reached_ns, until_ns_));
    needs_pages_ = batch.complete_until_ns.has_value();
    return !needs_pages_ || (!cursors_.empty() && reached_ns <= until_ns_);
}

}  // namespace upc::pairing
