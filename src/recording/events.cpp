#include "uprobe-count/recording/events.hpp"

#include <event-parse.h>
#include <regex.h>

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "limits.hpp"
#include "uprobe-count/model/fetch.hpp"

namespace upc::recording {
namespace {

using Kind = EventLayout::Kind;

struct KernelEvent {
    std::string_view name;
    Kind kind;
    std::array<const char*, 3> fields;
};

constexpr auto kernel_events = std::to_array<KernelEvent>({
    {"task_newtask", Kind::new_task, {"pid", "comm", "clone_flags"}},
    {"task_rename", Kind::rename, {"pid", "newcomm"}},
    {"sched_process_exec", Kind::exec, {"pid", "old_pid", "filename"}},
    {"sched_process_exit", Kind::exit, {"pid"}},
    {"sys_enter_openat", Kind::open, {"__filename_val"}},
    {"sys_enter_mmap", Kind::mmap, {"len", "off"}},
    {"sys_exit_mmap", Kind::mmap_result, {"ret"}},
    {"signal_deliver", Kind::signal, {"sig", "code", "sa_handler"}},
    {"sched_switch", Kind::sched_switch, {"prev_pid", "prev_state", "next_pid"}},
    {"sched_waking", Kind::sched_waking, {"pid"}},
});

// libtraceevent trusts its input. Damaged text can crash it, and it drops a field that it cannot
// parse without saying so. So it is given only text of the shape that the kernel writes.
bool has_format_shape(const std::string& text) {
    static const std::optional<regex_t> shape = []() -> std::optional<regex_t> {
        const char* const pattern =
            "^name: \\w+\nID: [0-9]{1,5}\nformat:\n(\n?"
            "\tfield:\\w[[:alnum:]_ *]* (\\w+\\[] \\w+|\\w+(\\[[[:alnum:]_ +]*])?);"
            "\toffset:[0-9]{1,6};\tsize:[0-9]{1,6};\tsigned:[01];\n)+$";
        regex_t compiled;
        if (::regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB) != 0) return std::nullopt;
        return compiled;
    }();
    const auto is_ascii = [](unsigned char c) { return c > 0 && c < 0x80; };
    return shape && text.size() <= max_format_bytes && std::ranges::all_of(text, is_ascii) &&
           ::regexec(&*shape, text.c_str(), 0, nullptr, 0) == 0;
}

// Null if the text is damaged. The event belongs to the parser.
tep_event* parse_format(tep_handle* parser, const model::EventFormat& format) {
    // The print format is C code, which we have no use for and could not check.
    std::string text = format.text.substr(0, format.text.find("\nprint fmt:"));
    if (!has_format_shape(text)) return nullptr;
    text += "\nprint fmt: \"\"\n";
    tep_event* event = nullptr;
    if (tep_parse_format(parser, &event, text.data(), text.size(), "recorded") != 0) return nullptr;
    // The start of a record is read before its event is known, so it must be as usual.
    const tep_format_field* thread = tep_find_common_field(event, "common_pid");
    const bool is_usual = thread != nullptr && thread->offset == thread_id_offset;
    return is_usual && event->id <= UINT16_MAX ? event : nullptr;
}

FieldLayout find_field(tep_event* event, const char* name, EventLayout& layout) {
    const tep_format_field* field = tep_find_any_field(event, name);
    if (field == nullptr) return {};
    const FieldLayout found{.offset = static_cast<std::uint32_t>(field->offset),
                            .size_bytes = static_cast<std::uint32_t>(field->size),
                            .dynamic = (field->flags & TEP_FIELD_IS_DYNAMIC) != 0};
    layout.fixed_bytes = std::max(layout.fixed_bytes, found.offset + found.size_bytes);
    return found;
}

void lay_out_probe(tep_event* event, EventLayout& layout) {
    layout.kind = Kind::probe;
    layout.address = find_field(event, "__probe_ip", layout);
    if (layout.address.size_bytes == 0) layout.address = find_field(event, "__probe_func", layout);
    for (std::size_t index = 0; index < model::max_fields; ++index) {
        const FieldLayout field = find_field(event, fmt::format("f{}", index).c_str(), layout);
        if (field.size_bytes == 0) break;
        layout.fields.push_back(field);
    }
}

void lay_out_kernel_event(tep_event* event, const KernelEvent& known, EventLayout& layout) {
    layout.kind = known.kind;
    for (const char* name : known.fields) {
        if (name == nullptr) break;
        FieldLayout field = find_field(event, name, layout);
        // Some kernels leave the pid out of task_rename, where a task renames itself.
        if (field.size_bytes == 0 && std::string_view(name) == "pid") {
            field = find_field(event, "common_pid", layout);
        }
        layout.fields.push_back(field);
    }
}

}  // namespace

Bytes FieldLayout::bytes(Bytes record) const {
    if (!dynamic) return record.subspan(offset, size_bytes);
    const std::uint64_t place = number(record);
    const std::size_t begin = place & 0xffffU;
    const std::size_t length = place >> 16U & 0xffffU;
    return begin + length <= record.size() ? record.subspan(begin, length) : Bytes();
}

Result<EventLayout> parse_event_format(const model::EventFormat& format) {
    const std::unique_ptr<tep_handle, decltype(&tep_free)> parser(tep_alloc(), tep_free);
    tep_event* const event = parser ? parse_format(parser.get(), format) : nullptr;
    if (event == nullptr) {
        return error("cannot read the format of the event {}/{}", format.group, format.name);
    }
    EventLayout layout{.id = static_cast<std::uint16_t>(event->id)};
    layout.tag = find_field(event, model::tag_field_name, layout);
    const auto* known = std::ranges::find(kernel_events, format.name, &KernelEvent::name);
    if (layout.tag.size_bytes != 0) {
        lay_out_probe(event, layout);
    } else if (known != kernel_events.end()) {
        lay_out_kernel_event(event, *known, layout);
    }
    return layout;
}

Result<> EventLayouts::update(std::span<const model::EventFormat> formats) {
    for (std::size_t index = layouts_.size(); index < formats.size(); ++index) {
        TRY_ASSIGN(EventLayout parsed, parse_event_format(formats[index]));
        const EventLayout& layout = layouts_.emplace_back(std::move(parsed));
        if (layout.id >= by_id_.size()) by_id_.resize(layout.id + 1);
        by_id_[layout.id] = &layout;
    }
    return {};
}

bool EventLayouts::has(EventLayout::Kind kind) const {
    return std::ranges::count(layouts_, kind, &EventLayout::kind) != 0;
}

}  // namespace upc::recording
