#include "special_members.hpp"

#include <vector>

#include "declarations.hpp"

namespace upc::dwarf {
namespace {

// Whether the member function is a copy or move constructor of the class.
bool copies(Dwarf_Die function, Dwarf_Die record) {
    const std::string_view class_name = name_of(record);
    if (name_of(function) != class_name.substr(0, class_name.find('<'))) return false;
    std::vector<Dwarf_Die> parameters;
    for (const Dwarf_Die child : Children(function)) {
        if (tag_of(child) == DW_TAG_formal_parameter && !flag_of(child, DW_AT_artificial)) {
            parameters.push_back(child);
        }
    }
    const auto reference = parameters.size() == 1 ? plain_type_of(parameters[0]) : std::nullopt;
    if (!reference || tag_of(*reference) == DW_TAG_pointer_type) return false;
    const auto source = plain_type_of(*reference);
    return source && name_of(*source) == class_name;
}

}  // namespace

bool has_non_trivial_functions(Dwarf_Die record) {
    bool has_deleted_copy = false;
    bool has_usable_copy = false;
    for (const Dwarf_Die child : Children(record)) {
        if (tag_of(child) != DW_TAG_subprogram) continue;
        if (unsigned_of(child, DW_AT_virtuality).value_or(0) != 0) return true;
        const bool is_copy = copies(child, record);
        if (!is_copy && !name_of(child).starts_with('~')) continue;
        const bool is_deleted = flag_of(child, DW_AT_deleted);
        if (!is_deleted && unsigned_of(child, DW_AT_defaulted) != DW_DEFAULTED_in_class)
            return true;
        if (is_copy) (is_deleted ? has_deleted_copy : has_usable_copy) = true;
    }
    return has_deleted_copy && !has_usable_copy;
}

}  // namespace upc::dwarf
