// String classes are known by their names, and taken apart by their members, whose offsets differ
// between versions of their libraries.
#include "string_layout.hpp"

#include <algorithm>
#include <array>
#include <string_view>

namespace upc::values {
namespace {

using LayoutKind = StringLayout::Kind;
using model::Member;
using model::Type;

// The first member, at any depth, that passes the test.
std::optional<Member> find_nested(const Type& type, bool (*test)(const Member&), int& budget) {
    for (const Member& member : type.members) {
        if (--budget < 0) break;
        if (test(member)) return member;
        if (auto inner = find_nested(*member.type, test, budget)) {
            inner->offset_bits += member.offset_bits;
            return inner;
        }
    }
    return std::nullopt;
}

std::optional<Member> find_nested(const Type& type, bool (*test)(const Member&)) {
    int budget = 64;
    return find_nested(type, test, budget);
}

bool is_pointer(const Member& member) {
    return member.type->kind == Type::Kind::pointer;
}

bool is_length(const Member& member) {
    constexpr std::array<std::string_view, 6> names = {"_M_string_length", "_M_len", "__size_",
                                                       "__size",           "length", "len"};
    return member.type->is_integral() && member.type->size_bytes == 8 && member.width_bits == 0 &&
           std::ranges::find(names, member.name) != names.end();
}

bool is_instance(std::string_view name, std::string_view of_template) {
    return name.starts_with(of_template) &&
           (name.substr(of_template.size()).starts_with("<char,") ||
            name.substr(of_template.size()).starts_with("<char8_t,"));
}

bool has_only_member(const Type& type, std::string_view name) {
    return type.members.size() == 1 && type.members.front().name == name;
}

bool is_counted_elsewhere(const Type& type) {
    const std::string_view name = type.name;
    return name == "&str" || name == "&mut str" || name.starts_with("alloc::boxed::Box<str") ||
           (name == "String" && has_only_member(type, "vec")) ||
           ((name == "PathBuf" || name == "OsString") && has_only_member(type, "inner")) ||
           name == "&std::path::Path" || name == "&std::ffi::os_str::OsStr" ||
           (type.members.size() == 2 && type.members[0].name == "str" &&
            type.members[1].name == "len" &&
            (name == "string" || name.find('.') != std::string_view::npos));  // Go, perhaps renamed
}

}  // namespace

std::optional<Member> first_pointer_in(const Type& type) {
    return find_nested(type, is_pointer);
}

std::optional<Member> first_length_in(const Type& type) {
    return find_nested(type, is_length);
}

Type as_counted_string(const Type& slice) {
    Type text{.kind = Type::Kind::structure, .name = "&str", .size_bytes = slice.size_bytes};
    for (const std::optional<Member>& member : {first_pointer_in(slice), first_length_in(slice)}) {
        if (member) text.members.push_back(*member);
    }
    return text;
}

std::optional<StringLayout> string_layout_of(const Type& type) {
    if (type.kind == Type::Kind::pointer) {
        if (type.is_reference || !type.pointee().is_character) return std::nullopt;
        return StringLayout{};
    }
    const bool is_string = is_instance(type.name, "basic_string");
    if (!is_string && !is_instance(type.name, "basic_string_view") && !is_counted_elsewhere(type)) {
        return std::nullopt;
    }
    const auto pointer = first_pointer_in(type);
    const auto length = first_length_in(type);
    if (!pointer) return std::nullopt;
    // libstdc++'s old ABI keeps the length before the characters, which end at a NUL too.
    if (is_string && type.size_bytes == 8) return StringLayout{LayoutKind::terminated, 0, 0, true};
    if (!length) return std::nullopt;
    if (is_string && type.size_bytes == 24) {
        // Its other layout, which begins with the pointer, is not used on x86-64 Linux.
        if (pointer->offset_bits == 0) return std::nullopt;
        return StringLayout{LayoutKind::libcxx, pointer->offset_bits, length->offset_bits};
    }
    return StringLayout{LayoutKind::counted, pointer->offset_bits, length->offset_bits, is_string};
}

}  // namespace upc::values
