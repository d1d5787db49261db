#pragma once

#include <span>

#include "die.hpp"
#include "uprobe-count/dwarf/locations.hpp"

namespace upc::dwarf {

struct Expression {
    Dwarf_Attribute attribute;  // that it came from; libdw finds the larger operands through it
    std::span<const Dwarf_Op> ops;
};

// `depth` counts the descriptions that led to this one, which damaged DWARF can make circular.
model::Location evaluate(const Expression& expression, const Viewpoint& viewpoint,
                         const FrameRegisters& frame, int depth);
Description describe(Dwarf_Die die, unsigned attribute, const Viewpoint& viewpoint, int depth);

// A variable that the description of something else refers to.
model::Location locate_helper(Dwarf_Die variable, const Viewpoint& viewpoint);

// If the expression is nothing but a register that the kernel can fetch.
std::optional<model::Register> register_named(std::span<const Dwarf_Op> ops,
                                              const machine::Machine& machine);

model::Location constant_bytes(const Dwarf_Block& block);

}  // namespace upc::dwarf
