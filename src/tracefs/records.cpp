#include "uprobe-count/tracefs/records.hpp"

#include <event-parse.h>
extern "C" {
#include <kbuffer.h>
}

namespace upc::tracefs {
namespace {

// Every record begins with struct trace_entry.
constexpr int common_bytes = 8;
constexpr std::size_t tid_offset = 4;

}  // namespace

std::optional<FieldPlace> find_field(const std::string& format, const char* field) {
    const std::unique_ptr<tep_handle, decltype(&tep_free)> parser(tep_alloc(), tep_free);
    if (!parser) return std::nullopt;
    // How to print a record is of no interest, and is the part that the library may not follow.
    const std::string fields = format.substr(0, format.find("print fmt:")) + "print fmt: \"\"\n";
    tep_event* event = nullptr;
    tep_parse_format(parser.get(), &event, fields.data(), fields.size(), "events");
    const tep_format_field* found = event != nullptr ? tep_find_field(event, field) : nullptr;
    if (found == nullptr) return std::nullopt;
    return FieldPlace{static_cast<std::uint16_t>(event->id),
                      static_cast<std::size_t>(found->offset)};
}

RecordSplitter::RecordSplitter(std::uint32_t page_bytes)
    : page_bytes_(page_bytes),
      page_(kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE), kbuffer_free) {}

const std::vector<Record>& RecordSplitter::split(Bytes pages) {
    records_.clear();
    for (; page_ && pages.size() >= page_bytes_; pages = pages.subspan(page_bytes_)) {
        // kbuffer only reads the page, but its interface lacks the const.
        kbuffer_load_subbuffer(page_.get(), const_cast<std::uint8_t*>(pages.data()));
        unsigned long long time_ns = 0;
        for (void* data = kbuffer_read_event(page_.get(), &time_ns); data != nullptr;
             data = kbuffer_next_event(page_.get(), &time_ns)) {
            const int size = kbuffer_event_size(page_.get());
            if (size < common_bytes) continue;
            const auto* bytes = static_cast<const std::uint8_t*>(data);
            records_.push_back({time_ns, load<std::uint16_t>(bytes),
                                load<std::int32_t>(bytes + tid_offset), Bytes(bytes, size)});
        }
    }
    return records_;
}

}  // namespace upc::tracefs
