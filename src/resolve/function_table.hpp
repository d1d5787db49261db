// A binary's function symbols under their readable names.
//
// Demangling every symbol of a large C++ program takes a second. Mangling keeps identifiers as
// they are, though, so a search demangles only the symbols that contain the words sought.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "fortran_symbols.hpp"
#include "name_pattern.hpp"
#include "uprobe-count/dwarf/names.hpp"
#include "uprobe-count/elf/file.hpp"
#include "uprobe-count/elf/go_tables.hpp"

namespace upc::resolve {

struct NamedSymbol {
    const elf::Symbol* symbol = nullptr;
    dwarf::FunctionName name;
};

// Which of two names for the same code people know it by: `malloc` before `__libc_malloc`.
bool is_better_known(const NamedSymbol& a, const NamedSymbol& b);

class FunctionTable {
public:
    struct Matched {
        const NamedSymbol* named;
        Match match;
    };
    struct Names {
        dwarf::FunctionName function;
        std::string row;
    };
    using Addresses = std::vector<model::LinkAddress>;

    FunctionTable(std::span<const elf::Symbol> symbols, bool is_go, FortranNames fortran = {});

    std::vector<Matched> matching(const NamePattern& pattern);
    // Overloads, clones, pieces, versions and statics with this qualified name.
    std::vector<const NamedSymbol*> family(const std::string& qualified);
    [[nodiscard]] bool is_go(const elf::Symbol& symbol) const;
    [[nodiscard]] bool has_fortran() const { return !fortran_.empty(); }
    // The best known first.
    std::vector<const NamedSymbol*> starting_at(model::LinkAddress address);
    // The same for the nearest start at or before the address.
    std::vector<const NamedSymbol*> starting_before(model::LinkAddress address);
    std::vector<const NamedSymbol*> all();
    [[nodiscard]] std::span<const elf::Symbol* const> ifuncs() const { return ifuncs_; }
    // Null unless the symbol is a thunk's and its method has one too.
    const elf::Symbol* method_behind(const elf::Symbol& thunk);
    std::vector<const NamedSymbol*> thunks_of(model::LinkAddress method);
    // The function's vector variants, and the parts that resume and destroy it as a coroutine.
    std::vector<const NamedSymbol*> derived_from(const dwarf::FunctionName& function);
    bool has_openmp_regions();

    // The names that a function and its row got first, whichever of its aliases a later probe uses.
    const Names& first_names(const elf::Symbol& symbol, Names proposed);
    // What an IFUNC's resolver can return. Null until that was worked out and kept.
    [[nodiscard]] const Addresses* known_implementations(model::LinkAddress resolver) const;
    const Addresses& keep_implementations(model::LinkAddress resolver, Addresses implementations);
    // A Go wrapper that holds a copy of its function, under that name. The first one given stays.
    const NamedSymbol& keep_go_wrapper(model::LinkAddress entry, NamedSymbol named);
    // The host of each inlined copy of a Go function.
    Addresses go_hosts_of_copies(const elf::GoTables& tables, std::string_view function);

private:
    const NamedSymbol& named(std::size_t index);
    std::vector<const NamedSymbol*> containing(std::span<const std::string> words);
    void pair_thunks_with_methods();
    void index_derived_symbols();

    std::vector<const elf::Symbol*> symbols_;  // by address
    std::vector<const elf::Symbol*> ifuncs_;
    // These need not have a word of their name in their symbol, so every search looks at them.
    std::vector<const NamedSymbol*> fortran_;
    std::vector<std::unique_ptr<NamedSymbol>> names_;  // in step with symbols_; null until needed
    std::unordered_multimap<std::string_view, const NamedSymbol*> by_qualified_name_;
    std::unordered_multimap<std::string, const NamedSymbol*> by_last_word_;
    std::unordered_set<std::string_view> whole_families_;
    std::unordered_map<const elf::Symbol*, const elf::Symbol*> methods_by_thunk_;
    std::multimap<model::LinkAddress, std::size_t> thunks_by_method_;  // indices into symbols_
    std::multimap<std::string, const NamedSymbol*> derived_;           // by name and signature
    std::map<std::pair<model::LinkAddress, elf::Symbol::Kind>, Names> first_names_;
    std::map<model::LinkAddress, Addresses> implementations_;  // by resolver
    std::map<model::LinkAddress, NamedSymbol> go_wrappers_;
    std::unordered_multimap<std::string_view, model::LinkAddress> go_hosts_of_copies_;
    bool are_derived_indexed_ = false;
    bool has_openmp_regions_ = false;
    bool are_thunks_paired_ = false;
    int searches_ = 0;
    bool is_go_;
};

}  // namespace upc::resolve
