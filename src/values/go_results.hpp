#pragma once

#include "scope.hpp"

namespace upc::values {

// What a Go function with DWARF returns. Several results become the members of one value.
Result<Object> go_results(const VariableScope& scope);

}  // namespace upc::values
