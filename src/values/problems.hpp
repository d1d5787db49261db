// The errors for values that cannot be read, each with its way round.
#pragma once

#include "scope.hpp"

namespace upc::values {

// `local` is the variable that the value starts from, or null.
Diagnostic explain_gap(const VariableScope& scope, const Object& object, const model::Fragment& gap,
                       const Local* local);

// For parameters and locals where nothing describes the function.
Diagnostic explain_missing_description(const VariableScope& scope);

}  // namespace upc::values
