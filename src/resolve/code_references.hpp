// What a function's machine code says about other functions.
#pragma once

#include <span>
#include <vector>

#include "uprobe-count/resolve/binary.hpp"

namespace upc::resolve {

// Whether a range of code calls or jumps to any of `callees`, through the PLT too.
bool branches_to(const Binary& binary, model::AddressRange code,
                 std::span<const model::LinkAddress> callees);

// Whether the function can come to its end without a call of or a jump to any of `callees`.
bool can_avoid(const Binary& binary, model::AddressRange function,
               std::span<const model::LinkAddress> callees);

// Where the code leads, if a direct jump is the first thing that it does.
std::optional<model::LinkAddress> first_jump_target(const Binary& binary, model::LinkAddress start);

// The addresses that a range of code calls, jumps to or takes.
std::vector<model::LinkAddress> addresses_named_by(const Binary& binary, model::AddressRange code);

// The functions that an IFUNC's resolver can return. Which one it does depends on the processor.
const std::vector<model::LinkAddress>& ifunc_implementations(const Binary& binary,
                                                             model::LinkAddress resolver);

}  // namespace upc::resolve
