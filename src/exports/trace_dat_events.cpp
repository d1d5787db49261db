#include "trace_dat_events.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/output/fitting.hpp"
#include "uprobe-count/output/value.hpp"

namespace upc::exports {
namespace {

using model::Value;

constexpr std::size_t common_bytes = 8;
constexpr std::size_t max_name_length = 64;
// More than a probe can have, and few enough to leave each text some room.
constexpr std::size_t max_fields = 200;

constexpr std::string_view common_fields =
    "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
    "\tfield:unsigned char common_flags;\toffset:2;\tsize:1;\tsigned:0;\n"
    "\tfield:unsigned char common_preempt_count;\toffset:3;\tsize:1;\tsigned:0;\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n";

struct FieldType {
    char code;
    std::string_view declaration;
    std::string_view conversion;
    std::size_t size_bytes;

    [[nodiscard]] bool is_text() const { return size_bytes == 4; }
};

constexpr FieldType signed_field{'s', "s64", "%lld", 8};
constexpr FieldType unsigned_field{'u', "u64", "%llu", 8};
constexpr FieldType hexadecimal_field{'x', "u64", "0x%llx", 8};
constexpr FieldType string_field{'q', "__data_loc char[]", R"(\"%s\")", 4};
constexpr FieldType text_field{'t', "__data_loc char[]", "%s", 4};
constexpr FieldType unavailable_field{'-', "__data_loc char[]", "%s", 4};

const FieldType& type_of(const Value& value) {
    const bool fits_signed = value.integer >= INT64_MIN && value.integer <= INT64_MAX;
    const bool fits_unsigned = value.integer >= 0 && value.integer <= UINT64_MAX;
    switch (value.kind) {
    case Value::Kind::signed_integer: return fits_signed ? signed_field : text_field;
    case Value::Kind::unsigned_integer: return fits_unsigned ? unsigned_field : text_field;
    case Value::Kind::hexadecimal:
    case Value::Kind::pointer: return fits_unsigned ? hexadecimal_field : text_field;
    case Value::Kind::string: return string_field;
    case Value::Kind::unavailable: return unavailable_field;
    default: return text_field;
    }
}

// "ns::put(int)" becomes "ns_put_int".
std::string identifier(std::string_view text) {
    std::string name;
    bool apart = false;
    for (const char c : text) {
        const bool allowed = c == '_' || (c > 0 && std::isalnum(c) != 0);
        if (allowed && apart && !name.empty()) name += '_';
        if (allowed) name += c;
        apart = !allowed;
    }
    if (name.empty() || std::isdigit(name[0]) != 0) name.insert(0, "_");
    return name.substr(0, max_name_length);
}

std::string unused_name(std::set<std::string>& taken, const std::string& prefix,
                        const std::string& name) {
    std::string chosen = name;
    for (unsigned number = 2; !taken.insert(prefix + chosen).second; ++number) {
        chosen = fmt::format("{}_{}", name, number);
    }
    return chosen;
}

// For the quoted part of a `print fmt`.
std::string literal(std::string_view text) {
    std::string escaped;
    for (const char c : printable(text)) {
        if (c == '%') escaped += '%';
        if (c == '"' || c == '\\') escaped += '\\';
        escaped += c;
    }
    return escaped;
}

std::string format_file(const TraceDatEvents::Event& event, std::uint16_t id,
                        std::span<const Value> values) {
    std::string text = fmt::format("name: {}\nID: {}\nformat:\n{}", event.name, id, common_fields);
    std::set<std::string> taken = {"common_type", "common_flags", "common_preempt_count",
                                   "common_pid"};
    std::string printed = literal(event.title);
    std::string arguments;
    std::size_t offset = common_bytes;
    for (const Value& value : values) {
        const FieldType& type = type_of(value);
        // Under the number's own name, a text would make filters on that number illegal.
        const std::string name = unused_name(
            taken, "",
            identifier(value.name) + (&type == &unavailable_field ? "_unavailable" : ""));
        text +=
            fmt::format("\tfield:{} {};\toffset:{};\tsize:{};\tsigned:{:d};\n", type.declaration,
                        name, offset, type.size_bytes, &type == &signed_field);
        offset += type.size_bytes;
        printed += fmt::format("{}{}={}", printed.empty() ? "" : " ", literal(value.name),
                               type.conversion);
        arguments += type.is_text() ? ", __get_str(" + name + ")" : ", REC->" + name;
    }
    return text + fmt::format("\nprint fmt: \"{}\"{}\n", printed, arguments);
}

std::string field_text(const Value& value, std::size_t room_bytes) {
    std::string text = output::text_of(value);
    if (value.kind == Value::Kind::string) text = text.substr(1, text.size() - 2);
    if (text.size() <= room_bytes) return text;
    // A cell may hold any number of bytes.
    std::string cut = output::shortened(text, room_bytes);
    for (std::size_t width = room_bytes / 2; cut.size() > room_bytes; width /= 2) {
        if (width == 0) return {};
        cut = output::shortened(text, width);
    }
    return cut;
}

}  // namespace

TraceDatEvents::Event& TraceDatEvents::event(std::string_view system, std::string_view probe,
                                             std::string_view suffix) {
    const auto [found, added] =
        events_.try_emplace(fmt::format("{}\n{}\n{}", system, probe, suffix));
    Event& event = found->second;
    if (!added) return event;
    event.system = identifier(system);
    event.name = unused_name(names_, event.system + "/", identifier(probe).append(suffix));
    if (event.name != std::string(probe).append(suffix)) event.title = fmt::format("({})", probe);
    return event;
}

Result<std::uint16_t> TraceDatEvents::variant_of(Event& event, std::span<const Value> values) {
    signature_.clear();
    for (const Value& value : values) signature_.append(value.name) += {'\n', type_of(value).code};
    if (const auto known = event.variants.find(signature_); known != event.variants.end()) {
        return known->second;
    }
    if (last_id_ == UINT16_MAX) {
        return error("trace.dat has no room for more than 65,535 kinds of event")
            .hint("export fewer calls with --where, --since or --until, or use --format chrome");
    }
    formats_[event.system].push_back(format_file(event, ++last_id_, values));
    return event.variants[signature_] = last_id_;
}

Result<> TraceDatEvents::encode(Event& event, std::int32_t tid, std::span<const Value> values,
                                std::string& record) {
    if (values.size() > max_fields) {
        return error("{} has more values than a trace.dat event can hold", event.name)
            .hint("use --format chrome");
    }
    TRY_ASSIGN(const std::uint16_t id, variant_of(event, values));
    record.clear();
    append_binary<std::uint32_t>(record, id);
    append_binary(record, tid);
    std::size_t texts_left = 0;
    for (const Value& value : values) {
        record.append(type_of(value).size_bytes, '\0');
        texts_left += type_of(value).is_text() ? 1 : 0;
    }
    std::size_t offset = common_bytes;
    for (const Value& value : values) {
        const FieldType& type = type_of(value);
        auto field = static_cast<std::uint64_t>(value.integer);
        if (type.is_text()) {
            const std::size_t room_bytes = (max_record_bytes - record.size()) / texts_left--;
            const std::string text = field_text(value, room_bytes - 1);
            field = (text.size() + 1) << 16U | record.size();
            record.append(text) += '\0';
        }
        std::memcpy(&record[offset], &field, type.size_bytes);
        offset += type.size_bytes;
    }
    record.append(-record.size() % 4, '\0');
    return {};
}

}  // namespace upc::exports
