// A glance at raw pages, for what a writer must know at once: who ran, and how often. Decoding
// them in full is the recording's business.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/base/bytes.hpp"

struct kbuffer;

namespace upc::tracefs {

struct Record {
    std::uint64_t time_ns = 0;
    std::uint16_t event_id = 0;
    std::int32_t tid = 0;
    Bytes bytes;

    // 0 if the record is too short.
    [[nodiscard]] std::uint32_t word_at(std::size_t offset) const {
        return offset + 4 <= bytes.size() ? load<std::uint32_t>(bytes.data() + offset) : 0;
    }
};

struct FieldPlace {
    std::uint16_t event_id = 0;
    std::size_t offset = 0;
};

// Looks a field up in the text of an event's `format` file.
std::optional<FieldPlace> find_field(const std::string& format, const char* field);

class RecordSplitter {
public:
    explicit RecordSplitter(std::uint32_t page_bytes);

    // The records of pages that the kernel has just given. They last until the next call.
    const std::vector<Record>& split(Bytes pages);

private:
    std::uint32_t page_bytes_;
    std::unique_ptr<kbuffer, void (*)(kbuffer*)> page_;
    std::vector<Record> records_;
};

}  // namespace upc::tracefs
