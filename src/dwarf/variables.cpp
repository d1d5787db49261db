#include "uprobe-count/dwarf/variables.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "declarations.hpp"

namespace upc::dwarf {
namespace {

using Kind = Variable::Kind;

// gfortran marks arrays that the source declares as artificial, and not all of its own variables.
bool is_compilers(Dwarf_Die die) {
    if (written_language_of(die) != SourceLanguage::fortran) return flag_of(die, DW_AT_artificial);
    const std::string_view name = name_of(die);
    return name.empty() || std::isalpha(static_cast<unsigned char>(name.front())) == 0;
}

Variable describe(Dwarf_Die die, Kind kind) {
    if (kind == Kind::parameter && flag_of(die, DW_AT_variable_parameter)) kind = Kind::result;
    return {.kind = kind,
            .name = std::string(name_of(die)),
            .linkage_name = linkage_name_of(die),
            .die = ref_of(die),
            .line = static_cast<std::uint32_t>(unsigned_of(die, DW_AT_decl_line).value_or(0)),
            .is_artificial = is_compilers(die),
            .is_declaration = is_declaration(origin_of(die))};
}

std::vector<Variable> listed_parameters(Dwarf_Die function) {
    std::vector<Variable> parameters;
    for (const Dwarf_Die child : Children(function)) {
        if (tag_of(child) == DW_TAG_formal_parameter) {
            parameters.push_back(describe(child, Kind::parameter));
        }
        if (tag_of(child) != DW_TAG_GNU_formal_parameter_pack) continue;
        for (const Dwarf_Die packed : Children(child)) {
            Variable& parameter = parameters.emplace_back(describe(packed, Kind::parameter));
            if (parameter.name.empty()) parameter.name = name_of(child);
            if (parameter.name.empty()) parameter.name = "args";  // gcc names no pack
        }
    }
    return parameters;
}

// A copy of a function lists its parameters in any order, and may leave some out.
std::vector<Variable> parameters_of(Dwarf_Die scope) {
    std::vector<Variable> concrete = listed_parameters(scope);
    // After link-time optimisation a clone may list one again, with less to say.
    std::set<void*> origins;
    std::erase_if(concrete, [&](const Variable& one) {
        return !origins.insert(origin_of(die_of(one.die)).addr).second;
    });
    std::vector<Variable> ordered;
    std::size_t matched = 0;
    for (Variable& declared : listed_parameters(origin_of(scope))) {
        const auto copy = std::ranges::find_if(concrete, [&](const Variable& candidate) {
            return origin_of(die_of(candidate.die)).addr == declared.die.address;
        });
        if (copy != concrete.end()) {
            declared.die = copy->die;
            ++matched;
        } else if (declared.is_artificial && declared.name != "this") {
            continue;  // __in_chrg, which this variant of a constructor does not take
        }
        ordered.push_back(std::move(declared));
    }
    return matched == concrete.size() ? ordered : concrete;
}

// The members of a parameter pack share one name.
void number_repeats(std::vector<Variable>& parameters) {
    std::map<std::string, int> seen;
    for (Variable& parameter : parameters) {
        const int count = ++seen[parameter.name];
        if (count > 1 && !parameter.name.empty()) parameter.name += fmt::format("#{}", count);
    }
}

// Fortran keeps the bounds of arrays in variables without a name.
std::vector<Dwarf_Die> variables_declared_in(Dwarf_Die block) {
    const bool is_fortran = written_language_of(block) == SourceLanguage::fortran;
    std::vector<Dwarf_Die> declared;
    for (const Dwarf_Die child : Children(block)) {
        const int tag = tag_of(child);
        if (tag == DW_TAG_variable ? is_fortran || !name_of(child).empty()
                                   : tag == DW_TAG_constant && !name_of(child).empty()) {
            declared.push_back(child);
        }
        if (tag != DW_TAG_common_block) continue;
        for (const Dwarf_Die member : Children(child)) declared.push_back(member);
    }
    return declared;
}

// gfortran has names of its own for a function's result, and makes a local copy of the descriptor
// that a bind(C) procedure is passed.
void restore_fortran_names(Dwarf_Die procedure, std::vector<Variable>& variables) {
    const std::string own(name_of(procedure));
    for (Variable& variable : variables) {
        if (variable.name == "__result" || variable.name == "__result_" + own) {
            variable.name = own;
            variable.kind = Kind::local;
            variable.is_artificial = false;
        } else if (variable.kind == Kind::local && !variable.name.empty()) {
            const auto passed = std::ranges::find(variables, "_" + variable.name, &Variable::name);
            if (passed != variables.end() && passed->kind == Kind::parameter)
                variable.kind = Kind::parameter;
        }
    }
}

void add_locals(Dwarf_Die block, model::LinkAddress address, bool in_scope, int depth,
                std::vector<Variable>& variables) {
    if (depth > nesting_limit) return;
    std::set<void*> origins;
    const auto add_from = [&](Dwarf_Die parent) {
        for (const Dwarf_Die child : variables_declared_in(parent)) {
            if (!origins.insert(origin_of(child).addr).second) continue;
            variables.push_back(describe(child, Kind::local));
            variables.back().in_scope = in_scope;
            variables.back().is_in_block = depth > 0;
        }
    };
    add_from(block);
    add_from(origin_of(block));
    for (Dwarf_Die child : Children(block)) {
        if (tag_of(child) != DW_TAG_lexical_block) continue;
        add_locals(child, address, in_scope && dwarf_haspc(&child, address.value) == 1, depth + 1,
                   variables);
    }
}

}  // namespace

std::vector<Variable> variables_of(DieRef scope, model::LinkAddress address) {
    std::vector<Variable> variables = parameters_of(die_of(scope));
    // Go lists the unnamed results of a function with `defer` twice.
    std::set<std::string> results;
    std::erase_if(variables, [&](const Variable& variable) {
        return variable.kind == Kind::result && !variable.name.empty() &&
               !results.insert(variable.name).second;
    });
    number_repeats(variables);
    add_locals(die_of(scope), address, true, 0, variables);
    if (written_language_of(die_of(scope)) == SourceLanguage::fortran)
        restore_fortran_names(die_of(scope), variables);
    return variables;
}

Variable variable_at(DieRef entry) {
    return describe(die_of(entry), Kind::global);
}

bool is_instance_of(const Variable& variable, DieRef entry) {
    return variable.die && origin_of(die_of(variable.die)).addr == origin_of(die_of(entry)).addr;
}

DieRef host_of(DieRef scope) {
    const Dwarf_Die die = die_of(scope);
    // Finding an entry's parents is too slow to do for every function.
    if (!has_attribute(die, DW_AT_static_link) &&
        written_language_of(die) != SourceLanguage::fortran)
        return {};
    const std::optional<Dwarf_Die> host = enclosing_function_of(origin_of(die));
    return host ? ref_of(origin_of(*host)) : DieRef();
}

std::vector<Variable> statics_without_function(DieRef unit) {
    std::vector<Variable> statics;
    for (const Dwarf_Die holder : Children(unit_of(die_of(unit)))) {
        if (tag_of(holder) != DW_TAG_subprogram || !name_of(holder).empty()) continue;
        for (const Dwarf_Die child : Children(holder)) {
            if (tag_of(child) == DW_TAG_variable) statics.push_back(describe(child, Kind::global));
        }
    }
    return statics;
}

std::vector<Variable> globals_beside(DieRef entry) {
    std::vector<Variable> globals;
    std::map<void*, std::size_t> declared;
    DeclarationWalk walk([&](Dwarf_Die die, const std::string& prefix) {
        if (is_record_tag(tag_of(die)) || name_of(die).empty()) return;
        Variable global = describe(die, Kind::global);
        const Dwarf_Die declaration = declaration_entry(die);
        if (const auto earlier = declared.find(declaration.addr); earlier != declared.end()) {
            global.name = globals[earlier->second].name;
            globals[earlier->second] = std::move(global);
            return;
        }
        global.name.insert(0, declaration.addr == die.addr ? prefix : scope_prefix_of(declaration));
        declared.emplace(die.addr, globals.size());
        globals.push_back(std::move(global));
    });
    walk.unit(unit_of(die_of(entry)));
    return globals;
}

DieRef source_unit_of(DieRef scope) {
    const Dwarf_Die unit = unit_of(origin_of(die_of(scope)));
    // dwz moves what several units share into a partial one, which they import.
    return ref_of(tag_of(unit) == DW_TAG_partial_unit ? unit_of(die_of(scope)) : unit);
}

std::string scope_prefix_of(DieRef function) {
    return scope_prefix_of(declaration_entry(die_of(function)));
}

std::vector<std::string> base_prefixes_of(DieRef function) {
    const std::vector<Dwarf_Die> parents = parents_of(declaration_entry(die_of(function)));
    if (parents.empty() || !is_record_tag(tag_of(parents.back()))) return {};
    std::vector<Dwarf_Die> classes{parents.back()};
    std::vector<std::string> prefixes;
    std::set<void*> seen;
    for (std::size_t i = 0; i < classes.size(); ++i) {
        for (const Dwarf_Die child : Children(classes[i])) {
            const auto base =
                tag_of(child) == DW_TAG_inheritance ? plain_type_of(child) : std::nullopt;
            if (!base || !seen.insert(base->addr).second) continue;
            classes.push_back(*base);
            prefixes.push_back(fmt::format("{}{}::", scope_prefix_of(*base), name_of(*base)));
        }
    }
    return prefixes;
}

}  // namespace upc::dwarf
