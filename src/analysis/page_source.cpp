#include "page_source.hpp"

#include <algorithm>
#include <system_error>

namespace upc::analysis {
namespace {

// Smaller batches cost more system calls and wake-ups; bigger ones fall out of the cache.
constexpr std::size_t max_batch_bytes = 256U << 10U;
constexpr std::size_t all_cpus_bytes = 8U << 20U;
constexpr std::size_t max_ready_batches = 8;
// Below this, starting a thread takes longer than it saves.
constexpr std::uint64_t read_ahead_bytes = 2U << 20U;

}  // namespace

PageSource::PageSource(std::vector<recording::PageFile> files,
                       std::map<std::uint32_t, std::uint64_t>& offsets,
                       recording::PageDecoder decoder, std::uint32_t page_bytes)
    : decoder_(std::move(decoder)) {
    std::uint64_t unread_bytes = 0;
    for (recording::PageFile& file : files) {
        std::uint64_t& offset = offsets[file.cpu];
        if (offset >= file.size_bytes) continue;
        unread_bytes += file.size_bytes - offset;
        const std::uint64_t begin = std::exchange(offset, file.size_bytes);
        cursors_.push_back({std::move(file), begin});
    }
    const std::size_t share = std::min(max_batch_bytes, all_cpus_bytes / (cursors_.size() + 1));
    batch_bytes_ = std::max<std::size_t>(share / page_bytes, 1) * page_bytes;
    if (unread_bytes < read_ahead_bytes) return;
    try {
        reader_ = std::thread(&PageSource::read_ahead, this);
    } catch (const std::system_error&) {
        return;  // at the limit of threads: next() reads by itself
    }
}

PageSource::~PageSource() {
    if (!reader_.joinable()) return;
    {
        const std::lock_guard lock(mutex_);
        stopping_ = true;
    }
    changed_.notify_all();
    reader_.join();
}

Result<PageSource::Delivery> PageSource::read(std::unique_ptr<recording::PageBatch> batch) {
    if (cursors_.empty()) return Delivery();
    if (!batch) batch = std::make_unique<recording::PageBatch>();
    const auto cursor = std::ranges::min_element(cursors_, {}, &Cursor::reached_ns);
    batch->cpu = cursor->file.cpu;
    batch->pages.resize(batch_bytes_);
    TRY(cursor->file.read(cursor->offset, batch->pages));
    decoder_.split(*batch);
    cursor->offset += batch_bytes_;
    for (auto record = batch->records.rbegin(); record != batch->records.rend(); ++record) {
        cursor->reached_ns = std::max(cursor->reached_ns, record->time_ns);
        if (!record->is_gap()) break;
    }
    if (cursor->offset >= cursor->file.size_bytes) cursors_.erase(cursor);
    const auto behind = std::ranges::min_element(cursors_, {}, &Cursor::reached_ns);
    return Delivery{std::move(batch), cursors_.empty() ? UINT64_MAX : behind->reached_ns};
}

void PageSource::read_ahead() {
    for (bool more = true; more;) {
        std::unique_ptr<recording::PageBatch> batch;
        std::unique_lock lock(mutex_);
        if (ready_.size() >= max_ready_batches) {
            changed_.wait(lock,
                          [&] { return stopping_ || ready_.size() <= max_ready_batches / 2; });
        }
        if (stopping_) return;
        if (!spent_.empty()) {
            batch = std::move(spent_.back());
            spent_.pop_back();
        }
        lock.unlock();
        Result<Delivery> delivery = read(std::move(batch));
        more = delivery && delivery->batch;
        lock.lock();
        ready_.push_back(std::move(delivery));
        lock.unlock();
        changed_.notify_all();
    }
}

Result<PageSource::Delivery> PageSource::next(std::unique_ptr<recording::PageBatch> spent) {
    if (!reader_.joinable()) return read(std::move(spent));
    std::unique_lock lock(mutex_);
    if (spent) spent_.push_back(std::move(spent));
    changed_.wait(lock, [&] { return !ready_.empty(); });
    Result<Delivery> delivery = std::move(ready_.front());
    ready_.pop_front();
    if (ready_.size() == max_ready_batches / 2) changed_.notify_all();
    return delivery;
}

}  // namespace upc::analysis
