// What Fortran's names mean, in symbols and in DWARF. Compilers write them all in lower case.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/dwarf/debug_info.hpp"

namespace upc::dwarf {

// Whether a function or a variable was written in Fortran.
bool is_fortran(DieRef entry);

// "solver::relax" for gfortran's __solver_MOD_relax and flang's _QMsolverPrelax, and likewise for a
// variable. Empty for any other symbol: that of an external procedure does not tell its language.
std::string demangle_fortran(std::string_view symbol);

// With its module and its host: "solver::relax::inner".
std::string fortran_name_of(DieRef procedure);

struct ModuleVariableName {
    std::string full;  // "solver::nsteps"
    // False if it comes with a whole module, since DWARF does not say what that keeps private.
    bool is_sure = false;
};

// The variables of modules that a name may stand for in a procedure, those that would hide others
// first. Without `with_hosts`, only by the procedure's own `use` statements.
std::vector<ModuleVariableName> module_variables_meant(const DebugInfo& debug, DieRef procedure,
                                                       const std::string& name, bool with_hosts);

// Where the first statement begins in a procedure that gfortran did not optimise. The code before
// it works out the bounds of arrays and the lengths of strings. Nothing for any other function.
std::optional<model::LinkAddress> end_of_setup(DieRef procedure);

}  // namespace upc::dwarf
