// Which calling convention a function follows. clang names any that is not the usual one, unless
// its optimiser changed the function. gcc never does, so there the evidence is where the debug
// information puts the parameters and which registers the code reads.
#pragma once

#include "function.hpp"

namespace upc::values {

// What the debug information or the symbol says.
machine::Convention declared_convention(const dwarf::FunctionTraits& traits,
                                        std::string_view symbol);

// The function's declared convention, unless the evidence shows another. The caller gives what the
// debug information says of the parameters, and this adds what the code shows.
machine::Convention observed_convention(const resolve::Binary& binary,
                                        const CompiledFunction& function,
                                        const machine::Signature& signature,
                                        machine::ConventionEvidence evidence = {});

// Those for integers, in order.
std::vector<model::Register> argument_registers(const machine::Machine& machine,
                                                machine::Convention convention);

}  // namespace upc::values
