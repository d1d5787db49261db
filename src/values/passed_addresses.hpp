// A class that cannot be copied bit by bit is passed by address, and on some machines so is any
// large value. Neither gcc nor clang describes those well.
#pragma once

#include "function.hpp"

namespace upc::values {

bool is_passed_by_address(const machine::Machine& machine, const model::Type& type);

// gcc names one register as the address throughout the function, and does not track it. It may be
// the one that the address came in, or one that it is copied to, and either may be used again.
bool holds_passed_address(const code::Code& code, model::LinkAddress function,
                          model::LinkAddress at, model::Register reg);

}  // namespace upc::values
