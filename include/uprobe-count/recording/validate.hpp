#pragma once

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::recording {

// At one end of a span. Each is sought among all the rows whenever the plan changes.
constexpr std::size_t max_span_probes = 1000;

// Checks that every index in a part is in range, so that its readers need not.
Result<> validate(const model::Part& part);

}  // namespace upc::recording
