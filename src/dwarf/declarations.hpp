// What the readers of types and of variables share.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "die.hpp"

namespace upc::dwarf {

// Unlike flag_of(), which would find the flag of the declaration that a definition completes.
inline bool is_declaration(Dwarf_Die die) {
    return dwarf_hasattr(&die, DW_AT_declaration) != 0;
}

inline bool is_record_tag(int tag) {
    return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

// "shop::Order::". Anonymous namespaces add nothing.
std::string scope_prefix_of(Dwarf_Die die);
// "solver::" for a module of Fortran. Those of other languages add nothing.
std::string module_prefix_of(Dwarf_Die module);

// Visits the types and variables that units declare outside functions, with their scope prefixes.
// A unit that several others import is visited once.
class DeclarationWalk {
public:
    using Visit = std::function<void(Dwarf_Die, const std::string& prefix)>;

    explicit DeclarationWalk(Visit visit) : visit_(std::move(visit)) {}
    void unit(Dwarf_Die unit) { walk(unit, "", 0); }

private:
    void walk(Dwarf_Die parent, const std::string& prefix, int depth);

    Visit visit_;
    std::set<void*> imported_;
};

// A number in whichever form it was written, extended to 64 bits as the form says.
std::optional<std::uint64_t> constant_of(Dwarf_Die die, unsigned attribute);

// The type that typedefs and qualifiers stand for. Nothing for void.
std::optional<Dwarf_Die> plain_type_of(Dwarf_Die entity);

std::string spell_type(std::optional<Dwarf_Die> type);

}  // namespace upc::dwarf
