#include "entries.hpp"

#include <algorithm>
#include <set>

#include "code_references.hpp"
#include "go_wrappers.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"
#include "uprobe-count/resolve/thunks.hpp"
#include "variants.hpp"

namespace upc::resolve {
namespace {

using Piece = dwarf::FunctionName::Piece;

// A note lists this many other names, and counts the rest.
constexpr std::size_t listed_names = 3;

std::string list_of(const std::set<std::string>& names) {
    return list_some(std::vector(names.begin(), names.end()), listed_names);
}

Place function_place(const Binary& binary, LinkAddress address, std::string_view symbol) {
    Place place{.address = address, .function = address, .symbol = std::string(symbol)};
    if (binary.debug() != nullptr) place.scope = binary.debug()->function_at(address);
    return place;
}

// Whether each call of this body is counted at another place of the same function.
bool gives_way(const Binary& binary, const NamedSymbol& body, const SourceFunction& function,
               std::span<const Place> inlined) {
    const elf::Symbol& symbol = *body.symbol;
    if (is_go_wrapper_with_copy(body)) return false;
    if (body.name.piece == Piece::forwarder && !read_thunk(symbol.name) &&
        std::ranges::count(inlined, symbol.address, &Place::function) > 0)
        return true;
    return function.bodies.size() > 1 && passes_call_on(binary, function, symbol);
}

void add_implementations(Binary& binary, const elf::Symbol& ifunc, Entries& entries) {
    const std::vector<LinkAddress>& own = ifunc_implementations(binary, ifunc.address);
    if (own.empty()) {
        entries.obstacle =
            "it is an IFUNC, and its resolver's code shows no implementation in this file";
        return;
    }
    for (const LinkAddress address : own) {
        const elf::Symbol* symbol = binary.symbol_holding(address);
        entries.places.push_back(
            function_place(binary, address, symbol != nullptr ? symbol->name : ""));
    }
    std::set<std::string> sharers;
    for (const elf::Symbol* other : binary.functions().ifuncs()) {
        if (other->address == ifunc.address || other->name == ifunc.name) continue;
        const std::vector<LinkAddress>& theirs = ifunc_implementations(binary, other->address);
        if (std::ranges::find_first_of(theirs, own) != theirs.end()) {
            sharers.insert(binary.functions().starting_at(other->address)[0]->name.qualified);
        }
    }
    if (!sharers.empty()) {
        entries.notes.push_back(fmt::format(
            "it shares implementations with {}, whose calls are counted too", list_of(sharers)));
    }
    if (ifunc.name.ends_with("gettimeofday") || ifunc.name == "time") {
        entries.notes.emplace_back(
            "its calls normally go to the kernel's vDSO, which cannot be probed, and are not "
            "counted");
    }
}

void note_aliases(Binary& binary, const SourceFunction& function, Entries& entries) {
    std::set<std::string> others;
    for (const NamedSymbol* body : function.bodies) {
        if (is_go_wrapper_with_copy(*body)) continue;
        for (const NamedSymbol* alias : binary.functions().starting_at(body->symbol->address)) {
            const dwarf::FunctionName& name = alias->name;
            // Names that start with an underscore are a library's private ones for the same thing.
            if (alias->symbol->is_ifunc() != body->symbol->is_ifunc() ||
                name.qualified.starts_with('_') || alias->symbol->size_bytes == 0 ||
                alias->symbol->is_old_version) {
                continue;
            }
            if (name.qualified != function.name.qualified) {
                others.insert(name.qualified);
            } else if (name.signature != function.name.signature) {
                others.insert(name.qualified + name.signature);
            }
        }
    }
    if (!others.empty()) {
        entries.notes.push_back(fmt::format(
            "the same code is also called {}; calls under any name are counted", list_of(others)));
    }
}

// gcc splits a function so that its cheap start can be inlined into callers.
void account_for_parts(const Binary& binary, const SourceFunction& function, bool saw_copies,
                       Entries& entries) {
    const bool has_head = !entries.places.empty();
    bool has_part = false;
    for (const NamedSymbol* body : function.bodies) {
        if (body->name.piece != Piece::part) continue;
        has_part = true;
        if (has_head) continue;
        entries.places.push_back(function_place(binary, body->symbol->address, body->symbol->name));
        entries.places.back().is_part = true;
    }
    if (!has_part || function.is_named_piece || (has_head && saw_copies)) return;
    entries.notes.push_back(
        fmt::format("the compiler split it, and {} ({})",
                    has_head ? "calls whose start it inlined into the caller are not counted"
                             : "only calls that get past its inlined start are counted",
                    binary.debug() == nullptr ? "counting them needs debug information"
                                              : "--inlines counts all"));
}

}  // namespace

Entries entries_of(Binary& binary, const SourceFunction& function, bool sought_copies) {
    Entries inlined;
    add_inlined_entries(binary, function, inlined);
    Entries entries{.notes = inlined.notes, .obstacle = inlined.obstacle};
    for (const NamedSymbol* body : function.bodies) {
        const elf::Symbol& symbol = *body->symbol;
        if (!binary.file().is_code(symbol.address)) {
            entries.obstacle = "its symbol does not point at code";
        } else if (body->name.piece == Piece::cold) {
            entries.obstacle = fmt::format("{} is a piece that {} jumps to, and is never called",
                                           symbol.name, function.name.qualified);
        } else if (body->symbol->is_ifunc()) {
            add_implementations(binary, symbol, entries);
        } else if (body->name.piece != Piece::part &&
                   !gives_way(binary, *body, function, inlined.places)) {
            entries.places.push_back(function_place(binary, symbol.address, symbol.name));
        }
    }
    // An implementation may have a symbol with the function's name as well.
    std::set<LinkAddress> seen;
    std::erase_if(entries.places,
                  [&](const Place& place) { return !seen.insert(place.address).second; });
    std::ranges::move(inlined.places, std::back_inserter(entries.places));
    account_for_parts(binary, function, sought_copies && binary.debug() != nullptr, entries);
    note_aliases(binary, function, entries);
    if (entries.places.empty() && entries.obstacle.empty()) {
        entries.obstacle = "no code of it is left at which a call begins";
    }
    return entries;
}

std::string reason_to_skip(Binary& binary, const SourceFunction& function) {
    if (function.bodies.empty() || function.bodies[0]->symbol->is_ifunc()) return "";
    const elf::Symbol& symbol = *function.bodies[0]->symbol;
    const std::string_view name = symbol.name;
    if (const NamedSymbol* best = binary.functions().starting_at(symbol.address)[0];
        best->symbol->is_ifunc()) {
        return fmt::format("it is the resolver of the IFUNC {}, which only the loader runs",
                           best->name.qualified);
    }
    if (binary.code().is_in_plt(symbol.address)) return "it is a PLT stub, not a function";
    if (binary.machine().names_veneer(name))
        return "it is a veneer, which the linker added to pass calls on";
    if (name.starts_with("OUTLINED_FUNCTION_"))
        return "it is code that the compiler found in several functions, not a function";
    if (binary.machine().names_branch_thunk(name)) {
        return "it is a retpoline thunk, which rewrites its return address";
    }
    if (!name.empty() && dwarf::cfi_slot_named_by(name) == name)
        return "it is a slot of a CFI jump table, which only passes calls on";
    if (name == "__restore_rt") return "it is where signal handlers return to, and is never called";
    if (name == "go.buildid" || name == "go:buildid" || name == "runtime.text" ||
        name == "runtime.etext" || name.starts_with("go:textfips")) {
        return "it is a mark that Go's linker sets, not a function";
    }
    if (symbol.is_untyped && !binary.frames().extent_at(symbol.address)) {
        return "its symbol has no type, so it may be data";
    }
    return "";
}

Place place_at(const Binary& binary, Place::Kind kind, LinkAddress address) {
    Place place{.kind = kind, .address = address, .function = address};
    const dwarf::UnitCode* code =
        binary.debug() != nullptr ? binary.debug()->code_at(address) : nullptr;
    const auto scopes =
        code != nullptr ? code->scopes_at(address) : std::vector<const dwarf::Scope*>();
    if (!scopes.empty()) {
        place.scope = scopes.back()->die;
        place.function = *scopes.front()->entry;
    }
    const elf::Symbol* symbol = binary.symbol_holding(place.function);
    if (symbol == nullptr) {
        const auto described = scopes.empty() ? binary.frames().extent_at(address) : std::nullopt;
        if (described) place.function = described->begin;
        return place;
    }
    if (scopes.empty() && binary.code().is_cold_piece(*symbol)) {
        // A static function beside the piece comes before a global one of that name.
        const std::vector<const elf::Symbol*> owners = binary.code().owners_of(*symbol);
        const std::string_view file = symbol->source_file;
        const auto beside = std::ranges::find(owners, file, &elf::Symbol::source_file);
        const auto global = std::ranges::find(owners, false, &elf::Symbol::is_local);
        if (!owners.empty())
            symbol = beside != owners.end()   ? *beside
                     : global != owners.end() ? *global
                                              : owners[0];
    }
    if (scopes.empty()) place.function = symbol->address;
    place.symbol = symbol->name;
    return place;
}

}  // namespace upc::resolve
