#include "declarations.hpp"

#include <fmt/core.h>

#include "type_layouts.hpp"
#include "uprobe-count/dwarf/type_reader.hpp"

namespace upc::dwarf {
namespace {

std::string with_scope(const std::string& prefix, Dwarf_Die scope) {
    const std::string_view name = name_of(scope);
    return name.empty() ? prefix : fmt::format("{}{}::", prefix, name);
}

bool is_alias_tag(int tag) {
    return tag == DW_TAG_typedef || tag == DW_TAG_const_type || tag == DW_TAG_volatile_type ||
           tag == DW_TAG_restrict_type || tag == DW_TAG_atomic_type || tag == DW_TAG_immutable_type;
}

std::string_view keyword_of(Dwarf_Die type) {
    const SourceLanguage language = language_of(type);
    const bool is_c = language == SourceLanguage::c || language == SourceLanguage::unstated;
    if (!is_c && !name_of(type).empty()) return "";
    if (tag_of(type) == DW_TAG_enumeration_type) return "enum ";
    return tag_of(type) == DW_TAG_union_type ? "union " : "struct ";
}

// C wraps a declarator in its type from the inside out: `inner` is what has been spelt so far.
std::string spell(std::optional<Dwarf_Die> type, const std::string& inner, int depth) {
    const auto named = [&](std::string_view name) {
        return fmt::format("{}{}{}", name, inner.empty() || inner[0] == '[' ? "" : " ", inner);
    };
    if (!type || depth > nesting_limit) return named("void");
    const int tag = tag_of(*type);
    const std::string_view name = name_of(*type);
    if (const auto full = reference_of(*type, DW_AT_signature))
        return spell(full, inner, depth + 1);
    if (is_record_tag(tag) || tag == DW_TAG_enumeration_type) {
        return named(fmt::format("{}{}", keyword_of(*type), name.empty() ? "{...}" : name));
    }
    if (!name.empty()) return named(name);

    const auto target = reference_of(*type, DW_AT_type);
    std::string outer =
        inner.starts_with('*') || inner.starts_with('&') ? "(" + inner + ")" : inner;
    switch (tag) {
    case DW_TAG_pointer_type: return spell(target, "*" + inner, depth + 1);
    case DW_TAG_reference_type: return spell(target, "&" + inner, depth + 1);
    case DW_TAG_rvalue_reference_type: return spell(target, "&&" + inner, depth + 1);
    case DW_TAG_ptr_to_member_type: return spell(target, "::*" + inner, depth + 1);
    case DW_TAG_subroutine_type: return spell(target, outer + "()", depth + 1);
    case DW_TAG_array_type:
        for (const std::uint64_t count : dimensions_of(*type)) {
            outer += count == 0 ? "[]" : fmt::format("[{}]", count);
        }
        return spell(target, outer, depth + 1);
    case DW_TAG_const_type:
        if (target && tag_of(*target) != DW_TAG_pointer_type &&
            tag_of(*target) != DW_TAG_array_type) {
            return "const " + spell(target, inner, depth + 1);
        }
        [[fallthrough]];
    default: return spell(target, inner, depth + 1);
    }
}

}  // namespace

std::string scope_prefix_of(Dwarf_Die die) {
    std::string prefix;
    for (const Dwarf_Die parent : parents_of(die)) {
        if (tag_of(parent) == DW_TAG_namespace || is_record_tag(tag_of(parent))) {
            prefix = with_scope(prefix, parent);
        }
        if (tag_of(parent) == DW_TAG_module) prefix += module_prefix_of(parent);
    }
    return prefix;
}

void DeclarationWalk::walk(Dwarf_Die parent, const std::string& prefix, int depth) {
    if (depth > nesting_limit) return;
    for (const Dwarf_Die child : Children(parent)) {
        const int tag = tag_of(child);
        // Before DWARF 5, a static member is a member that is only declared.
        if (tag == DW_TAG_variable || is_record_tag(tag) ||
            (tag == DW_TAG_member && is_declaration(child)) ||
            (tag == DW_TAG_constant && tag_of(parent) == DW_TAG_module)) {
            visit_(child, prefix);
        }
        if (tag == DW_TAG_namespace || is_record_tag(tag)) {
            walk(child, with_scope(prefix, child), depth + 1);
        } else if (tag == DW_TAG_module && !module_prefix_of(child).empty()) {
            walk(child, module_prefix_of(child), depth + 1);
        } else if (tag == DW_TAG_common_block) {
            walk(child, prefix, depth + 1);
        } else if (tag == DW_TAG_imported_unit) {
            const auto unit = reference_of(child, DW_AT_import);
            if (unit && imported_.insert(unit->addr).second) walk(*unit, prefix, depth + 1);
        }
    }
}

std::optional<std::uint64_t> constant_of(Dwarf_Die die, unsigned attribute) {
    Dwarf_Attribute found;
    if (dwarf_attr_integrate(&die, attribute, &found) == nullptr) return std::nullopt;
    if (found.form != DW_FORM_sdata && found.form != DW_FORM_implicit_const) {
        return unsigned_of(die, attribute);
    }
    Dwarf_Sword number = 0;
    if (dwarf_formsdata(&found, &number) != 0) return std::nullopt;
    return static_cast<std::uint64_t>(number);
}

std::optional<Dwarf_Die> plain_type_of(Dwarf_Die entity) {
    std::optional<Dwarf_Die> type = reference_of(entity, DW_AT_type);
    for (int step = 0; type && step < nesting_limit; ++step) {
        if (const auto in_type_unit = reference_of(*type, DW_AT_signature)) {
            type = in_type_unit;
        } else if (is_alias_tag(tag_of(*type))) {
            type = reference_of(*type, DW_AT_type);
        } else {
            break;
        }
    }
    return type;
}

std::string spell_type(std::optional<Dwarf_Die> type) {
    return spell(type, "", 0);
}

std::string type_name_of(DieRef entity) {
    const std::optional<Dwarf_Die> type = reference_of(die_of(entity), DW_AT_type);
    const bool is_fortran = written_language_of(die_of(entity)) == SourceLanguage::fortran;
    return is_fortran ? spell_fortran_type(type) : spell_type(type);
}

}  // namespace upc::dwarf
