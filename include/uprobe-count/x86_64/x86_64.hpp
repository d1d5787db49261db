// The back end for x86-64. Only the list of back ends, the host's calibration and the reader of
// recordings that name no machine may include this.
#pragma once

#include "uprobe-count/machine/machine.hpp"

namespace upc::x86_64 {

// The registers that the kernel can fetch. Up to `ip` the numbers are DWARF's.
inline constexpr model::Register ax{0}, dx{1}, cx{2}, bx{3}, si{4}, di{5}, bp{6}, sp{7}, r8{8},
    r9{9}, r10{10}, r11{11}, r12{12}, r13{13}, r14{14}, r15{15}, ip{16}, flags{17};

const machine::Machine& backend();

}  // namespace upc::x86_64
