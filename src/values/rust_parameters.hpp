#pragma once

#include "function.hpp"

namespace upc::values {

// What DWARF says of one of a Rust function's own parameters, less rustc's known mistakes.
model::Location checked_rust_parameter(const resolve::Binary& binary,
                                       const CompiledFunction& function,
                                       const dwarf::Viewpoint& viewpoint, dwarf::DieRef parameter,
                                       const model::Type& type, model::Location described);

}  // namespace upc::values
