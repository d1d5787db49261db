#pragma once

#include <span>

#include "program.hpp"
#include "uprobe-count/dwarf/locations.hpp"
#include "uprobe-count/machine/calling_convention.hpp"

namespace upc::values {

// The real function whose code holds a place.
struct CompiledFunction {
    CompiledFunction(const resolve::Binary& binary, const resolve::Place& place);

    model::LinkAddress entry;
    dwarf::DieRef die;  // null without DWARF
    dwarf::FunctionTraits traits;
    bool is_clone = false;  // made by the optimiser, which chose its parameters anew
    bool is_local = false;
    machine::Convention convention = machine::Convention::standard;

    // Whether its parameters may differ from those of the source.
    [[nodiscard]] bool has_changed_signature() const {
        return is_clone || traits.convention == dwarf::FunctionTraits::Convention::changed;
    }
    [[nodiscard]] bool is_in_prologue(model::LinkAddress address) const;
    // Whether each call passes the end of the prologue just once. Only Fortran may branch before
    // it.
    [[nodiscard]] bool has_plain_prologue(const resolve::Binary& binary) const;
    // The instructions after the entry that each call reaches before it has branched, or has stored
    // anything outside the stack.
    [[nodiscard]] std::vector<model::LinkAddress> quiet_start(const resolve::Binary& binary) const;
    // Whether its code plainly reads what the caller left in the register.
    [[nodiscard]] bool reads_incoming(const resolve::Binary& binary, model::Register reg) const;
    [[nodiscard]] dwarf::Viewpoint viewpoint(const resolve::Binary& binary,
                                             model::LinkAddress address) const;
    // What DWARF says, less its compiler's known mistakes.
    [[nodiscard]] dwarf::Description locate(const resolve::Binary& binary,
                                            const dwarf::Viewpoint& viewpoint,
                                            dwarf::DieRef variable, const model::Type& type,
                                            bool is_own_parameter) const;
};

struct Arrival {
    model::Location location;
    bool is_whole_after_prologue = false;  // though it is not here
};

// Where each parameter is as the function is entered, and the convention that this shows.
struct Arrivals {
    std::vector<Arrival> parameters;
    machine::Convention convention = machine::Convention::standard;
};

Arrivals arrivals(Program& program, const CompiledFunction& function,
                  std::span<const dwarf::Variable> parameters, const machine::Signature& signature);

}  // namespace upc::values
