#pragma once

#include "function.hpp"

namespace upc::values {

// An optimiser that sees all the callers of a function removes a result that none of them uses, and
// leaves the function's DWARF as it was. Only the callers' code can tell.
bool may_have_dropped_result(Program& program, const CompiledFunction& function,
                             std::string_view symbol, const model::Location& result);

}  // namespace upc::values
