#include "definitions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "declarations.hpp"

namespace upc::dwarf {
namespace {

// Leaves out what compilers and versions of DWARF spell differently: the names of types, the
// pointer to the virtual functions, and where a bit-field's offset counts from.
std::string outline_of(Dwarf_Die record) {
    std::string outline = std::to_string(unsigned_of(record, DW_AT_byte_size).value_or(0));
    for (const Dwarf_Die member : Children(record)) {
        if (tag_of(member) != DW_TAG_member || is_declaration(member) ||
            flag_of(member, DW_AT_artificial)) {
            continue;
        }
        const std::optional<Dwarf_Die> type = plain_type_of(member);
        const bool is_number = type && tag_of(*type) == DW_TAG_base_type;
        const std::optional<std::uint64_t> width = unsigned_of(member, DW_AT_bit_size);
        outline +=
            fmt::format(" {}:{}:{}:{}", name_of(member),
                        width.value_or(unsigned_of(member, DW_AT_data_member_location).value_or(0)),
                        is_number ? unsigned_of(*type, DW_AT_encoding).value_or(0) : 0,
                        is_number ? unsigned_of(*type, DW_AT_byte_size).value_or(0) : 0);
    }
    return outline;
}

bool is_in_anonymous_namespace(Dwarf_Die die) {
    return std::ranges::any_of(parents_of(declaration_entry(die)), [](Dwarf_Die parent) {
        return tag_of(parent) == DW_TAG_namespace && name_of(parent).empty();
    });
}

std::vector<Dwarf_Die> type_units_of(Dwarf* file) {
    std::vector<Dwarf_Die> found;
    std::uint8_t type = 0;
    Dwarf_Die root;
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(file, unit, &unit, nullptr, &type, &root, nullptr) == 0;) {
        if (type == DW_UT_type || type == DW_UT_split_type) found.push_back(root);
    }
    return found;
}

}  // namespace

Definitions::Definitions(const DebugInfo& debug) {
    DeclarationWalk walk([&](Dwarf_Die die, const std::string& prefix) {
        if (!is_record_tag(tag_of(die)) || is_declaration(die) || name_of(die).empty()) return;
        // In a type unit, gcc declares the type inside its scopes and defines it outside them.
        const Dwarf_Die declaration = declaration_entry(die);
        const std::string scope =
            declaration.addr == die.addr ? prefix : scope_prefix_of(declaration);
        by_name_[scope + std::string(name_of(die))].push_back(ref_of(die));
    });
    std::set<Dwarf*> files;
    for (const DieRef unit : debug.units()) {
        walk.unit(die_of(unit));
        Dwarf* file = dwarf_cu_getdwarf(unit.unit);
        if (!files.insert(file).second) continue;
        for (const Dwarf_Die types : type_units_of(file)) walk.unit(types);
    }
}

std::vector<Dwarf_Die> Definitions::distinct(const std::string& name) const {
    const auto named = by_name_.find(name);
    if (named == by_name_.end()) return {};
    std::set<std::string> outlines;
    std::vector<Dwarf_Die> found;
    for (const DieRef candidate : named->second) {
        std::string outline = outline_of(die_of(candidate));
        if (outlines.contains(outline) || is_in_anonymous_namespace(die_of(candidate))) continue;
        outlines.insert(std::move(outline));
        found.push_back(die_of(candidate));
    }
    return found;
}

}  // namespace upc::dwarf
