#pragma once

#include "object.hpp"
#include "program.hpp"

namespace upc::values {

bool is_mangled(std::string_view symbol);

// Looks as the compiler would from within `scope`, then in the other units, then in the symbol
// table. `scope` may be null. The error is for a name that means several variables.
Result<std::optional<Object>> find_global(Program& program, dwarf::DieRef scope,
                                          const std::string& name);

// Of a variable that DWARF declares or defines.
Object global_object(Program& program, const dwarf::Variable& variable);

// Leads a library's own address for a variable to the definition that the loader chose.
model::Location through_got(const resolve::Binary& binary, model::Location location);

// For suggestions.
std::vector<std::string> global_names(Program& program, dwarf::DieRef scope);

}  // namespace upc::values
