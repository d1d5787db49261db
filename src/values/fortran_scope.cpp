#include "fortran_scope.hpp"

#include <algorithm>

#include "globals.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/fortran.hpp"
#include "uprobe-count/dwarf/names.hpp"
#include "uprobe-count/resolve/commands.hpp"

namespace upc::values {
namespace {

using ModuleVariables = std::map<std::string_view, const dwarf::Variable*>;

ModuleVariables module_variables(Program& program, const auto& is_wanted) {
    ModuleVariables found;
    for (const auto& [name, variable] : program.fortran_modules().variables()) {
        if (is_wanted(name)) found.emplace(name, &variable);
    }
    return found;
}

Result<std::optional<Object>> only_one_of(Program& program, const ModuleVariables& found,
                                          const std::string& name) {
    if (found.empty()) return std::optional<Object>();
    if (found.size() == 1) return std::optional(global_object(program, *found.begin()->second));
    return error("{} modules have a variable '{}'", found.size(), name)
        .hint(fmt::format("give its module, as in '{}' or '{}'", found.begin()->first,
                          found.rbegin()->first));
}

// By the procedure's `use` statements and, `with_hosts`, by those of its host and its own module.
Result<std::optional<Object>> find_used_variable(Program& program, dwarf::DieRef procedure,
                                                 const std::string& name, bool with_hosts) {
    dwarf::FortranModules& modules = program.fortran_modules();
    ModuleVariables found;
    for (const auto& [full, is_sure] : modules.meant_by(procedure, name, with_hosts)) {
        const auto one = modules.variables().find(full);
        if (one == modules.variables().end()) continue;
        found.emplace(one->first, &one->second);
        if (is_sure) break;
    }
    return only_one_of(program, found, name);
}

Result<std::optional<Object>> find_module_variable(Program& program, const std::string& name) {
    const std::string tail = "::" + name;
    const ModuleVariables found = module_variables(
        program, [&](const std::string& full) { return full == name || full.ends_with(tail); });
    if (found.size() == 1 && found.begin()->first != name && name.find(':') == name.npos) {
        program.binary().warn(error("'{}' is taken for {}, which the procedure does not use", name,
                                    found.begin()->first)
                                  .hint("if that is meant, give its module too"));
    }
    return only_one_of(program, found, name);
}

// gfortran's block for a construct may reach to the end of the procedure.
void warn_if_it_hides_another(const VariableScope& scope, const dwarf::Variable& inner) {
    const auto is_hidden = [&](const Local& outer) {
        return outer.variable.name == inner.name && !outer.variable.is_in_block &&
               outer.host == nullptr;
    };
    if (!inner.is_in_block || scope.function().traits.is_llvm ||
        std::ranges::none_of(scope.locals(), is_hidden))
        return;
    scope.program().binary().warn(
        error("'{}' is taken for the name that line {} declares", inner.name, inner.line)
            .note("gfortran does not say where that construct ends, so past its end this is not "
                  "the procedure's own variable")
            .hint("to read that one, probe a line before the construct"));
}

// flang calls a result that is a string an integer. Only the variable that holds it has the type.
bool is_plain_for_flang(const VariableScope& scope, const Local* holder, const model::Type& type) {
    Program& program = scope.program();
    if (type.has_members() || type.kind == model::Type::Kind::array) return false;
    if (holder != nullptr) return &program.type_of(holder->variable.die) == &type;
    return type.name != "integer" || std::ranges::none_of(scope.locals(), [&](const Local& local) {
               return local.variable.kind == dwarf::Variable::Kind::local &&
                      program.type_of(local.variable.die).name.starts_with("character");
           });
}

}  // namespace

// What a procedure declares or uses hides its host's variables, and those hide its module's.
Result<std::optional<Root>> find_in_fortran(const VariableScope& scope,
                                            const spec::Argument& argument) {
    const std::string name = lower_case(argument.variable);
    const Local* local = scope.local_named(name);
    std::optional<Object> used;
    if (local == nullptr || local->host != nullptr) {
        TRY_ASSIGN(used,
                   find_used_variable(scope.program(), scope.source(), name, local == nullptr));
    }
    if (!used && local != nullptr) {
        warn_if_it_hides_another(scope, local->variable);
        return {Root{scope.object_of(*local), local, argument.path}};
    }
    if (!used) {
        TRY_ASSIGN(used, find_module_variable(scope.program(), name));
    }
    return used ? std::optional(Root{*std::move(used), nullptr, argument.path}) : std::nullopt;
}

Result<> check_fortran_result(const VariableScope& scope) {
    const std::string name(dwarf::declared_name(scope.source()));
    const Local* holder = scope.local_named(name);
    const std::vector<const model::Type*>& results = scope.signature().results;
    const bool is_flang = scope.function().traits.is_llvm;
    if (results.empty() ? holder == nullptr && !is_flang
                        : !is_flang || is_plain_for_flang(scope, holder, *results.front()))
        return {};
    // flang describes a function with such a result as it does a subroutine.
    const std::string_view verb = holder != nullptr ? "returns"
                                  : results.empty() ? "is a subroutine, or returns"
                                                    : "may return";
    return error("{} {} its result through a hidden argument", name, verb)
        .hint("read the result's variable at its last line; see the lines with: " +
              resolve::lines_command(scope.program().binary(), scope.place()));
}

std::vector<dwarf::Variable> variables_used_from_elsewhere(Program& program,
                                                           dwarf::DieRef procedure) {
    const std::vector<dwarf::ModuleVariableName> modules =
        program.fortran_modules().meant_by(procedure, "", true);
    const std::vector<dwarf::Variable>& own = program.globals_of(dwarf::source_unit_of(procedure));
    const auto is_used = [&](const std::string& full) {
        return std::ranges::count(modules, full.substr(0, full.rfind(':') + 1),
                                  &dwarf::ModuleVariableName::full) != 0 &&
               std::ranges::count(own, full, &dwarf::Variable::name) == 0;
    };
    std::vector<dwarf::Variable> used;
    for (const auto& [name, variable] : module_variables(program, is_used))
        used.push_back(*variable);
    return used;
}

void warn_of_early_flang(const VariableScope& scope) {
    if (!scope.function().traits.is_early_flang) return;
    scope.program().binary().warn(
        error("flang before release 20 misdescribes some variables, and their values will be wrong")
            .note("it calls a derived type or a string of assumed length an integer, and gives 1 "
                  "for every lower bound that is declared")
            .hint("other numbers, logicals and whole arrays are right"));
}

}  // namespace upc::values
