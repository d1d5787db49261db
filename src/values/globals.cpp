#include "globals.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/locations.hpp"
#include "uprobe-count/dwarf/names.hpp"

namespace upc::values {
namespace {

using dwarf::Variable;
using elf::Symbol;
using model::Gap;
using model::Location;
using model::Term;

bool is_data(const Symbol& symbol) {
    return symbol.kind == Symbol::Kind::object || symbol.kind == Symbol::Kind::thread_local_object;
}

// Whether `name` is `full`, perhaps without some leading scopes.
bool ends_with_name(std::string_view full, std::string_view name) {
    if (!full.ends_with(name)) return false;
    full.remove_suffix(name.size());
    return full.empty() || full.ends_with("::") || full.ends_with('.') || full.ends_with('/');
}

std::string_view last_component(std::string_view name) {
    return name.substr(name.find_last_of(":.") + 1);
}

// gcc calls a function's static `count` "count.0".
bool symbol_means(const Symbol& symbol, std::string_view name) {
    // Rust's manglings encode what is not ASCII.
    const std::string_view word = last_component(name);
    const bool is_ascii = std::ranges::all_of(word, [](char c) { return (c & 0x80) == 0; });
    if (!is_data(symbol) || (is_ascii && symbol.name.find(word) == std::string_view::npos))
        return false;
    // The dictionary of a generic function in Go has that function's name.
    if (symbol.name.find("..dict.") != std::string_view::npos) return false;
    if (symbol.name == name || dwarf::without_clone_suffix(symbol.name) == name) return true;
    return ends_with_name(is_mangled(symbol.name) ? dwarf::demangle(symbol.name) : symbol.name,
                          name);
}

const elf::Relocation* got_slot(const elf::File& file,
                                const std::function<bool(const elf::Relocation&)>& is_wanted) {
    const elf::Section* got = file.section(".got");
    for (const elf::Relocation& relocation : file.relocations()) {
        if (got != nullptr && got->range.contains(relocation.slot) &&
            relocation.kind == elf::Relocation::Kind::symbol && is_wanted(relocation)) {
            return &relocation;
        }
    }
    return nullptr;
}

Location location_of(const resolve::Binary& binary, const Symbol& symbol) {
    if (symbol.kind == Symbol::Kind::thread_local_object)
        return model::missing(Gap::thread_local_storage);
    return through_got(binary, model::in_memory(Term::of(symbol.address)));
}

Location location_of_declared(const resolve::Binary& binary, std::string_view linkage_name) {
    for (const Symbol& symbol : binary.symbols()) {
        if (is_data(symbol) && !symbol.is_local && symbol.name == linkage_name)
            return location_of(binary, symbol);
    }
    const auto* slot = got_slot(binary.file(), [&](const elf::Relocation& relocation) {
        return relocation.symbol == linkage_name;
    });
    if (slot != nullptr) return model::in_memory(Term::load(Term::of(slot->slot)));
    for (const Symbol& symbol : binary.symbols()) {  // hidden, which the linker made local
        if (is_data(symbol) && symbol.name == linkage_name) return location_of(binary, symbol);
    }
    return model::missing(Gap::other,
                          "defined in another file, and this one has no address for it");
}

// Where the compiler looks for a name: in the function's class and its bases, then outwards.
std::vector<std::string> visible_prefixes(dwarf::DieRef function) {
    std::string prefix = dwarf::scope_prefix_of(function);
    std::vector<std::string> prefixes = dwarf::base_prefixes_of(function);
    prefixes.insert(prefixes.begin(), prefix);
    while (!prefix.empty()) {
        const std::size_t outer = prefix.rfind("::", prefix.size() - 3);
        prefix.resize(outer == std::string::npos || prefix.size() < 3 ? 0 : outer + 2);
        prefixes.push_back(prefix);
    }
    return prefixes;
}

const Variable* find_visible(const std::vector<Variable>& globals, dwarf::DieRef function,
                             const std::string& name) {
    const bool is_anchored = name.starts_with("::");
    for (const std::string& prefix :
         is_anchored ? std::vector<std::string>{""} : visible_prefixes(function)) {
        const auto found =
            std::ranges::find(globals, prefix + name.substr(is_anchored ? 2 : 0), &Variable::name);
        if (found != globals.end()) return &*found;
    }
    return nullptr;
}

Result<std::optional<Object>> only_one(std::vector<Object> found, std::string_view name) {
    if (found.empty()) return std::optional<Object>();
    const bool has_exact = std::ranges::find(found, name, &Object::name) != found.end();
    std::erase_if(found, [&](const Object& object) { return has_exact && object.name != name; });
    // Each unit that uses an inline variable describes it.
    const auto is_same = [&](const Object& object) {
        return object.name == found.front().name &&
               model::address_of(object.location) == model::address_of(found.front().location);
    };
    if (std::ranges::all_of(found, is_same)) return std::optional(std::move(found.front()));
    Diagnostic problem = error("{} variables are called '{}'", found.size(), name);
    if (has_exact)
        return std::move(problem).hint(
            "probe a function of the file that defines the one you mean");
    return std::move(problem).hint(
        fmt::format("give its scope, as in '{}' or '{}'", found.front().name, found.back().name));
}

void gather(Program& program, const std::vector<Variable>& globals, std::string_view name,
            bool with_declarations, std::vector<Object>& found) {
    for (const Variable& global : globals) {
        if (ends_with_name(global.name, name) && (with_declarations || !global.is_declaration)) {
            found.push_back(global_object(program, global));
        }
    }
}

// DWARF knows the C library's `environ` only as `__environ`.
std::set<std::string_view> aliases_of(const resolve::Binary& binary, std::string_view name) {
    std::set<std::string_view> aliases;
    for (const Symbol& symbol : binary.symbols()) {
        if (symbol.kind != Symbol::Kind::object || symbol.name != name || symbol.size_bytes == 0)
            continue;
        for (const Symbol& other :
             std::ranges::equal_range(binary.symbols(), symbol.address, {}, &Symbol::address)) {
            if (other.size_bytes == symbol.size_bytes && other.name != name)
                aliases.insert(other.name);
        }
    }
    return aliases;
}

// With no type to go by, the size of the symbol has to do.
Object symbol_object(Program& program, const Symbol& symbol) {
    Object object{.name = dwarf::demangle(symbol.name),
                  .location = location_of(program.binary(), symbol)};
    if (program.btf() != nullptr) object.type = program.btf()->variable(symbol.name);
    if (object.type != nullptr) return object;
    const bool is_word = std::has_single_bit(symbol.size_bytes) && symbol.size_bytes <= 8;
    TypeStore& types = program.types();
    object.type = is_word ? &types.integer(symbol.size_bytes, false)
                          : &types.array(types.integer(1, false), symbol.size_bytes);
    object.hexadecimal = true;
    return object;
}

// Only its symbol, "parse.count" or "parse(int)::count", says whose such a static is.
std::optional<Object> find_stray_static(Program& program, dwarf::DieRef scope,
                                        const std::string& name) {
    const std::string function =
        dwarf::scope_prefix_of(scope) + std::string(dwarf::declared_name(scope));
    for (const Variable& variable : dwarf::statics_without_function(dwarf::source_unit_of(scope))) {
        if (variable.name != name) continue;
        Object object = global_object(program, variable);
        for (const Symbol& symbol : program.binary().symbols()) {
            if (!is_data(symbol) || symbol.name.find(name) == std::string_view::npos ||
                model::address_of(location_of(program.binary(), symbol)) !=
                    model::address_of(object.location))
                continue;
            const std::string owner = dwarf::demangle(symbol.name);
            if (owner.starts_with(function + ".") || owner.starts_with(function + "("))
                return object;
        }
    }
    return std::nullopt;
}

}  // namespace

bool is_mangled(std::string_view symbol) {
    return symbol.starts_with("_Z") || symbol.starts_with("_R");
}

Location through_got(const resolve::Binary& binary, Location location) {
    const std::optional<Term> address = model::address_of(location);
    if (!address || address->base != Term::Base::load_bias || binary.file().is_program())
        return location;
    const auto* slot = got_slot(binary.file(), [&](const elf::Relocation& relocation) {
        return relocation.target == model::LinkAddress{address->addend};
    });
    return slot == nullptr ? location : model::in_memory(Term::load(Term::of(slot->slot)));
}

Object global_object(Program& program, const Variable& variable) {
    Object object{
        .name = variable.name,
        .type = &program.type_of(variable.die),
        .location = through_got(program.binary(),
                                dwarf::locate(variable.die, {&program.machine()}).location)};
    if (variable.is_declaration && object.gap()) {
        object.location = location_of_declared(program.binary(), variable.linkage_name.empty()
                                                                     ? variable.name
                                                                     : variable.linkage_name);
    }
    // On arm64, compilers give a thread-local variable no location at all.
    const auto is_its_symbol = [&](const Symbol& symbol) {
        return symbol.kind == Symbol::Kind::thread_local_object &&
               symbol_means(symbol, variable.name);
    };
    if (object.gap() && object.gap()->gap == Gap::optimised_out &&
        std::ranges::any_of(program.binary().symbols(), is_its_symbol))
        object.location = model::missing(Gap::thread_local_storage);
    return object;
}

Result<std::optional<Object>> find_global(Program& program, dwarf::DieRef scope,
                                          const std::string& name) {
    std::vector<Object> found;
    if (scope) {
        if (std::optional<Object> own = find_stray_static(program, scope, name)) return own;
        const auto& globals = program.globals_of(dwarf::source_unit_of(scope));
        if (const Variable* visible = find_visible(globals, scope, name)) {
            found.push_back(global_object(program, *visible));
        } else {
            gather(program, globals, name, true, found);
        }
    }
    // The definition may know more: an array's length, or after link-time optimisation the address.
    const auto is_complete = [](const Object& object) {
        return !object.gap() && object.size_bits() != 0;
    };
    if (std::ranges::any_of(found, is_complete)) return only_one(std::move(found), name);

    // Reading every unit is slow, so the symbol table says first whether it can help.
    std::vector<Object> symbols;
    for (const Symbol& symbol : program.binary().symbols()) {
        if (symbol_means(symbol, name)) symbols.push_back(symbol_object(program, symbol));
    }
    std::vector<Object> defined;
    if (const dwarf::DebugInfo* debug = program.binary().debug();
        debug != nullptr && !symbols.empty()) {
        const std::set<std::string_view> aliases = aliases_of(program.binary(), name);
        std::vector<Object> aliased;
        for (const dwarf::DieRef unit : debug->units()) {
            const std::vector<Variable> globals = dwarf::globals_beside(unit);
            gather(program, globals, name, false, defined);
            for (const std::string_view alias : aliases)
                gather(program, globals, alias, false, aliased);
        }
        std::erase_if(defined, [](const Object& object) { return object.gap().has_value(); });
        for (const Object& alias : aliased) {
            if (defined.empty() &&
                model::address_of(alias.location) == model::address_of(symbols.front().location))
                defined.push_back(alias);
        }
    }
    if (found.size() == 1) {  // another unit's static of the same name must not stand in for it
        const auto own = model::address_of(found.front().location);
        std::erase_if(defined, [&](const Object& other) {
            return own ? model::address_of(other.location) != own
                       : other.type != found.front().type;
        });
    }
    if (!defined.empty()) return only_one(std::move(defined), name);
    return only_one(std::move(found.empty() ? symbols : found), name);
}

std::vector<std::string> global_names(Program& program, dwarf::DieRef scope) {
    std::vector<std::string> names;
    if (scope) {
        for (const Variable& global : program.globals_of(dwarf::source_unit_of(scope))) {
            names.emplace_back(last_component(global.name));
        }
    }
    for (const Symbol& symbol : program.binary().symbols()) {
        if (is_data(symbol) && !is_mangled(symbol.name)) names.emplace_back(symbol.name);
    }
    return names;
}

}  // namespace upc::values
