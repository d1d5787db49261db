// Makes a plan record what callers and stacks are found from.
#pragma once

#include <cstdint>

#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/resolve/binary.hpp"

namespace upc::stacks {

constexpr std::uint32_t max_depth = 256;
// The kernel records 3072 bytes of values at most, and the rest of a site needs some.
constexpr std::uint32_t max_copy_bytes = 2560;

struct Wish {
    bool callers = false;
    std::uint32_t depth = 0;       // in frames; 0 for the caller alone
    std::uint32_t copy_bytes = 0;  // of the stack; 0 for what suits the depth
};

// The plan's entries and hits have their return addresses already. Reads the binaries.
Result<> equip(model::Plan& plan, const Wish& wish, const resolve::OpenOptions& options);

}  // namespace upc::stacks
