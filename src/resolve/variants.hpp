// One C++ function may have several symbols that call each other: thunks that adjust `this`, the
// destructor that also deletes, and the constructors of a complete object and of a base. A call
// must count once however many of them it passes, and each may instead hold its own copy of the
// body. Only the code can tell.
#pragma once

#include <span>
#include <string_view>

#include "functions.hpp"

namespace upc::resolve {

// Whether `code`, which is the variant with this symbol, hands its call to another body.
bool passes_call_on(const Binary& binary, const Function& function, std::string_view symbol,
                    std::span<const AddressRange> code);

}  // namespace upc::resolve
