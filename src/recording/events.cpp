#include "uprobe-count/recording/events.hpp"

#include <event-parse.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <memory>
#include <string>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/model/fetch.hpp"
#include "uprobe-count/recording/limits.hpp"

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
    {"sched_process_exec", Kind::exec, {"pid", "old_pid"}},
    {"sched_process_exit", Kind::exit, {"pid"}},
    {"sched_switch", Kind::sched_switch, {"prev_pid", "prev_state", "next_pid"}},
    {"sched_waking", Kind::sched_waking, {"pid"}},
});

// The text after "KEY:" in a line of `key:value;` pieces.
std::string_view attribute(std::string_view line, std::string_view key) {
    for (std::string_view piece : split(line, ';')) {
        piece = trim(piece);
        if (piece.starts_with(key)) return trim(piece.substr(key.size()));
    }
    return {};
}

// libtraceevent trusts its input, and drops a field whose type it cannot parse, as `string[N]`.
// So it gets each field with a plain type, and not the print format, which we never use.
std::optional<std::string> plain_field(std::string_view line) {
    std::string_view declaration = attribute(line, "field:");
    const bool dynamic =
        declaration.starts_with("__data_loc") && std::ranges::count(declaration, '[') == 1;
    declaration = declaration.substr(declaration.rfind(' ') + 1);
    const std::string_view name = declaration.substr(0, declaration.find('['));
    const auto in_name = [](unsigned char c) { return c < 128 && (std::isalnum(c) || c == '_'); };
    const auto offset = parse_unsigned(attribute(line, "offset:"));
    const auto size = parse_unsigned(attribute(line, "size:"));
    if (name.empty() || !std::ranges::all_of(name, in_name) || !offset || !size ||
        *offset > max_page_bytes || *size > max_page_bytes) {
        return std::nullopt;
    }
    return fmt::format("\tfield:{} {};\toffset:{};\tsize:{};\tsigned:0;\n",
                       dynamic ? "__data_loc char[]" : "u8", name, *offset, *size);
}

std::optional<std::string> plain_format(std::string_view text) {
    std::optional<std::uint64_t> id;
    std::string common;
    std::string own;
    for (std::string_view line : split(text, '\n')) {
        line = trim(line);
        if (line.starts_with("print fmt:")) break;
        if (line.starts_with("ID:")) id = parse_unsigned(trim(line.substr(3)));
        if (!line.starts_with("field:")) continue;
        const std::optional<std::string> field = plain_field(line);
        if (!field) return std::nullopt;
        (field->find(" common_") != std::string::npos ? common : own) += *field;
    }
    if (!id || *id > UINT16_MAX || common.empty()) return std::nullopt;
    return fmt::format("name: event\nID: {}\nformat:\n{}\n{}\nprint fmt: \"\"\n", *id, common, own);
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
        if (field.size_bytes == 0 && layout.fields.empty()) {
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

Result<EventLayout> parse_event_format(const model::EventFormat& format,
                                       std::span<const char* const> wanted) {
    const std::optional<std::string> text =
        format.text.size() <= max_format_bytes ? plain_format(format.text) : std::nullopt;
    const std::unique_ptr<tep_handle, void (*)(tep_handle*)> parser(tep_alloc(), tep_free);
    tep_event* event = nullptr;
    if (!text || !parser ||
        tep_parse_format(parser.get(), &event, text->data(), text->size(), "group") != 0) {
        return error("cannot read the format of the event {}/{}", format.group, format.name);
    }
    EventLayout layout{.id = static_cast<std::uint16_t>(event->id)};
    for (const char* name : wanted) layout.fields.push_back(find_field(event, name, layout));
    if (!wanted.empty()) return layout;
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
