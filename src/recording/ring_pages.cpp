#include "uprobe-count/recording/ring_pages.hpp"

#include <algorithm>

#include "uprobe-count/base/bytes.hpp"

namespace upc::recording {
namespace {

constexpr std::size_t page_header_bytes = 16;
constexpr std::size_t data_bytes =
    RingPages::page_bytes - page_header_bytes - sizeof(std::uint64_t);
constexpr std::size_t longest_record_header_bytes = 16;

constexpr unsigned type_bits = 5;
constexpr unsigned delta_bits = 27;
constexpr std::size_t max_short_record_bytes = std::size_t{28} * 4;
constexpr std::uint32_t time_extend_type = 30;

// In a page's `commit`: events were lost before it, and their count follows its data.
constexpr std::uint64_t lost_flag = 1ULL << 31U;
constexpr std::uint64_t lost_count_flag = 1ULL << 30U;

}  // namespace

void RingPages::add(std::uint64_t time_ns, std::string_view record) {
    if (data_.size() + longest_record_header_bytes + record.size() > data_bytes) end_page();
    if (data_.empty()) first_ns_ = last_ns_ = time_ns;
    std::uint64_t delta_ns = time_ns - last_ns_;
    last_ns_ = time_ns;
    if (delta_ns >> delta_bits != 0) {
        append_binary<std::uint32_t>(data_, delta_ns << type_bits | time_extend_type);
        append_binary<std::uint32_t>(data_, delta_ns >> delta_bits);
        delta_ns = 0;
    }
    const bool is_short = record.size() <= max_short_record_bytes;
    append_binary<std::uint32_t>(data_, delta_ns << type_bits | (is_short ? record.size() / 4 : 0));
    if (!is_short) append_binary<std::uint32_t>(data_, record.size() + 4);
    data_ += record;
}

void RingPages::mark_lost(std::uint64_t events) {
    end_page();
    lost_events_ = events;
}

void RingPages::end_page() {
    if (data_.empty()) return;
    std::uint64_t commit = data_.size();
    if (lost_events_) commit |= lost_flag | (*lost_events_ != 0 ? lost_count_flag : 0);
    append_binary(data_, lost_events_.value_or(0));
    data_.resize(page_bytes - page_header_bytes);
    append_binary(out_, first_ns_);
    append_binary(out_, commit);
    out_ += data_;
    written_bytes_ += page_bytes;
    data_.clear();
    lost_events_.reset();
}

std::string repack(const PageBatch& batch) {
    std::string pages;
    RingPages packer(pages);
    std::uint64_t time_ns = 0;
    for (const RecordPlace& place : batch.records) {
        time_ns = std::max(time_ns, place.time_ns);
        if (place.is_gap()) {
            packer.mark_lost(place.offset);
        } else if (place.size_bytes <= RingPages::max_record_bytes) {
            packer.add(time_ns, text_of(batch.bytes_of(place)));
        }
    }
    packer.end_page();
    return pages;
}

}  // namespace upc::recording
