// A page is a time stamp, a word with the length of its data and two flags for lost records, and
// then entries: records, padding, and extensions of the time.
//
// libtraceevent's kbuffer decodes every entry. It has two ways to do that. kbuffer_next_event()
// believes the lengths in a page, so a damaged one makes it loop for ever or read out of bounds,
// and kbuffer_missed_events() forgets a loss if the page begins with an extension of the time.
// kbuffer_raw_get() decodes one entry at a time, which lets us check each before going on. So we
// use that, and read only the page's length word ourselves.
#include "uprobe-count/recording/pages.hpp"

#include <event-parse.h>
extern "C" {
#include <kbuffer.h>
}

#include <algorithm>
#include <span>
#include <string>

#include "limits.hpp"
#include "uprobe-count/recording/events.hpp"

namespace upc::recording {
namespace {

constexpr std::uint32_t stamp_bytes = 8;
// From the kernel's ring_buffer.c.
constexpr std::uint32_t missed_events_flag = 1U << 31U;
constexpr std::uint32_t missed_count_flag = 1U << 30U;
constexpr std::uint32_t length_mask = (1U << 27U) - 1;
constexpr std::uint64_t absolute_stamp_mask = (std::uint64_t{1} << 59U) - 1;

// The size of the length word, which is the kernel's long. 0 if the text does not say.
int commit_bytes_in(std::string header_page) {
    const std::unique_ptr<tep_handle, decltype(&tep_free)> parser(tep_alloc(), tep_free);
    if (!parser || header_page.size() > max_format_bytes) return 0;
    tep_parse_header_page(parser.get(), header_page.data(), header_page.size(),
                          sizeof(std::uint64_t));
    return tep_get_header_page_size(parser.get());
}

// A CPU's records are in order of time, so a page that ends no later than the one before it is
// repeated or misplaced. Only a coarse clock gives several records the very same time.
bool advances(std::span<const RecordPlace> page, std::uint64_t& last_ns) {
    if (!page.empty() && page.front().is_gap()) page = page.subspan(1);
    if (page.empty()) return true;
    if (page.back().time_ns <= last_ns && (page.front().time_ns < last_ns || page.size() == 1))
        return false;
    last_ns = page.back().time_ns;
    return true;
}

}  // namespace

void PageDecoder::Deleter::operator()(kbuffer* buffer) const {
    kbuffer_free(buffer);
}

PageDecoder::PageDecoder(std::uint32_t page_bytes, std::uint32_t commit_bytes)
    : buffer_(kbuffer_alloc(commit_bytes == 4 ? KBUFFER_LSIZE_4 : KBUFFER_LSIZE_8,
                            KBUFFER_ENDIAN_LITTLE)),
      page_bytes_(page_bytes),
      commit_bytes_(commit_bytes) {}

Result<PageDecoder> PageDecoder::create(std::string_view header_page, std::uint32_t page_bytes) {
    if (page_bytes < min_page_bytes || page_bytes > max_page_bytes) {
        return error("pages of {} bytes are outside the limits of {} to {}", page_bytes,
                     min_page_bytes, max_page_bytes);
    }
    const int commit_bytes = commit_bytes_in(std::string(header_page));
    if (commit_bytes != 4 && commit_bytes != 8) {
        return error("cannot read the kernel's description of its pages, events/header_page");
    }
    PageDecoder decoder(page_bytes, commit_bytes);
    if (!decoder.buffer_) return error("out of memory");
    return decoder;
}

void PageDecoder::split(PageBatch& batch, std::uint64_t* last_ns) const {
    batch.records.clear();
    batch.damaged_pages = 0;
    for (std::size_t offset = 0; offset + page_bytes_ <= batch.pages.size();
         offset += page_bytes_) {
        const std::size_t before = batch.records.size();
        if (split_page(batch, offset) &&
            (last_ns == nullptr || advances(std::span(batch.records).subspan(before), *last_ns))) {
            continue;
        }
        // Nothing in a damaged page is believed, its time included.
        batch.records.resize(before);
        batch.records.push_back({});
        ++batch.damaged_pages;
    }
}

bool PageDecoder::split_page(PageBatch& batch, std::uint32_t page_offset) const {
    std::uint8_t* const page = batch.pages.data() + page_offset;
    std::uint64_t time_ns = kbuffer_subbuf_timestamp(buffer_.get(), page);
    const auto commit = load<std::uint32_t>(page + stamp_bytes);
    const std::uint32_t data_offset = stamp_bytes + commit_bytes_;
    const std::uint32_t end_offset = data_offset + (commit & length_mask);
    // A crash of the machine can leave pages of zeros in a file.
    if (end_offset > page_bytes_ || time_ns == 0) return false;
    const std::uint8_t* const end = page + end_offset;

    if ((commit & missed_events_flag) != 0) {
        const bool counted = (commit & missed_count_flag) != 0 && end_offset + 4 <= page_bytes_;
        batch.records.push_back({0, counted ? load<std::uint32_t>(end) : 0, 0});
    }
    kbuffer_raw_info entry{.next = page + data_offset};
    while (entry.next != end) {
        const auto* const start = static_cast<const std::uint8_t*>(entry.next);
        // kbuffer may read two words. Only the padding that ends a page is shorter than that.
        if (end - start < 8) {
            return end - start == 4 && load<std::uint32_t>(start) == KBUFFER_TYPE_PADDING;
        }
        if (kbuffer_raw_get(buffer_.get(), page, &entry) == nullptr) return false;
        if (entry.type == KBUFFER_TYPE_PADDING && entry.delta == 0) break;  // the rest is unused
        const auto* const next = static_cast<const std::uint8_t*>(entry.next);
        if (entry.length < 0 || next <= start || next > end) return false;

        if (entry.type == KBUFFER_TYPE_TIME_STAMP) {
            time_ns = (time_ns & ~absolute_stamp_mask) | entry.delta;
            continue;
        }
        time_ns += entry.delta;
        if (entry.type >= KBUFFER_TYPE_PADDING) continue;
        const auto size_bytes = static_cast<std::uint32_t>(entry.length);
        if (size_bytes < common_header_bytes) return false;
        const auto offset = static_cast<std::uint32_t>(next - batch.pages.data()) - size_bytes;
        batch.records.push_back({time_ns, offset, size_bytes});
    }
    return true;
}

}  // namespace upc::recording
