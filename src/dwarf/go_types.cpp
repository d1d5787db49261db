#include "uprobe-count/dwarf/go_types.hpp"

#include "declarations.hpp"

namespace upc::dwarf {

TypesByName go_types(const DebugInfo& debug) {
    TypesByName types;
    for (const DieRef unit : debug.units()) {
        if (language_of(die_of(unit)) != SourceLanguage::go) continue;
        for (const Dwarf_Die die : Children(die_of(unit))) {
            const int tag = tag_of(die);
            if (tag == DW_TAG_subprogram || tag == DW_TAG_variable || tag == DW_TAG_constant)
                continue;
            const std::optional<Dwarf_Die> type = tag == DW_TAG_typedef ? plain_type_of(die) : die;
            if (type) types.emplace(name_of(die), ref_of(*type));
        }
    }
    return types;
}

}  // namespace upc::dwarf
