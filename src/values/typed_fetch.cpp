#include "typed_fetch.hpp"

#include <algorithm>
#include <bit>

#include "fetch_list.hpp"
#include "string_layout.hpp"

namespace upc::values {
namespace {

using model::Fetch;
using model::Fragment;
using model::Term;
using model::Type;

constexpr std::uint64_t max_array_count = 64;

Diagnostic not_one_field(std::string_view what) {
    return error("{}, which no field of the kernel's can hold", what)
        .hint("ask for a member or an element, or use `uprobe-count add`, which can read it");
}

bool fits_field(const Type& type) {
    return !type.has_members() && type.kind != Type::Kind::array && type.size_bytes <= 8;
}

std::string type_name(const Type& type, bool hexadecimal) {
    const char sign = type.is_signed ? 's' : 'u';
    return fmt::format("{}{}", type.is_integral() && !hexadecimal ? sign : 'x',
                       type.size_bytes * 8);
}

Result<Fetch> load(const Term& address, std::uint32_t size_bytes, std::string type) {
    TRY_ASSIGN(Fetch fetch, load_from(address));
    fetch.size_bytes = size_bytes;
    fetch.type = std::move(type);
    return fetch;
}

Result<Fetch> string_fetch(const Object& object) {
    const std::optional<StringLayout> layout = string_layout_of(*object.type);
    const std::optional<Term> address =
        layout ? model::read_bits(object.location, layout->pointer_offset_bits, 64)
               : model::address_of(object.location);
    if (!address || (layout && layout->kind == StringLayout::Kind::libcxx))
        return not_one_field("a string with no one address");
    return load(*address, 4, "string");
}

Result<Fetch> array_fetch(const Object& object) {
    const Type& type = *object.type;
    const std::optional<Term> address = model::address_of(object.location);
    if (!address || !fits_field(*type.element) || type.count == 0 || type.count > max_array_count) {
        return not_one_field("an array of this shape");
    }
    return load(*address, type.size_bytes,
                fmt::format("{}[{}]", type_name(*type.element, object.hexadecimal), type.count));
}

Result<Fetch> scalar_fetch(const Object& object) {
    const model::Location bits = model::slice(object.location, 0, object.size_bits());
    if (bits.size() != 1) return not_one_field("in several pieces");
    const Fragment& only = bits.front();
    const bool in_memory = only.kind == Fragment::Kind::memory;
    const std::uint64_t from_bit = in_memory ? only.from_bit % 8 : only.from_bit;
    const auto size_bytes =
        static_cast<std::uint32_t>(std::bit_ceil((from_bit + only.size_bits + 7) / 8));
    if (size_bytes > 8) return not_one_field("spread over nine bytes");
    std::string type = from_bit == 0 && object.bit_field_width == 0
                           ? type_name(*object.type, object.hexadecimal)
                           : fmt::format("b{}@{}/{}", only.size_bits, from_bit, size_bytes * 8);
    if (in_memory) return load(only.term.plus(only.from_bit / 8), size_bytes, std::move(type));
    if (only.term.base == Term::Base::load && only.term.addend == 0 &&
        size_bytes <= only.term.size_bytes) {
        return load(only.term.operands.front(), size_bytes, std::move(type));
    }
    if (!only.term.is_constant() && only.term != Term::of(only.term.reg))
        return not_one_field("computed from other values");
    return Fetch{.base = only.term.is_constant() ? Fetch::Base::constant : Fetch::Base::reg,
                 .reg = only.term.reg,
                 .number = only.term.addend,
                 .size_bytes = size_bytes,
                 .type = std::move(type)};
}

}  // namespace

Result<Fetch> typed_fetch(const Object& object, bool as_string) {
    const Type& type = *object.type;
    const auto tests_bounds = [](const FollowedPointer& one) { return !one.numbers.empty(); };
    if (object.window || std::ranges::any_of(object.followed, tests_bounds))
        return not_one_field("placed by bounds that are known only as the program runs");
    if (as_string && type.kind == Type::Kind::array && type.element->kind == Type::Kind::pointer) {
        TRY_ASSIGN(Fetch fetch, array_fetch(object));
        fetch.type = fmt::format("string[{}]", type.count);
        return fetch;
    }
    if (as_string) return string_fetch(object);
    if (type.kind == Type::Kind::array) return array_fetch(object);
    if (!fits_field(type)) return not_one_field("of the type " + type.name);
    return scalar_fetch(object);
}

}  // namespace upc::values
