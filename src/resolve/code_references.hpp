// What a function's machine code says about other functions.
#pragma once

#include <vector>

#include "uprobe-count/resolve/binary.hpp"

namespace upc::resolve {

// The functions of this file that a stretch of code calls or jumps to, through the PLT too.
std::vector<model::LinkAddress> branch_targets(const Binary& binary, model::AddressRange extent);

// The functions that an IFUNC's resolver can return. Which one it does depends on the processor.
const std::vector<model::LinkAddress>& ifunc_implementations(const Binary& binary,
                                                             model::LinkAddress resolver);

}  // namespace upc::resolve
