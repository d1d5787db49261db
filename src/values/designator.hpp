// Follows g%cells(3)%id as Fortran means it. A name stands for the target of a pointer, an array
// has bounds of its own, and much of a derived type may lie outside it. Ada's subscripts work here
// too.
#pragma once

#include "scope.hpp"

namespace upc::values {

// Whether refine() would not know what the argument means.
bool is_designator(const VariableScope& scope, const Root& root, const spec::Argument& argument);

// As refine(). No window takes more than `window_bytes`.
Result<Object> follow_designator(const VariableScope& scope, const Root& root,
                                 const spec::Argument& argument, std::uint64_t window_bytes);

}  // namespace upc::values
