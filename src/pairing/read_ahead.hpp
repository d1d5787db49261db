#pragma once

#include <functional>

#include "sequencer.hpp"
#include "uprobe-count/base/result.hpp"

namespace upc::pairing {

// Each says whether to go on.
using FillBatch = std::function<Result<bool>(RecordBatch&)>;
using TakeBatch = std::function<bool(const RecordBatch&)>;

// Hands each batch that `fill` makes to `take`, in order. With `in_parallel`, `fill` runs ahead
// on a thread of its own, if one can be had: reading and sequencing take about as long as pairing.
Result<> pass_batches(const FillBatch& fill, const TakeBatch& take, bool in_parallel);

}  // namespace upc::pairing
