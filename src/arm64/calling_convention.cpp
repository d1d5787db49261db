// The Procedure Call Standard (AAPCS64, 6.8) passes up to four floats or short vectors of one size
// in as many vector registers, anything else of up to 16 bytes in general registers, and the
// address of what is larger. Once a value has found too few registers of its kind, no later one
// gets any. A variadic function's named parameters are passed like any others.
#include <algorithm>
#include <array>

#include "encoding.hpp"
#include "uprobe-count/machine/call_allocator.hpp"

namespace upc::arm64 {
namespace {

using model::Location;
using model::Term;
using model::Type;

constexpr std::array argument_registers = {x(0), x(1), x(2),  x(3),  x(4),  x(5),  x(6),  x(7),
                                           x(8), x(9), x(10), x(11), x(12), x(13), x(14), x(15)};

PassingPlaces places_of(Convention convention) {
    // Below a Go function's arguments is the word in which its caller saved its own x30.
    const bool is_go = convention == Convention::go_registers || convention == Convention::go_stack;
    const std::size_t count = convention == Convention::go_stack ? 0 : (is_go ? 16 : 8);
    return {std::span(argument_registers).first(count), count, "v",
            Term::of(sp).plus(is_go ? 8 : 0)};
}

bool has_empty_array(const Type& type) {
    if (type.kind == Type::Kind::array) return type.count == 0 || has_empty_array(*type.element);
    return std::ranges::any_of(type.members, has_empty_array,
                               [](const model::Member& one) -> const Type& { return *one.type; });
}

// The parts of a float, of a short vector or of a homogeneous aggregate of those. Otherwise none.
std::vector<Scalar> vector_parts(const Type& type, std::span<const Scalar> scalars) {
    constexpr std::size_t max_parts = 4;
    std::vector<Scalar> parts;
    for (const Scalar& scalar : scalars) {
        const Type& first = *scalars.front().type;
        const bool is_alike =
            scalar.type->size_bytes == first.size_bytes && scalar.type->kind == first.kind;
        const bool is_short = !first.is_vector || first.size_bytes == 8 || first.size_bytes == 16;
        if (!scalar.is_vector || !is_alike || !is_short) return {};
        // The members of a union lie on top of each other.
        if (std::ranges::count(parts, scalar.offset_bits, &Scalar::offset_bits) == 0)
            parts.push_back(scalar);
    }
    const bool has_no_padding =
        !parts.empty() && parts.size() * parts.front().size_bits == type.size_bytes * 8;
    if (!has_no_padding || parts.size() > max_parts) return {};
    std::ranges::sort(parts, {}, &Scalar::offset_bits);
    return parts;
}

struct Passing {
    enum class Kind : std::uint8_t { general, vectors, by_address, unknown };

    Kind kind = Kind::unknown;
    std::vector<Scalar> parts;  // one for each register
};

Passing passing_of(const Type& type) {
    using Kind = Passing::Kind;
    constexpr std::uint64_t max_homogeneous_bytes = 64;
    // SVE's types have no fixed size, and gcc and clang disagree on vectors of under eight bytes.
    if (type.kind == Type::Kind::opaque || (type.is_vector && type.size_bytes < 8)) return {};
    if (type.is_non_trivial || type.size_bytes > max_homogeneous_bytes) return {Kind::by_address};
    const std::optional<std::vector<Scalar>> scalars = scalars_of(type);
    if (!scalars) return {};
    if (std::vector<Scalar> parts = vector_parts(type, *scalars); !parts.empty()) {
        // They also disagree on whether an array of no elements spoils the aggregate.
        return has_empty_array(type) ? Passing() : Passing{Kind::vectors, std::move(parts)};
    }
    if (type.size_bytes > 16) return {Kind::by_address};
    Passing passing{Kind::general};
    for (std::uint64_t offset_bits = 0; offset_bits < type.size_bytes * 8; offset_bits += 64)
        passing.parts.push_back({offset_bits, 64});
    return passing;
}

// An alignment that is declared for a whole struct does not count, but those of its members do.
bool is_aligned_to_16(const Type& type) {
    return type.alignment_bytes >= 16 &&
           (!type.has_members() || std::ranges::any_of(type.members, [](const model::Member& one) {
               return one.type->alignment_bytes >= 16;
           }));
}

std::optional<Location> standard_parameter(const Type& type, CallAllocator& call) {
    using Kind = Passing::Kind;
    const Passing passing = passing_of(type);
    if (passing.kind == Kind::unknown) return std::nullopt;
    if (passing.kind == Kind::by_address) return call.behind_word();
    const bool is_aligned = is_aligned_to_16(type);
    if (passing.kind == Kind::general && passing.parts.size() == 2 && is_aligned) {
        // Around a single member of that size, DWARF does not show whether a struct is packed.
        const bool may_be_packed =
            type.has_members() && type.members.front().type->size_bytes == 16;
        if (may_be_packed && call.taken_integers().size() % 2 != 0) return std::nullopt;
        call.skip_to_even_integer();
    }
    if (std::optional<Location> location = call.in_registers(passing.parts)) return location;
    passing.kind == Kind::general ? call.give_up_integers() : call.give_up_vectors();
    return call.on_stack(type.size_bytes, is_aligned ? 16 : 8);
}

CallLayout standard_call(const Signature& signature) {
    const PassingPlaces places = places_of(Convention::standard);
    CallLayout layout;
    CallAllocator call(places);
    bool is_known = true;
    for (const Type* type : signature.parameters) {
        layout.parameters.push_back(is_known ? standard_parameter(*type, call) : std::nullopt);
        is_known = layout.parameters.back().has_value();
    }
    layout.registers.assign(call.taken_integers().begin(), call.taken_integers().end());
    for (const Type* type : signature.results) {
        const Passing passing = passing_of(*type);
        std::optional<Location>& result = layout.results.emplace_back();
        // The caller says where a large result goes, and need not get that address back.
        if (passing.kind == Passing::Kind::by_address) {
            layout.registers.push_back(x(8));
        } else if (passing.kind != Passing::Kind::unknown) {
            result = CallAllocator(places).in_registers(passing.parts);
        }
    }
    return layout;
}

}  // namespace

CallLayout Arm64Backend::lay_out_call(Convention convention, const Signature& signature) const {
    switch (convention) {
    case Convention::standard:
    case Convention::standard_old_clang:
    case Convention::microsoft: return standard_call(signature);
    case Convention::go_registers:
    case Convention::go_stack: return lay_out_go_call(places_of(convention), signature);
    case Convention::uncommon: return lay_out_unknown_call(signature, x(0));
    case Convention::rust:
    case Convention::unknown: break;
    }
    return lay_out_unknown_call(signature, std::nullopt);
}

Location Arm64Backend::nth_integer_argument(Convention convention, std::uint32_t index) const {
    if (convention == Convention::uncommon || convention == Convention::unknown)
        return model::missing(model::Gap::other,
                              "passed by a calling convention that is not known");
    return nth_word(places_of(convention), index);
}

// The others that gcc has differ only in the registers that a callee saves.
Convention Arm64Backend::infer_convention(Convention declared, const Signature& /*signature*/,
                                          const ConventionEvidence& /*evidence*/) const {
    return declared;
}

// Go saves no register across a call, so what is put into x0 just before one, and not used again,
// is an argument. Before Go 1.18 it is stored first.
bool Arm64Backend::has_go_register_abi(Bytes runtime_main) const {
    constexpr std::uint64_t max_bytes = 4096;
    bool is_waiting = false;
    for (LinkAddress at; at.value < std::min(max_bytes, runtime_main.size());
         at = at + word_bytes) {
        const std::optional<Instruction> one = decode(runtime_main.subspan(at.value), at);
        // Its last instruction starts it again, once the stack has grown.
        if (!one || one->target == LinkAddress()) break;
        if (one->flow == Flow::call && one->target && is_waiting) return true;
        if (one->flow != Flow::next || one->used.contains(x(0))) is_waiting = false;
        is_waiting |= one->written.contains(x(0)) && one->role == Role::ordinary;
    }
    return false;
}

}  // namespace upc::arm64
