// The calls that take part in a sequence from a load-exclusive to its store. Only intrinsics and
// assembly make any, as when each of the two has a wrapper that was not inlined.
#pragma once

#include <map>
#include <vector>

#include "uprobe-count/code/code.hpp"
#include "uprobe-count/code/references.hpp"
#include "uprobe-count/elf/file.hpp"

namespace upc::code {

struct ExclusiveCalls {
    // The calls that stand for one of the pair, because their target holds it alone.
    std::map<LinkAddress, Instruction::Role> roles;
    // The functions that are called between the two, in order.
    std::vector<AddressRange> callees;
};

ExclusiveCalls find_exclusive_calls(const elf::File& file, const Code& code,
                                    const ReferenceIndex& references);

}  // namespace upc::code
