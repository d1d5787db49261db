#pragma once

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::recording {

// Checks that every index in a part is in range, so that its readers need not.
Result<> validate(const model::Part& part);

}  // namespace upc::recording
