// Where the fields of an event lie in its records, worked out once from its `format` file.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::recording {

// Every record starts with its event's id and its thread's.
constexpr std::size_t common_header_bytes = 8;
constexpr int thread_id_offset = 4;
inline std::uint16_t event_id_of(Bytes record) {
    return load<std::uint16_t>(record.data());
}
inline std::int32_t thread_id_of(Bytes record) {
    return load<std::int32_t>(record.data() + thread_id_offset);
}

// The functions here take a record of at least EventLayout::fixed_bytes.
struct FieldLayout {
    std::uint32_t offset = 0;
    std::uint32_t size_bytes = 0;  // 0 if the event has no such field
    bool dynamic = false;          // it holds the place and length of its data

    [[nodiscard]] std::uint64_t number(Bytes record) const {
        if (size_bytes == 8) return load<std::uint64_t>(record.data() + offset);
        if (size_bytes == 4) return load<std::uint32_t>(record.data() + offset);
        return load_unsigned(record.subspan(offset, size_bytes));
    }
    [[nodiscard]] Bytes bytes(Bytes record) const;
};

struct EventLayout {
    // With the kernel's names for what `fields` holds, in order.
    enum class Kind : std::uint8_t {
        other,
        probe,         // f0, f1, ...
        new_task,      // pid, comm, clone_flags
        rename,        // pid, newcomm
        exec,          // pid, old_pid, filename
        exit,          // pid
        open,          // __filename_val
        mmap,          // len, off
        mmap_result,   // ret
        signal,        // sig, code, sa_handler
        sched_switch,  // prev_pid, prev_state, next_pid
        sched_waking,  // pid
    };

    std::uint16_t id = 0;
    Kind kind = Kind::other;
    std::uint32_t fixed_bytes = common_header_bytes;
    FieldLayout tag;      // of a probe
    FieldLayout address;  // of a probe: where its site lies in the process
    std::vector<FieldLayout> fields;
};

// A record that has all the fields of its event. They go by their places in EventLayout::fields.
struct EventRecord {
    const EventLayout& layout;
    Bytes bytes;
    std::uint64_t time_ns = 0;

    [[nodiscard]] std::int32_t tid() const { return thread_id_of(bytes); }
    [[nodiscard]] std::uint64_t number(std::size_t field) const {
        return layout.fields[field].number(bytes);
    }
    [[nodiscard]] std::int32_t id(std::size_t field) const {
        return static_cast<std::int32_t>(number(field));
    }
    [[nodiscard]] std::string_view name(std::size_t field) const {
        const std::string_view text = text_of(layout.fields[field].bytes(bytes));
        return text.substr(0, text.find('\0'));
    }
    // Nothing unless it is a probe's.
    [[nodiscard]] std::optional<std::uint64_t> tag() const {
        if (layout.kind != EventLayout::Kind::probe) return std::nullopt;
        return layout.tag.number(bytes);
    }
};

// Not thread-safe: libtraceevent's parser has global state.
Result<EventLayout> parse_event_format(const model::EventFormat& format);

// The layouts of a part's events. They stay where they are as more are added.
class EventLayouts {
public:
    // Takes in those past the ones that it has.
    Result<> update(std::span<const model::EventFormat> formats);

    // Null for a record of an unknown event.
    [[nodiscard]] const EventLayout* of(Bytes record) const {
        const std::uint16_t id = event_id_of(record);
        return id < by_id_.size() ? by_id_[id] : nullptr;
    }
    [[nodiscard]] bool has(EventLayout::Kind kind) const;

private:
    std::deque<EventLayout> layouts_;
    std::vector<const EventLayout*> by_id_;
};

}  // namespace upc::recording
