// Arguments in the kernel's own syntax.
#pragma once

#include "scope.hpp"

namespace upc::values {

// False for what only the kernel can read, or refuse.
bool is_understood(const machine::Machine& machine, const spec::RawFetch& fetch);

// Of an understood fetch, before its cast is applied.
Result<Object> raw_object(const VariableScope& scope, const spec::Argument& argument);

// Of any other.
model::Fetch verbatim_fetch(const VariableScope& scope, const spec::Argument& argument);

}  // namespace upc::values
