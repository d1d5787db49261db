#include "kernel_fetches.hpp"

#include "globals.hpp"
#include "recipe_builder.hpp"

namespace upc::values {
namespace {

using Base = spec::RawFetch::Base;
using model::Location;

using model::Term;
using model::Type;

// The steps to the scalar that starts `offset_bits` into the type.
std::optional<std::string> path_to(const Type& type, std::uint64_t offset_bits, int& budget) {
    if (offset_bits >= type.size_bytes * 8 || --budget < 0) return std::nullopt;
    if (type.kind == Type::Kind::array) {
        const std::uint64_t stride = type.element->size_bytes * 8;
        const auto rest = path_to(*type.element, offset_bits % stride, budget);
        return rest ? std::optional(fmt::format("[{}]{}", offset_bits / stride, *rest))
                    : std::nullopt;
    }
    for (const model::Member& member : type.members) {
        if (const auto rest = path_to(*member.type, offset_bits - member.offset_bits, budget)) {
            return (member.name.empty() ? "" : "." + member.name) + *rest;
        }
    }
    return offset_bits == 0 ? std::optional("") : std::nullopt;
}

std::string suggestion_for_symbol(const VariableScope& scope, const spec::Argument& argument) {
    const spec::RawFetch& fetch = argument.fetch;
    const auto global = find_global(scope.program(), scope.source(), fetch.name);
    if (!global || !*global)
        return "write the variable's name without '@', and uprobe-count finds its address";
    int budget = 4096;
    const std::string path = path_to(*(*global)->type, fetch.number * 8, budget).value_or("");
    return fmt::format("write {}{} instead, and uprobe-count finds its address", fetch.name, path);
}

Result<Location> nth_argument(const VariableScope& scope, std::uint64_t number) {
    if (scope.place().kind == resolve::Place::Kind::usdt) {
        const Local* local = scope.local_named(fmt::format("arg{}", number));
        if (local == nullptr) return error("the probe has no argument {}", number);
        return scope.object_of(*local).location;
    }
    if (scope.address() != scope.function().entry ||
        scope.place().kind == resolve::Place::Kind::inlined) {
        return error("$arg{} is known only at a function's entry", number)
            .hint("name the variable instead");
    }
    return scope.nth_argument(number - 1);
}

// The kernel can fetch a register's low bits, and no others by themselves.
std::optional<machine::RegisterPart> register_of(const machine::Machine& machine,
                                                 const spec::RawFetch& fetch) {
    const auto part = fetch.base == Base::reg ? machine.register_named(fetch.name) : std::nullopt;
    return part && part->offset_bits == 0 ? part : std::nullopt;
}

Result<Location> base_of(const VariableScope& scope, const spec::RawFetch& fetch) {
    const machine::Machine& machine = scope.program().machine();
    switch (fetch.base) {
    case Base::reg: return model::as_value(Term::of(register_of(machine, fetch)->reg));
    case Base::stack: return model::as_value(Term::of(machine.registers().stack_pointer));
    case Base::retval: return model::as_value(Term::of(machine.registers().result));
    case Base::nth_argument: return nth_argument(scope, fetch.number);
    case Base::file_offset: {
        // The kernel counts from where the file would start if all of it lay as the probe's code
        // does.
        const auto probe = scope.program().binary().file().file_offset(scope.address());
        const std::uint64_t start =
            scope.address().value - probe.value_or(model::FileOffset{}).value;
        return model::as_value(Term::of(model::LinkAddress{start + fetch.number}));
    }
    default: return model::as_value(Term::constant(fetch.number));
    }
}

}  // namespace

bool is_understood(const machine::Machine& machine, const spec::RawFetch& fetch) {
    if (fetch.base == Base::reg) return register_of(machine, fetch).has_value();
    return fetch.base != Base::comm && fetch.base != Base::symbol && fetch.base != Base::other;
}

Result<Object> raw_object(const VariableScope& scope, const spec::Argument& argument) {
    const spec::RawFetch& fetch = argument.fetch;
    const std::optional<spec::Cast>& cast = argument.cast;
    TypeStore& types = scope.program().types();
    Object object{.name = std::string(argument.expression.covered()), .hexadecimal = true};
    TRY_ASSIGN(object.location, base_of(scope, fetch));
    const auto part = register_of(scope.program().machine(), fetch);
    std::uint32_t size_bytes = part ? part->size_bytes : 8;
    for (const std::int32_t offset : fetch.offsets) {
        const std::optional<Term> pointer = model::read_bits(object.location, 0, size_bytes * 8ULL);
        if (!pointer) break;
        object.followed.push_back({pointer_to_check(*pointer, offset), "its address"});
        object.location = model::in_memory(pointer->plus(offset));
        size_bytes = 8;
    }
    if (!fetch.offsets.empty() && cast && cast->size_bytes != 0) size_bytes = cast->size_bytes;
    // To the kernel, +0(%REG):string is the string at that address, not one that a pointer there
    // leads to.
    const bool is_string_in_place =
        !fetch.offsets.empty() && cast && cast->kind == spec::Cast::Kind::string && !cast->count;
    if (is_string_in_place) {
        if (const std::optional<Term> address = model::address_of(object.location)) {
            object.followed.pop_back();
            const Term base = address->plus(-std::uint64_t(fetch.offsets.back()));
            if (fetch.offsets.back() != 0)
                object.followed.push_back(
                    {pointer_to_check(base, fetch.offsets.back()), "its address"});
            object.location = model::as_value(*address);
        }
    }
    object.type = &types.integer(size_bytes, false);
    return object;
}

model::Fetch verbatim_fetch(const VariableScope& scope, const spec::Argument& argument) {
    model::Fetch fetch{.base = model::Fetch::Base::verbatim,
                       .text = std::string(argument.expression.covered()),
                       .source = argument.expression};
    if (argument.cast && argument.cast->size_bytes != 0)
        fetch.size_bytes = argument.cast->size_bytes;
    if (argument.fetch.base == Base::comm ||
        (argument.cast && argument.cast->kind == spec::Cast::Kind::string)) {
        fetch.type = "string";
        fetch.size_bytes = 24;  // its descriptor, and the 16 bytes of a thread's name
    }
    if (argument.fetch.base == Base::symbol) {
        fetch.notes_if_refused.emplace_back("the kernel cannot look up a program's global by name");
        fetch.hints_if_refused.push_back(suggestion_for_symbol(scope, argument));
    } else if (fetch.text.find('%') != std::string::npos) {
        const machine::Registers& registers = scope.program().machine().registers();
        fetch.notes_if_refused.push_back(
            fmt::format("the kernel can fetch only {}", registers.fetchable_kinds));
        fetch.hints_if_refused.push_back(
            fmt::format("the registers are {}", registers.general_names));
    }
    return fetch;
}

}  // namespace upc::values
