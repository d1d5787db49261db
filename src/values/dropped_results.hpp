#pragma once

#include "function.hpp"

namespace upc::values {

// An optimiser that sees all the callers of a function removes a result that none of them uses, and
// leaves the function's DWARF as it was. Only the code can tell.
bool may_have_dropped_result(Program& program, const CompiledFunction& function,
                             std::string_view symbol, const model::Location& result);

// Whether its own code or a caller's shows that it returns something in the register.
bool is_seen_to_return(Program& program, const CompiledFunction& function, model::Register reg);

}  // namespace upc::values
