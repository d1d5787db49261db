// The back end for arm64. Only the list of back ends and the host's calibration may include this.
#pragma once

#include "uprobe-count/machine/machine.hpp"

namespace upc::arm64 {

// The registers that the kernel can fetch. Up to `pc` the numbers are DWARF's.
constexpr model::Register x(unsigned number) {
    return static_cast<model::Register>(number);
}
inline constexpr model::Register fp = x(29), lr = x(30), sp{31}, pc{32}, pstate{33};

const machine::Machine& backend();

}  // namespace upc::arm64
