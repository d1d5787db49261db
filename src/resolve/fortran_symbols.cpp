#include "fortran_symbols.hpp"

#include <algorithm>
#include <unordered_set>

#include "uprobe-count/dwarf/fortran.hpp"

namespace upc::resolve {
namespace {

using dwarf::FunctionName;

bool tells_of_fortran(std::string_view symbol) {
    return symbol == "MAIN__" || symbol == "_QQmain" || symbol.starts_with("_gfortran_") ||
           !dwarf::demangle_fortran(symbol).empty();
}

// Code that was folded into one copy has the symbols of other procedures too.
bool is_own_symbol(std::string_view base, dwarf::DieRef procedure) {
    const std::string_view name = dwarf::declared_name(procedure);
    if (base == "main") return false;  // which only starts the run-time library and the program
    return base == "MAIN__" || base == name || base == dwarf::linkage_name(procedure) ||
           base == std::string(name) + "_";
}

// "smooth" for smooth_; else empty.
std::string_view external_name_in(std::string_view base) {
    const bool is_external =
        base.ends_with('_') && !base.ends_with("__") && base.front() >= 'a' &&
        base.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
    return is_external ? base.substr(0, base.size() - 1) : "";
}

}  // namespace

FortranNames name_fortran_symbols(const elf::File& file, std::span<const elf::Symbol> symbols,
                                  const dwarf::DebugInfo* debug) {
    const bool has_signs = std::ranges::any_of(symbols, tells_of_fortran, &elf::Symbol::name) ||
                           std::ranges::any_of(file.imports(), tells_of_fortran);
    if (!has_signs && (debug == nullptr || !debug->has_fortran_unit())) return {};
    std::unordered_set<std::string_view> taken;
    for (const elf::Symbol& symbol : symbols) taken.insert(symbol.name);

    FortranNames names;
    for (const elf::Symbol& symbol : symbols) {
        if (!symbol.is_code() || symbol.name.starts_with("_Z")) continue;
        FunctionName name = dwarf::name_from_symbol(symbol.name, false);
        if (name.language != FunctionName::Language::fortran) {
            const std::string_view base = dwarf::without_clone_suffix(symbol.name);
            const std::string_view external = external_name_in(base);
            const dwarf::DieRef entry =
                debug != nullptr ? debug->function_at(symbol.address) : dwarf::DieRef();
            if (dwarf::is_fortran(entry) && is_own_symbol(base, entry)) {
                name.qualified = dwarf::fortran_name_of(entry);
            } else if ((!entry || dwarf::is_fortran(entry)) && !external.empty() &&
                       !taken.contains(external)) {
                name.qualified = external;
            } else {
                continue;
            }
            name.language = FunctionName::Language::fortran;
        }
        names.emplace(&symbol, std::move(name));
    }
    return names;
}

}  // namespace upc::resolve
