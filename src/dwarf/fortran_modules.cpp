#include <algorithm>
#include <set>

#include "declarations.hpp"
#include "uprobe-count/dwarf/fortran.hpp"

namespace upc::dwarf {

FortranModules::FortranModules(const DebugInfo& debug) {
    for (const DieRef unit : debug.units()) {
        if (!is_fortran(unit)) continue;
        for (const Dwarf_Die child : Children(die_of(unit))) {
            if (tag_of(child) == DW_TAG_module && !flag_of(child, DW_AT_declaration))
                definitions_.emplace(name_of(child), ref_of(child));
        }
        for (const Variable& variable : globals_beside(unit)) {
            if (variable.is_artificial) continue;
            Variable& known = variables_.try_emplace(variable.name, variable).first->second;
            if (known.is_declaration) known = variable;
        }
    }
}

const FortranModules::Uses& FortranModules::uses_of(DieRef scope) {
    const auto [slot, is_new] = uses_.try_emplace(scope);
    Uses& uses = slot->second;
    if (!is_new) return uses;
    const Dwarf_Die die = die_of(scope);
    if (tag_of(die) == DW_TAG_module) uses.own_prefix = module_prefix_of(die);
    const auto add_named = [&](Dwarf_Die use, Dwarf_Die used) {
        uses.by_name.emplace(name_of(name_of(use).empty() ? used : use),
                             scope_prefix_of(used) + std::string(name_of(used)));
    };
    for (const Dwarf_Die use : Children(die)) {
        const std::optional<Dwarf_Die> used = reference_of(use, DW_AT_import);
        if (!used) continue;
        if (tag_of(use) != DW_TAG_imported_module) {
            add_named(use, *used);
            continue;
        }
        // Of another file's module, a unit has only the name.
        const auto defined = flag_of(*used, DW_AT_declaration) ? definitions_.find(name_of(*used))
                                                               : definitions_.end();
        uses.whole_modules.push_back(
            {defined != definitions_.end() ? defined->second : ref_of(*used)});
        for (const Dwarf_Die rename : Children(use)) {
            const std::optional<Dwarf_Die> original = reference_of(rename, DW_AT_import);
            if (!original) continue;
            add_named(rename, *original);
            uses.whole_modules.back().renamed.push_back(name_of(*original));
        }
    }
    return uses;
}

std::vector<ModuleVariableName> FortranModules::meant_by(DieRef procedure, const std::string& name,
                                                         bool with_hosts) {
    const Dwarf_Die own = origin_of(die_of(procedure));
    std::vector<std::pair<DieRef, bool>> pending;  // with whether it is sure; the last goes first
    for (const Dwarf_Die host : with_hosts ? parents_of(own) : std::vector<Dwarf_Die>())
        pending.emplace_back(ref_of(host), true);
    pending.emplace_back(ref_of(own), true);
    std::vector<ModuleVariableName> meant;
    std::set<DieRef> seen;
    while (!pending.empty()) {
        const auto [scope, is_sure] = pending.back();
        pending.pop_back();
        if (!seen.insert(scope).second) continue;
        const Uses& uses = uses_of(scope);
        if (!uses.own_prefix.empty()) meant.push_back({uses.own_prefix + name, is_sure});
        for (auto [use, end] = uses.by_name.equal_range(name); use != end; ++use)
            meant.push_back({use->second, is_sure});
        for (const auto& [module, renamed] : uses.whole_modules) {
            if (std::ranges::count(renamed, name) == 0) pending.emplace_back(module, false);
        }
    }
    return meant;
}

}  // namespace upc::dwarf
