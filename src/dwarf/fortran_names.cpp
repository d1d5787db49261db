#include <algorithm>
#include <cctype>
#include <map>
#include <set>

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

// Follows `use` statements, also those of the modules that are used.
class UseSearch {
public:
    explicit UseSearch(const DebugInfo& debug) : debug_(debug) {}

    void add(Dwarf_Die scope, const std::string& name, bool is_sure, int depth = 0) {
        if (depth > nesting_limit || !seen_.emplace(scope.addr, name).second) return;
        if (tag_of(scope) == DW_TAG_module)
            meant.push_back({module_prefix_of(scope) + name, is_sure});
        std::vector<Dwarf_Die> whole_modules;
        for (const Dwarf_Die use : Children(scope)) {
            const std::optional<Dwarf_Die> used = reference_of(use, DW_AT_import);
            if (!used) continue;
            if (tag_of(use) != DW_TAG_imported_module) {
                add_if_named(use, name, is_sure);
                continue;
            }
            bool is_renamed = false;
            for (const Dwarf_Die rename : Children(use)) {
                add_if_named(rename, name, is_sure);
                const std::optional<Dwarf_Die> original = reference_of(rename, DW_AT_import);
                is_renamed |= original && name_of(*original) == name;
            }
            if (!is_renamed) whole_modules.push_back(*used);
        }
        for (const Dwarf_Die module : whole_modules)
            add(definition_of(module), name, false, depth + 1);
    }

    std::vector<ModuleVariableName> meant;

private:
    void add_if_named(Dwarf_Die use, const std::string& name, bool is_sure) {
        const std::optional<Dwarf_Die> used = reference_of(use, DW_AT_import);
        if (used && name_of(name_of(use).empty() ? *used : use) == name)
            meant.push_back({scope_prefix_of(*used) + std::string(name_of(*used)), is_sure});
    }

    // Of another file's module, a unit has only the name.
    Dwarf_Die definition_of(Dwarf_Die module) {
        if (!flag_of(module, DW_AT_declaration)) return module;
        if (!definitions_) {
            definitions_.emplace();
            for (const DieRef unit : debug_.units()) {
                if (!is_fortran(unit)) continue;
                for (const Dwarf_Die child : Children(die_of(unit))) {
                    if (tag_of(child) == DW_TAG_module && !flag_of(child, DW_AT_declaration))
                        definitions_->emplace(name_of(child), child);
                }
            }
        }
        const auto found = definitions_->find(name_of(module));
        return found != definitions_->end() ? found->second : module;
    }

    const DebugInfo& debug_;
    std::set<std::pair<const void*, std::string>> seen_;
    std::optional<std::map<std::string_view, Dwarf_Die>> definitions_;
};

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

std::vector<ModuleVariableName> module_variables_meant(const DebugInfo& debug, DieRef procedure,
                                                       const std::string& name, bool with_hosts) {
    const Dwarf_Die own = origin_of(die_of(procedure));
    std::vector<Dwarf_Die> scopes = with_hosts ? parents_of(own) : std::vector<Dwarf_Die>();
    scopes.push_back(own);
    UseSearch search(debug);
    for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope)
        search.add(*scope, name, true);
    return std::move(search.meant);
}

}  // namespace upc::dwarf
