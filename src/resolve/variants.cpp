#include "variants.hpp"

#include <algorithm>
#include <set>

#include "code_references.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"
#include "uprobe-count/resolve/thunks.hpp"

namespace upc::resolve {
namespace {

using Piece = dwarf::FunctionName::Piece;

// Kinds of one constructor or destructor differ in a digit: D0 deletes, D1 is for a complete
// object, D2 for a base and D4 for code that those two share. The lower may call the higher.
bool may_call(std::string_view outer, std::string_view inner) {
    if (outer.starts_with("_ZT")) return outer != inner;  // a thunk
    const auto [left, right] = std::ranges::mismatch(outer, inner);
    return left != outer.begin() && left != outer.end() && right != inner.end() &&
           (left[-1] == 'C' || left[-1] == 'D') && *left < *right;
}

// The bodies to which the variant with this symbol could hand a call.
std::vector<LinkAddress> inner_bodies(const Binary& binary, const SourceFunction& function,
                                      std::string_view symbol, LinkAddress start) {
    std::vector<LinkAddress> inner;
    if (!symbol.starts_with("_Z")) return inner;
    for (const NamedSymbol* body : function.bodies) {
        const Piece piece = body->name.piece;
        // A call back to its own start is recursion.
        if (piece == Piece::cold || piece == Piece::part || body->symbol->address == start)
            continue;
        // Variants often share an address, and the body has just one of their names.
        for (const NamedSymbol* alias : binary.functions().starting_at(body->symbol->address)) {
            if (may_call(symbol, alias->symbol->name)) inner.push_back(alias->symbol->address);
        }
    }
    return inner;
}

// A copy of a recursive body calls the original too, but has a way to end without.
bool always_calls(const Binary& binary, const elf::Symbol& outer,
                  std::span<const LinkAddress> inner) {
    const AddressRange code = binary.code().extent_of(outer);
    return !inner.empty() && branches_to(binary, code, inner) && !can_avoid(binary, code, inner);
}

bool is_undescribed_copy(const Binary& binary, const elf::Symbol& thunk,
                         std::span<const LinkAddress> entries) {
    const dwarf::UnitCode* code = binary.debug()->code_at(thunk.address);
    const dwarf::Scope* scope = code != nullptr ? code->function_at(thunk.address) : nullptr;
    const bool is_described = scope != nullptr && !code->copies_in(*scope).empty();
    return !is_described && !always_calls(binary, thunk, entries);
}

const elf::Symbol* code_behind_cfi_slot(const Binary& binary, const elf::Symbol& slot) {
    const std::optional<LinkAddress> target = first_jump_target(binary, slot.address);
    if (!target || slot.name.empty()) return nullptr;
    for (const NamedSymbol* code : binary.functions().starting_at(*target)) {
        if (dwarf::cfi_slot_named_by(code->symbol->name) == slot.name) return code->symbol;
    }
    return nullptr;
}

const elf::Symbol* version_behind(const Binary& binary, const elf::Symbol& ifunc) {
    const std::string name = dwarf::name_from_symbol(ifunc.name, false).qualified;
    for (const LinkAddress address : ifunc_implementations(binary, ifunc.address)) {
        for (const NamedSymbol* version : binary.functions().starting_at(address)) {
            if (version->name.qualified == name) return version->symbol;
        }
    }
    return nullptr;
}

}  // namespace

const elf::Symbol* code_behind(const Binary& binary, const elf::Symbol& symbol) {
    if (symbol.is_ifunc()) return version_behind(binary, symbol);
    const elf::Symbol* method = binary.functions().method_behind(symbol);
    return method != nullptr && !read_thunk(method->name) ? method
                                                          : code_behind_cfi_slot(binary, symbol);
}

bool passes_call_on(const Binary& binary, const SourceFunction& function, const elf::Symbol& body) {
    if (const elf::Symbol* code = code_behind_cfi_slot(binary, body)) {
        return std::ranges::any_of(function.bodies, [&](const NamedSymbol* other) {
            return other->symbol->address == code->address;
        });
    }
    return always_calls(binary, body, inner_bodies(binary, function, body.name, body.address));
}

bool passes_call_on(const Binary& binary, const SourceFunction& function,
                    const dwarf::Scope& copy) {
    if (copy.ranges.empty()) return false;
    const std::vector<LinkAddress> inner =
        inner_bodies(binary, function, dwarf::linkage_name(copy.origin), copy.ranges[0].begin);
    return !inner.empty() && std::ranges::any_of(copy.ranges, [&](AddressRange range) {
        return branches_to(binary, range, inner);
    });
}

void note_vector_variants(const Binary& binary, const SourceFunction& function, Target& target) {
    for (const NamedSymbol* variant : binary.functions().derived_from(function.name)) {
        const std::string_view symbol = variant->symbol->name;
        if (dwarf::scalar_of_vector_variant(symbol).empty()) continue;
        target.notes.push_back(fmt::format(
            "not counted: calls of its vector variants (omp declare simd), each of which does the "
            "work of several; to count them, probe '{}'",
            dwarf::glob_for_vector_variants(symbol)));
        return;
    }
}

void note_code_in_vector_variants(Target& target) {
    if (std::ranges::any_of(target.places, [](const Place& place) {
            return (place.kind == Place::Kind::line || place.kind == Place::Kind::inlined) &&
                   !dwarf::scalar_of_vector_variant(place.symbol).empty();
        })) {
        target.notes.emplace_back(
            "it also lies in vector variants (omp declare simd), where one hit may stand for "
            "several");
    }
}

void note_copies_in_thunks(const Binary& binary, Target& target) {
    std::set<LinkAddress> hosts;
    for (const Place& place : target.places) {
        const bool is_from_dwarf =
            place.kind == Place::Kind::line || place.kind == Place::Kind::inlined;
        if (is_from_dwarf && place.symbol.starts_with("_Z")) hosts.insert(place.function);
    }
    for (const LinkAddress host : hosts) {
        const std::vector<const NamedSymbol*> thunks = binary.functions().thunks_of(host);
        std::vector<LinkAddress> entries{host};
        for (const NamedSymbol* thunk : thunks) entries.push_back(thunk->symbol->address);
        for (const NamedSymbol* thunk : thunks) {
            if (thunk->symbol->address == host ||
                !is_undescribed_copy(binary, *thunk->symbol, entries)) {
                continue;
            }
            target.notes.push_back(
                fmt::format("it may be missed where {} is called through a base class: a thunk has "
                            "its own copy of that code, which the debug information leaves out",
                            thunk->name.qualified));
            return;
        }
    }
}

}  // namespace upc::resolve
