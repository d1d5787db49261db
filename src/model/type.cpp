#include "uprobe-count/model/type.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "uprobe-count/model/tagged_union.hpp"

namespace upc::model {
namespace {

// Keeps every size in bits, and every sum of a few, well within 64 bits.
constexpr std::uint64_t max_size_bytes = std::uint64_t{1} << 48U;

}  // namespace

Type integer_type(std::uint64_t size_bytes, bool is_signed) {
    std::string name = fmt::format("{}{}", is_signed ? 's' : 'u', size_bytes * 8);
    if (!std::has_single_bit(size_bytes) || size_bytes > 16) return opaque_type(std::move(name));
    return {.kind = Type::Kind::integer,
            .name = std::move(name),
            .size_bytes = size_bytes,
            .alignment_bytes = static_cast<std::uint32_t>(size_bytes),
            .is_signed = is_signed};
}

Type character_type() {
    Type type = integer_type(1, true);
    type.name = "char";
    type.is_character = true;
    return type;
}

Type pointer_to(const Type& pointee) {
    return {.kind = Type::Kind::pointer,
            .name = pointee.name + " *",
            .size_bytes = 8,
            .alignment_bytes = 8,
            .pointee = [&pointee]() -> const Type& { return pointee; }};
}

Type array_of(const Type& element, std::uint64_t count) {
    std::string name = element.name;
    name.insert(std::min(name.find('['), name.size()), fmt::format("[{}]", count));
    if (element.depth >= Type::max_depth || element.kind == Type::Kind::opaque ||
        count > max_size_bytes / std::max<std::uint64_t>(element.size_bytes, 1)) {
        return opaque_type(std::move(name));
    }
    return {.kind = Type::Kind::array,
            .name = std::move(name),
            .size_bytes = element.size_bytes * count,
            .alignment_bytes = element.alignment_bytes,
            .depth = element.depth + 1,
            .is_non_trivial = element.is_non_trivial,
            .element = &element,
            .count = count};
}

Type opaque_type(std::string name) {
    return {.kind = Type::Kind::opaque, .name = std::move(name)};
}

void finish_members(Type& type) {
    std::uint32_t natural_bytes = 1;
    bool is_packed = false;
    bool is_sane = type.size_bytes <= max_size_bytes;
    for (const Member& member : type.members) {
        const Type& inner = *member.type;
        natural_bytes = std::max(natural_bytes, inner.alignment_bytes);
        is_packed |= member.width_bits == 0 && member.offset_bits / 8 % inner.alignment_bytes != 0;
        is_sane &= member.offset_bits / 8 <= type.size_bytes && member.width_bits <= 128;
        type.depth = std::max(type.depth, inner.depth + 1);
        type.is_non_trivial |= inner.is_non_trivial || member.is_virtual_base;
    }
    if (!is_packed && type.size_bytes % natural_bytes == 0) {
        type.alignment_bytes = std::max(type.alignment_bytes, natural_bytes);
    }
    if (is_tagged_union(type)) {
        Enumerators variants;
        for (std::size_t i = 1; i < type.members.size(); ++i)
            variants.push_back({type.members[i].name, i - 1});
        type.enumerators = std::make_shared<const Enumerators>(std::move(variants));
    }
    if (!is_sane || type.depth > Type::max_depth) type = opaque_type(type.name);
}

}  // namespace upc::model
