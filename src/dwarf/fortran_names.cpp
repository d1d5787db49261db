#include <cctype>

#include "declarations.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/fortran.hpp"

namespace upc::dwarf {
namespace {

constexpr std::string_view capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

// gfortran calls a submodule "parent.child".
std::string module_path(std::string_view module) {
    std::string path;
    for (const std::string_view name : split(module, '.')) path += std::string(name) + "::";
    return path;
}

std::string demangle_gfortran(std::string_view symbol) {
    constexpr std::string_view joint = "_MOD_";
    const std::size_t at = symbol.find(joint);
    if (at == std::string_view::npos || at < 3 || symbol.find_first_of(capitals) != at + 1 ||
        std::islower(static_cast<unsigned char>(symbol[2])) == 0) {
        return {};
    }
    return module_path(symbol.substr(2, at - 2)) + std::string(symbol.substr(at + joint.size()));
}

// A capital before each name tells a module, a submodule, a host or a block, and at the end a
// procedure or a variable.
std::string demangle_flang(std::string_view rest) {
    std::string path;
    while (!rest.empty()) {
        const char kind = rest.front();
        const std::string_view name = rest.substr(1, rest.find_first_of(capitals, 1) - 1);
        rest.remove_prefix(1 + name.size());
        if (kind == 'P' || kind == 'E')
            return rest.empty() && !name.empty() ? path + std::string(name) : "";
        if (kind != 'M' && kind != 'S' && kind != 'F' && kind != 'B') break;
        if (kind != 'B' && !name.empty()) path += std::string(name) + "::";
    }
    return {};
}

}  // namespace

bool is_fortran(DieRef entry) {
    return entry && written_language_of(die_of(entry)) == SourceLanguage::fortran;
}

std::string module_prefix_of(Dwarf_Die module) {
    return language_of(module) == SourceLanguage::fortran ? module_path(name_of(module)) : "";
}

std::string demangle_fortran(std::string_view symbol) {
    if (symbol.starts_with("_Q")) return demangle_flang(symbol.substr(2));
    return symbol.starts_with("__") ? demangle_gfortran(symbol) : "";
}

std::string fortran_name_of(DieRef procedure) {
    std::string tail;
    std::optional<Dwarf_Die> die = origin_of(die_of(procedure));
    for (int depth = 0; depth < nesting_limit; ++depth) {
        const std::string whole = demangle_fortran(linkage_name_of(*die));
        if (!whole.empty()) return whole + tail;
        // gfortran names an OpenMP region after its host's symbol.
        const std::string_view name = name_of(*die);
        const std::size_t region = name.rfind("._omp_fn.");
        const std::optional<Dwarf_Die> host = enclosing_function_of(*die);
        if (linkage_name_of(*die) == "_QQmain") return lower_case(name) + tail;
        if (!host) return scope_prefix_of(*die) + std::string(name) + tail;
        if (region == std::string_view::npos) {
            tail.insert(0, "::" + std::string(name));
        } else if (tail.empty()) {
            tail = name.substr(region);
        }
        die = origin_of(*host);
    }
    return tail;
}

}  // namespace upc::dwarf
