#pragma once

#include <cstdint>
#include <vector>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/model/fetch.hpp"

namespace upc::machine {

// In rising order of evidence that the callee returns something.
enum class ResultUse : std::uint8_t { ignored, passed_on, read };

// What the call or tail jump at `offset` of the code does with a register of its result.
ResultUse result_use(Bytes code, std::size_t offset, model::Register reg);

// Whether the code plainly reads what the register holds at its start.
bool reads_incoming(Bytes code, model::Register reg);

struct DirectBranch {
    std::uint32_t target = 0;  // offsets in the code
    std::uint32_t source = 0;
};

// Whatever looks like a direct call or jump to one of the sorted targets. Nothing is decoded, but
// other bytes will hardly ever lead to exactly such an offset.
std::vector<DirectBranch> branches_to(Bytes code, const std::vector<std::uint32_t>& targets);

}  // namespace upc::machine
