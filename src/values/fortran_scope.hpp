// What names and $retval mean in a Fortran procedure.
#pragma once

#include "scope.hpp"

namespace upc::values {

// In any letter case. Failing Fortran's own rules, it is the one variable of any module that has
// the name. The error is for a name that means several.
Result<std::optional<Root>> find_in_fortran(const VariableScope& scope,
                                            const spec::Argument& argument);

// Those that the procedure can name without their module, and that other units define.
std::vector<dwarf::Variable> variables_used_from_elsewhere(Program& program,
                                                           dwarf::DieRef procedure);

// Fails for a function whose result is not returned as C would return the type that DWARF gives.
Result<> check_fortran_result(const VariableScope& scope);

void warn_of_early_flang(const VariableScope& scope);

}  // namespace upc::values
