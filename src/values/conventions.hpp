// Which calling convention a function follows. clang names any that is not the usual one, unless
// its optimiser changed the function. gcc never does, so there the evidence is where the debug
// information puts the parameters and which registers the code reads.
#pragma once

#include <functional>

#include "function.hpp"

namespace upc::values {

// What the debug information or the symbol says.
machine::Convention declared_convention(const dwarf::FunctionTraits& traits,
                                        std::string_view symbol);

// What the debug information says of the parameters at the entry.
struct ParameterEvidence {
    std::function<bool(const machine::CallLayout&)> contradicts = [](const auto&) { return false; };
    bool has_system_v_register = false;  // one that Microsoft's convention passes nothing in
};

// The function's declared convention, unless the evidence shows another.
machine::Convention observed_convention(const resolve::Binary& binary, const Function& function,
                                        const machine::Signature& signature,
                                        const ParameterEvidence& evidence = {});

}  // namespace upc::values
