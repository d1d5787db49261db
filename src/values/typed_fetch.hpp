#pragma once

#include "object.hpp"
#include "uprobe-count/model/fetch.hpp"

namespace upc::values {

// The object as one field of the kernel's own type, for readers that know nothing of recipes. An
// error's message is a phrase that can follow "'x' is".
Result<model::Fetch> typed_fetch(const Object& object, bool as_string);

}  // namespace upc::values
