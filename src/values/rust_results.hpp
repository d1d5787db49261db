#pragma once

#include <optional>

#include "function.hpp"
#include "result_location.hpp"

namespace upc::values {

// Where a Rust function's result is as it returns. Nothing where that is not certain.
std::optional<ResultLocation> rust_result(Program& program, const CompiledFunction& function,
                                          const model::Type& type,
                                          machine::RegisterSet parameter_registers);

}  // namespace upc::values
