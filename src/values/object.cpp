#include "object.hpp"

#include <algorithm>
#include <bit>

#include "go_values.hpp"
#include "members.hpp"
#include "sequences.hpp"
#include "string_layout.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/model/tagged_union.hpp"

namespace upc::values {
namespace {

using model::Fragment;
using model::Gap;
using model::Location;
using model::Term;
using model::Type;

constexpr std::size_t members_listed = 12;

bool is_readable(const Fragment& fragment) {
    return fragment.kind == Fragment::Kind::memory || fragment.kind == Fragment::Kind::value;
}

Diagnostic unknown_layout(const Object& object, const Span& where) {
    if (object.type->kind == Type::Kind::none) {
        return error("'{}' points to void", object.name)
            .at(where)
            .hint(fmt::format("say what to read there, as in {}:u8[16]", object.name));
    }
    return error("the layout of {} is unknown", object.type->name)
        .at(where)
        .note("the debug information only declares it, or describes it in a way not understood")
        .hint("if clang built the program, -fstandalone-debug makes it describe every class");
}

Diagnostic no_such_member(const Object& object, const spec::Access& access) {
    std::vector<std::string> names = member_names(*object.type);
    Diagnostic problem =
        error("{} has no member '{}'", object.type->name, access.member).at(access.span);
    if (auto near = did_you_mean(access.member, names)) return std::move(problem).hint(*near);
    if (names.empty()) return problem;
    return std::move(problem).hint("its members are " + list_some(names, members_listed));
}

// Vectors and smart pointers begin with the pointer that their users see through.
bool wraps_pointer(const Type& type) {
    const std::string_view name = type.name;
    return (name.starts_with("vector<") && type.size_bytes == 24 &&
            !name.starts_with("vector<bool")) ||
           (name.starts_with("unique_ptr<") && type.size_bytes == 8) ||
           name.starts_with("shared_ptr<");
}

const Type* leading_pointer(const Type& type, int& budget) {
    if (type.kind == Type::Kind::pointer) return &type;
    for (const model::Member& member : type.members) {
        if (member.offset_bits != 0 || --budget < 0) continue;
        if (const Type* pointer = leading_pointer(*member.type, budget)) return pointer;
    }
    return nullptr;
}

void unwrap_pointer(Object& object) {
    int budget = 64;
    const Type* pointer =
        wraps_pointer(*object.type) ? leading_pointer(*object.type, budget) : nullptr;
    if (pointer != nullptr) object.type = pointer;
}

// Rust's &String or &Vec<T> is a pointer to DWARF, and its contents to whoever wrote it.
bool is_borrowed_collection(const Type& type) {
    if (type.kind != Type::Kind::pointer || !type.name.starts_with('&')) return false;
    const Type& borrowed = type.pointee();
    return string_layout_of(borrowed) || has_elements(borrowed) ||
           borrowed.kind == Type::Kind::array;
}

Result<> enter_element(Object& object, const spec::Access& access, TypeStore& types) {
    const bool is_subscript = access.span.covered().starts_with('[');  // and not a star
    if (is_subscript && is_borrowed_collection(*object.type)) dereference(object);
    if (has_elements(*object.type)) point_at_elements(object, access.index, types);
    unwrap_pointer(object);
    if (object.type->kind == Type::Kind::pointer) {
        dereference(object);
    } else if (object.type->kind != Type::Kind::array) {
        return error("'{}' is neither an array nor a pointer", object.name)
            .at(access.span)
            .note("its type is " + object.type->name);
    } else if (const std::uint64_t count = object.type->count;
               count > 1 && static_cast<std::uint64_t>(access.index) >= count) {
        // A length of 1 is the old way to end a struct with an array of any length.
        return error("'{}' has only the elements 0 to {}", object.name, count - 1).at(access.span);
    } else {
        object.type = object.type->element;
    }
    if (object.type->kind == Type::Kind::opaque || object.type->kind == Type::Kind::none) {
        return unknown_layout(object, access.span);
    }
    object.name += fmt::format("[{}]", access.index);
    const std::uint64_t offset_bytes = access.index * object.type->size_bytes;
    if (const std::optional<Term> address = model::address_of(object.location)) {
        object.location = model::in_memory(address->plus(offset_bytes));
    } else {
        object.location =
            part_of(object.location, std::min(offset_bytes, Fragment::unbounded_bits / 8) * 8,
                    object.size_bits());
    }
    return {};
}

void look_through_reference(Object& object) {
    if (object.type->is_reference || is_borrowed_collection(*object.type)) dereference(object);
}

Result<> cast_to_string(Object& object, const spec::Cast& cast, TypeStore& types) {
    const Type& type = *object.type;
    if (string_layout_of(type) || read_go_bytes_as_string(object, types)) return {};
    if (type.kind == Type::Kind::pointer || (type.is_integral() && object.size_bits() == 64)) {
        object.type = &types.string();
    } else if (has_elements(type) && element_of(type).size_bytes == 1) {
        object.type = &types.keep(as_counted_string(type));
    } else if (type.kind == Type::Kind::array || (type.has_members() && !has_elements(type))) {
        object.type = &types.array(types.character(), type.size_bytes);
    } else {
        return error("'{}' cannot be read as a string", object.name)
            .at(cast.span)
            .note(
                fmt::format("its type is {}, which is neither a pointer nor an array", type.name));
    }
    return {};
}

Result<> cast_to_array(Object& object, const spec::Cast& cast, TypeStore& types) {
    if (object.type->kind == Type::Kind::pointer) dereference(object);
    const bool is_sequence = has_elements(*object.type);
    const Type& own = is_sequence                              ? element_of(*object.type)
                      : object.type->kind == Type::Kind::array ? *object.type->element
                                                               : *object.type;
    const std::uint64_t size_bytes =
        cast.size_bytes != 0 ? cast.size_bytes : (own.is_integral() ? own.size_bytes : 8);
    const Type& element = cast.kind == spec::Cast::Kind::string
                              ? types.string()
                              : types.number(cast.kind, size_bytes);
    if (is_sequence) {
        view_elements(object, element, *cast.count, types);
        return {};
    }
    const Type& array = types.array(element, *cast.count);
    if (!model::address_of(object.location) && !object.gap() &&
        array.size_bytes * 8 > object.size_bits()) {
        return error("'{}' is not in memory, so it is no array", object.name)
            .at(cast.span)
            .hint("to read what a register points to, write +0(%REGISTER):u8[16]");
    }
    object.type = &array;
    object.bit_field_width = 0;
    return {};
}

Result<> cast_to_integer(Object& object, const spec::Cast& cast, TypeStore& types) {
    const Type& own = *object.type;
    const std::uint64_t size_bytes = cast.size_bytes != 0 ? cast.size_bytes : own.size_bytes;
    if (!std::has_single_bit(size_bytes) || size_bytes > 16) {
        return error("'{}' does not have the size of an integer", object.name)
            .at(cast.span)
            .hint("give one, as in u32");
    }
    // What lies beside a narrower number is not part of it.
    if (const std::uint64_t bits = object.size_bits();
        (own.is_integral() || own.kind == Type::Kind::floating) && bits < size_bytes * 8 &&
        bits <= 64) {
        const std::optional<Term> number = model::read_bits(object.location, 0, bits);
        if (number) object.location = model::as_value(number->extended_from(bits, own.is_signed));
    }
    object.type = &types.number(cast.kind, size_bytes);
    object.bit_field_width = cast.width_bits;
    if (cast.offset_bits != 0)
        object.location = part_of(object.location, cast.offset_bits, cast.width_bits);
    return {};
}

// It takes bits as they are, so it refuses those that can hardly be a float's.
Result<> cast_to_float(Object& object, const spec::Cast& cast, TypeStore& types) {
    const Type& own = *object.type;
    if (own.kind == Type::Kind::floating) return {};
    if (own.kind == Type::Kind::pointer) {
        return error("'{}' is a pointer, not a float", object.name)
            .at(cast.span)
            .hint(fmt::format("to read what it points to, write {1}:{0}[1]", cast.span.covered(),
                              object.name));
    }
    const bool is_untyped = object.hexadecimal;
    if (is_untyped && !model::address_of(object.location) && !object.gap()) {
        return error("'{}' is not in memory, so it cannot be read as a float", object.name)
            .at(cast.span)
            .note("floats are passed in registers that the kernel cannot read")
            .hint(fmt::format("to read what it points to, write +0({}):{}", object.name,
                              cast.span.covered()));
    }
    const std::uint64_t size_bits = cast.size_bytes * 8ULL;
    if (!is_untyped &&
        (own.is_integral() ? object.size_bits() != size_bits
                           : own.size_bytes != 0 && object.size_bits() < size_bits)) {
        return error("'{}' does not have the size of an {}", object.name, cast.span.covered())
            .at(cast.span)
            .note("its type is " + own.name);
    }
    object.type = &types.number(cast.kind, cast.size_bytes);
    return {};
}

// A string constant may be all that is left of a pointer to it.
void look_through_implicit_string(Object& object, TypeStore& types) {
    const Location pointer = model::slice(object.location, 0, 64);
    if (object.type->kind != Type::Kind::pointer || !string_layout_of(*object.type) ||
        pointer.front().kind != Fragment::Kind::implicit_pointer) {
        return;
    }
    constexpr std::uint64_t any_length = 1U << 20U;
    object.location = *pointer.front().pointee;
    object.type = &types.array(types.character(), any_length);
}

}  // namespace

Location part_of(const Location& location, std::uint64_t offset_bits, std::uint64_t size_bits) {
    const std::optional<Term> address = model::address_of(location);
    if (!address) return model::slice(location, offset_bits, std::max<std::uint64_t>(size_bits, 1));
    Location part = model::in_memory(address->plus(offset_bits / 8));
    part.front().from_bit = offset_bits % 8;
    return part;
}

void dereference(Object& object) {
    const Location pointer = model::slice(object.location, 0, 64);
    if (const std::optional<Term> address = model::read_bits(pointer, 0, 64)) {
        object.followed.push_back({*address, object.name});
        object.location = model::in_memory(*address);
    } else if (pointer.front().kind == Fragment::Kind::implicit_pointer) {
        object.location = *pointer.front().pointee;
    } else {
        const Fragment gap = object.gap().value_or(Fragment{});
        object.location = model::missing(gap.gap, gap.detail);
    }
    object.type = &object.type->pointee();
}

Result<> enter_member(Object& object, const spec::Access& access) {
    if (object.type->name.find("_ptr<") != std::string::npos &&
        !find_member(*object.type, access.member))
        unwrap_pointer(object);
    const bool is_pointer = object.type->kind == Type::Kind::pointer;
    if (is_pointer) dereference(object);
    if (object.type->kind == Type::Kind::array) object.type = object.type->element;
    if (object.type->kind == Type::Kind::opaque || object.type->kind == Type::Kind::none) {
        return unknown_layout(object, access.span);
    }
    if (object.type->kind == Type::Kind::pointer) {
        return error("'{}' leads to another pointer", object.name)
            .at(access.span)
            .hint(fmt::format("write {}[0]->{}", object.name, access.member));
    }
    if (model::is_tagged_union(*object.type)) {
        return error("which variant '{}' holds is known only as the program runs", object.name)
            .at(access.span)
            .hint(fmt::format("ask for all of {}", object.name));
    }
    const std::optional<FoundMember> found = find_member(*object.type, access.member);
    if (!found) return no_such_member(object, access);
    object.name += (is_pointer ? "->" : ".") + access.member;
    object.type = found->member.type;
    object.bit_field_width = found->member.width_bits;
    if (found->virtual_base == nullptr) {
        object.location = part_of(object.location, found->member.offset_bits, object.size_bits());
        return {};
    }
    const std::string& base = found->virtual_base->name;
    object.location = model::missing(
        Gap::other,
        fmt::format("in the virtual base {}, whose offset the kernel cannot add", base));
    object.workaround =
        fmt::format("read it in a method of {0}, or through a pointer to {0}", base);
    return {};
}

const Type& TypeStore::integer(std::uint64_t size_bytes, bool is_signed) {
    Type wanted = model::integer_type(size_bytes, is_signed);
    const auto known = std::ranges::find(kept_, wanted.name, &Type::name);
    return known != kept_.end() ? *known : keep(std::move(wanted));
}

const Type& TypeStore::number(spec::Cast::Kind kind, std::uint64_t size_bytes) {
    if (kind == spec::Cast::Kind::character) return character_;
    if (kind != spec::Cast::Kind::floating)
        return integer(size_bytes, kind == spec::Cast::Kind::signed_integer);
    Type wanted = model::integer_type(size_bytes, true);
    wanted.kind = Type::Kind::floating;
    wanted.name.front() = 'f';
    const auto known = std::ranges::find(kept_, wanted.name, &Type::name);
    return known != kept_.end() ? *known : keep(std::move(wanted));
}

const Type& TypeStore::array(const Type& element, std::uint64_t count) {
    const auto known = std::ranges::find_if(
        kept_, [&](const Type& type) { return type.element == &element && type.count == count; });
    return known != kept_.end() ? *known : keep(model::array_of(element, count));
}

std::uint64_t Object::size_bits() const {
    if (window) return window->size_bytes * 8;
    if (bit_field_width != 0) return bit_field_width;
    return type->value_bits();
}

std::optional<Fragment> Object::gap() const {
    if (type->has_members() && type->members.empty()) return std::nullopt;
    const Location bits = model::slice(location, 0, std::max<std::uint64_t>(size_bits(), 1));
    const bool is_aggregate = type->has_members() || type->kind == Type::Kind::array;
    if (is_aggregate && std::ranges::any_of(bits, is_readable)) return std::nullopt;
    const auto first = std::ranges::find_if_not(bits, is_readable);
    return first == bits.end() ? std::nullopt : std::optional(*first);
}

Result<Object> refine(Object object, std::span<const spec::Access> path,
                      const std::optional<spec::Cast>& cast, TypeStore& types) {
    for (const spec::Access& access : path) {
        if (object.type->is_reference) dereference(object);
        object.hexadecimal = false;
        TRY(access.member.empty() ? enter_element(object, access, types)
                                  : enter_member(object, access));
    }
    look_through_reference(object);
    if (cast) {
        auto convert = cast_to_integer;
        if (cast->kind == spec::Cast::Kind::string) convert = cast_to_string;
        if (cast->kind == spec::Cast::Kind::floating) convert = cast_to_float;
        if (cast->count) convert = cast_to_array;
        TRY(convert(object, *cast, types));
        object.hexadecimal = cast->kind == spec::Cast::Kind::hexadecimal;
        object.character = cast->kind == spec::Cast::Kind::character && !cast->count;
    }
    look_through_implicit_string(object, types);
    show_elements(object, types);
    return object;
}

}  // namespace upc::values
