#pragma once

#include <functional>

#include "sequencer.hpp"
#include "uprobe-count/base/result.hpp"

namespace upc::pairing {

// Each says whether to go on.
using FillStretch = std::function<Result<bool>(Stretch&)>;
using TakeStretch = std::function<bool(const Stretch&)>;

// Hands each stretch that `fill` makes to `take`, in order. With `in_parallel`, `fill` runs ahead
// on a thread of its own, if one can be had: reading and sequencing take about as long as pairing.
Result<> pass_stretches(const FillStretch& fill, const TakeStretch& take, bool in_parallel);

}  // namespace upc::pairing
