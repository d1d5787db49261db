// A function that was inlined everywhere has no symbol, and gcc gives it no mangled name either if
// it is private to its unit. Its name is then put together from the tree, in the demangler's style.
#include <array>

#include "die.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"
#include "uprobe-count/dwarf/fortran.hpp"
#include "uprobe-count/dwarf/names.hpp"

namespace upc::dwarf {
namespace {

using Naming = FunctionName::Language;

// Types and local classes nest less deeply than this, unless the DWARF is circular.
constexpr int name_depth_limit = 12;

Naming naming_of(Dwarf_Die die) {
    switch (language_of(die)) {
    case SourceLanguage::cxx: return Naming::cxx;
    case SourceLanguage::rust: return Naming::rust;
    case SourceLanguage::go: return Naming::go;
    default: return Naming::c;
    }
}

// DWARF does not have the number that a lambda's symbol would, so its line tells it from others.
std::string name_for_unnamed(Dwarf_Die die) {
    if (tag_of(die) == DW_TAG_namespace) return "(anonymous namespace)";
    const std::optional<std::uint64_t> line = unsigned_of(die, DW_AT_decl_line);
    return line ? fmt::format("{{lambda at {}}}", *line) : "{lambda}";
}

std::string scoped_name(Dwarf_Die die, int depth) {
    die = declaration_entry(die);
    std::string name(name_of(die));
    if (name.empty()) name = name_for_unnamed(die);
    std::vector<Dwarf_Die> parents = parents_of(die);
    while (parents.size() > 1 && tag_of(parents.back()) == DW_TAG_lexical_block) parents.pop_back();
    if (parents.size() <= 1 || depth > name_depth_limit) return name;
    return fmt::format("{}::{}", scoped_name(parents.back(), depth + 1), name);
}

std::string base_type_name(std::string_view name) {
    constexpr auto spellings = std::to_array<std::pair<std::string_view, std::string_view>>(
        {{"long int", "long"},
         {"long unsigned int", "unsigned long"},
         {"short int", "short"},
         {"short unsigned int", "unsigned short"},
         {"long long int", "long long"},
         {"long long unsigned int", "unsigned long long"}});
    for (const auto& [from_gcc, from_demangler] : spellings) {
        if (name == from_gcc) return std::string(from_demangler);
    }
    return std::string(name);
}

std::string parameter_type_of(Dwarf_Die typed, int depth) {
    const std::optional<Dwarf_Die> type = reference_of(typed, DW_AT_type);
    if (!type || depth > name_depth_limit) return "void";
    switch (tag_of(*type)) {
    case DW_TAG_base_type: return base_type_name(name_of(*type));
    case DW_TAG_pointer_type: return parameter_type_of(*type, depth + 1) + "*";
    case DW_TAG_reference_type: return parameter_type_of(*type, depth + 1) + "&";
    case DW_TAG_rvalue_reference_type: return parameter_type_of(*type, depth + 1) + "&&";
    case DW_TAG_const_type: return parameter_type_of(*type, depth + 1) + " const";
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type: return scoped_name(*type, depth);
    default: return parameter_type_of(*type, depth + 1);
    }
}

std::string signature_of(Dwarf_Die function) {
    std::vector<std::string> parameters;
    bool is_const = false;
    for (const Dwarf_Die child : Children(origin_of(function))) {
        if (tag_of(child) == DW_TAG_unspecified_parameters) parameters.emplace_back("...");
        if (tag_of(child) != DW_TAG_formal_parameter) continue;
        std::string type = parameter_type_of(child, 0);
        // A parameter's own const is no part of a signature.
        if (type.ends_with(" const")) type.resize(type.rfind(' '));
        if (!flag_of(child, DW_AT_artificial)) {
            parameters.push_back(std::move(type));
        } else if (type.ends_with(" const*")) {
            is_const = true;
        }
    }
    return fmt::format("({}){}", join(parameters, ", "), is_const ? " const" : "");
}

// gcc gives the functions that resume and destroy a coroutine the coroutine's own name. Their one
// parameter points to a struct that is called SYMBOL.Frame, and only the body has variables.
std::optional<FunctionName> name_of_coroutine_part(Dwarf_Die function) {
    if (!flag_of(function, DW_AT_artificial)) return std::nullopt;
    std::string_view coroutine;
    bool has_variables = false;
    for (const Dwarf_Die child : Children(origin_of(function))) {
        has_variables |= tag_of(child) == DW_TAG_variable || tag_of(child) == DW_TAG_lexical_block;
        const auto pointer = reference_of(child, DW_AT_type);
        const auto frame = pointer ? reference_of(*pointer, DW_AT_type) : std::nullopt;
        if (frame && tag_of(child) == DW_TAG_formal_parameter)
            coroutine = coroutine_of_frame(name_of(*frame));
    }
    if (coroutine.empty()) return std::nullopt;
    FunctionName name = name_from_symbol(coroutine, false);
    name.qualified += has_variables ? ".actor" : ".destroy";
    return name;
}

}  // namespace

std::string_view declared_name(DieRef function) {
    return name_of(die_of(function));
}

std::string_view linkage_name(DieRef function) {
    return linkage_name_of(die_of(function));
}

bool is_shared_body(DieRef function) {
    for (const Dwarf_Die child : Children(die_of(function))) {
        if (tag_of(child) == DW_TAG_formal_parameter && name_of(child) == "__in_chrg") return true;
    }
    return false;
}

FunctionName name_from_dwarf(DieRef function) {
    const Dwarf_Die die = die_of(function);
    if (is_fortran(function))
        return {.qualified = fortran_name_of(function), .language = Naming::fortran};
    const std::string_view mangled = linkage_name_of(die);
    if (mangled.starts_with("_Z") || mangled.starts_with("_R"))
        return name_from_symbol(mangled, false);
    if (std::optional<FunctionName> part = name_of_coroutine_part(die)) return *std::move(part);
    const Naming language = naming_of(origin_of(die));
    // An external C++ function without a mangled name has C linkage, or is main.
    const bool is_private = language == Naming::cxx && !flag_of(die, DW_AT_external);
    if (language == Naming::c || language == Naming::go || name_of(die).empty() ||
        (!is_private && parents_of(declaration_entry(die)).size() <= 1)) {
        return {std::string(name_of(die)), "", language == Naming::go ? language : Naming::c};
    }
    return {shorten_standard_names(scoped_name(die, 0)),
            language == Naming::cxx ? shorten_standard_names(signature_of(die)) : "", language};
}

}  // namespace upc::dwarf
