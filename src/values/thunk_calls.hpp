// How a call of a method differs where it comes in through a thunk.
#pragma once

#include "function.hpp"

namespace upc::values {

// The DWARF of the method, if the place is the entry of a thunk.
dwarf::DieRef method_of_thunk(const resolve::Binary& binary, const resolve::Place& place);

// The method's own `this`, from the pointer that the caller passed to the code at the entry.
model::Location adjusted_this(const resolve::Binary& binary, model::LinkAddress entry,
                              const model::Location& passed);

// The method's own result, from the one that the code at the entry hands back.
model::Location unadjusted_result(const resolve::Binary& binary, model::LinkAddress entry,
                                  const model::Location& returned);

}  // namespace upc::values
