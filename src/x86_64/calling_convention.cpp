// System V gives each eightbyte of a small value a class, from the members that lie in it, and
// passes it in the next free register of that class (psABI, 3.2.3). A value that does not fit the
// remaining registers goes to the stack whole, and later ones may still get registers.
// Microsoft's convention gives each value one word, by its position, and passes the address of
// whatever is not the size of an integer.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "backend.hpp"
#include "uprobe-count/machine/call_allocator.hpp"

namespace upc::x86_64 {
namespace {

using model::Gap;
using model::Location;
using model::Term;
using model::Type;

constexpr std::array system_v_arguments = {di, si, dx, cx, r8, r9};
constexpr std::array system_v_results = {ax, dx};
constexpr std::array microsoft_arguments = {cx, dx, r8, r9};
constexpr std::array go_arguments = {ax, bx, cx, di, si, r8, r9, r10, r11};

PassingPlaces places_in(std::span<const Register> integers, std::size_t vector_count) {
    return {integers, vector_count, "xmm", Term::of(sp).plus(return_address_bytes)};
}

PassingPlaces places_of(Convention convention) {
    if (convention == Convention::go_stack) return places_in({}, 0);
    return convention == Convention::go_registers ? places_in(go_arguments, 15)
                                                  : places_in(system_v_arguments, 8);
}

struct Classification {
    enum class Kind : std::uint8_t { registers, memory, x87, by_address, unknown };

    Kind kind = Kind::unknown;
    std::vector<Scalar> eightbytes;  // those that hold anything
};

Classification classify(const Type& type) {
    using Kind = Classification::Kind;
    if (type.kind == Type::Kind::opaque) return {Kind::unknown};
    if (type.is_non_trivial) return {Kind::by_address};
    if (type.size_bytes > 16) {
        // A wide vector is in a register only if the program was built for such registers.
        const Type* inner = &type;
        while (inner->members.size() == 1) inner = inner->members.front().type;
        if (inner->is_vector) return {Kind::unknown};
        return {type.name.starts_with("complex ") ? Kind::x87 : Kind::memory};
    }
    const auto scalars = scalars_of(type);
    if (!scalars) return {Kind::unknown};
    const auto is_x87 = [](const Scalar& part) { return part.type->padding_bits != 0; };
    if (std::ranges::any_of(*scalars, is_x87)) {
        return {std::ranges::all_of(*scalars, is_x87) ? Kind::x87 : Kind::memory};
    }
    Classification result{Kind::registers};
    for (const std::uint64_t begin : {0, 64}) {
        std::optional<bool> is_vector;
        for (const Scalar& part : *scalars) {
            if (!part.is_bit_field && part.offset_bits / 8 % part.type->alignment_bytes != 0) {
                return {Kind::memory};
            }
            if (part.offset_bits >= begin + 64 || part.offset_bits + part.size_bits <= begin)
                continue;
            is_vector = is_vector.value_or(true) && part.is_vector;
        }
        if (is_vector) result.eightbytes.push_back({begin, 64, *is_vector});
    }
    if (scalars->size() == 1 && scalars->front().is_vector) result.eightbytes = *scalars;
    return result;
}

std::optional<Location> system_v_parameter(const Type& type, Convention convention,
                                           CallAllocator& call) {
    const Classification classes = classify(type);
    if (classes.kind == Classification::Kind::unknown) return std::nullopt;
    if (classes.kind == Classification::Kind::by_address) return call.behind_word();
    if (convention == Convention::standard_old_clang && type.is_integral() &&
        type.size_bytes == 16) {
        Location halves;
        for (const std::uint64_t offset : {0, 64}) model::append(halves, call.word(), offset, 64);
        return halves;
    }
    if (classes.kind == Classification::Kind::registers) {
        if (auto location = call.in_registers(classes.eightbytes)) return location;
    }
    return call.on_stack(type.size_bytes, std::max(type.alignment_bytes, 8U));
}

CallLayout system_v_call(Convention convention, const Signature& signature) {
    CallLayout layout;
    CallAllocator call(places_of(convention));
    bool is_known = true;
    for (const Type* type : signature.results) {
        const Classification classes = classify(*type);
        std::optional<Location>& result = layout.results.emplace_back();
        if (classes.kind == Classification::Kind::registers) {
            result = CallAllocator(places_in(system_v_results, 2)).in_registers(classes.eightbytes);
        } else if (classes.kind == Classification::Kind::x87) {
            result = model::missing(Gap::float_register, "st0");
        } else if (classes.kind == Classification::Kind::unknown) {
            is_known = false;
        } else {
            call.word();  // the caller says where the result goes, and gets that address back
            result = model::in_memory(Term::of(ax));
        }
    }
    for (const Type* type : signature.parameters) {
        layout.parameters.push_back(is_known ? system_v_parameter(*type, convention, call)
                                             : std::nullopt);
        is_known = layout.parameters.back().has_value();
    }
    layout.registers.assign(call.taken_integers().begin(), call.taken_integers().end());
    return layout;
}

// The caller leaves room on the stack for the four words that are in registers.
Location microsoft_word(std::size_t position) {
    if (position < microsoft_arguments.size())
        return model::as_value(Term::of(microsoft_arguments[position]));
    return model::in_memory(Term::of(sp).plus(return_address_bytes + 8 * position));
}

bool fills_one_word(const Type& type) {
    return !type.is_non_trivial && type.size_bytes <= 8 && std::has_single_bit(type.size_bytes);
}

// gcc and clang disagree on empty structs, on short and wide vectors and on returning long double.
bool has_agreed_passing(const Type& type) {
    return type.kind != Type::Kind::opaque && type.size_bytes > 0 &&
           (!type.is_vector || type.size_bytes == 16);
}

CallLayout microsoft_call(const Signature& signature) {
    CallLayout layout;
    std::size_t position = 0;
    const auto take_word = [&] {
        if (position < microsoft_arguments.size())
            layout.registers.push_back(microsoft_arguments[position]);
        return microsoft_word(position++);
    };
    bool is_known = true;
    for (const Type* type : signature.results) {
        std::optional<Location>& result = layout.results.emplace_back();
        const bool is_floating = type->kind == Type::Kind::floating;
        if (!has_agreed_passing(*type) || (is_floating && type->size_bytes > 8)) {
            is_known = false;
        } else if (is_floating || type->is_vector ||
                   (type->is_integral() && type->size_bytes > 8)) {
            result = model::missing(Gap::vector_register, "xmm0");
        } else if (fills_one_word(*type)) {
            result = model::as_value(Term::of(ax));
        } else {
            take_word();
            result = model::in_memory(Term::of(ax));
        }
    }
    for (const Type* type : signature.parameters) {
        std::optional<Location>& parameter = layout.parameters.emplace_back();
        is_known = is_known && has_agreed_passing(*type);
        if (!is_known) continue;
        if (!fills_one_word(*type)) {
            parameter = model::in_memory(*model::read_bits(take_word(), 0, 64));
        } else if (type->kind == Type::Kind::floating && position < microsoft_arguments.size()) {
            parameter = model::missing(Gap::vector_register, fmt::format("xmm{}", position++));
        } else {
            parameter = take_word();
        }
    }
    return layout;
}

}  // namespace

CallLayout Backend::lay_out_call(Convention convention, const Signature& signature) const {
    switch (convention) {
    case Convention::standard:
    case Convention::standard_old_clang: return system_v_call(convention, signature);
    case Convention::microsoft: return microsoft_call(signature);
    case Convention::go_registers:
    case Convention::go_stack: return lay_out_go_call(places_of(convention), signature);
    case Convention::uncommon: return lay_out_unknown_call(signature, ax);
    case Convention::rust:
    case Convention::unknown: break;
    }
    return lay_out_unknown_call(signature, std::nullopt);
}

Location Backend::nth_integer_argument(Convention convention, std::uint32_t index) const {
    if (convention == Convention::uncommon || convention == Convention::unknown)
        return model::missing(Gap::other, "passed by a calling convention that is not known");
    if (convention == Convention::microsoft) return microsoft_word(index);
    return nth_word(places_of(convention), index);
}

// The one other convention that gcc has is Microsoft's, which passes nothing in %di and %si.
Convention Backend::infer_convention(Convention declared, const Signature& signature,
                                     const ConventionEvidence& evidence) const {
    if (evidence.parameter_registers.contains(di) || evidence.parameter_registers.contains(si))
        return declared;
    const bool reads_as_system_v = evidence.reads(di) || evidence.reads(si);
    if (evidence.has_changed_signature) {
        // No layout fits what is left of the parameters, but the first register is still the first.
        return !reads_as_system_v && evidence.reads(microsoft_arguments.front())
                   ? Convention::uncommon
                   : declared;
    }
    const CallLayout usual = lay_out_call(declared, signature);
    const CallLayout microsoft = microsoft_call(signature);
    if (evidence.contradicts(microsoft)) return declared;
    if (evidence.contradicts(usual))
        return reads_as_system_v ? Convention::uncommon : Convention::microsoft;
    const bool reads_as_microsoft = std::ranges::any_of(microsoft.registers, [&](Register reg) {
        return usual.is_complete() && std::ranges::count(usual.registers, reg) == 0 &&
               evidence.reads(reg);
    });
    return reads_as_microsoft && !reads_as_system_v ? Convention::microsoft : declared;
}

// It begins by comparing the stack pointer with the goroutine's limit. Before Go 1.17 it first
// loads the goroutine from the thread.
bool Backend::has_go_register_abi(Bytes runtime_main) const {
    for (;;) {
        const std::optional<Instruction> instruction = decode(runtime_main, {});
        if (!instruction || instruction->flow != Flow::next) return false;
        if (instruction->memory && instruction->memory->read)
            return instruction->memory->base == registers().goroutine;
        runtime_main = runtime_main.subspan(instruction->length);
    }
}

}  // namespace upc::x86_64
