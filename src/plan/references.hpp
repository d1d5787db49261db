// Who can reach a function, as far as the bytes of its file tell.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "uprobe-count/elf/file.hpp"

namespace upc::plan {

// Calls and jumps are known by where they end. Bytes that only look like one may be among them.
struct References {
    std::vector<model::LinkAddress> calls;
    std::vector<model::LinkAddress> jumps;  // but for those with one byte of displacement
    bool is_exported = false;
    bool is_pointed_at = false;
};

// Reads every loaded byte once, however many functions there are. Each of them is in the result.
std::map<model::LinkAddress, References> find_references(
    std::span<const elf::Section> sections, bool has_fixed_addresses,
    std::span<const model::LinkAddress> functions);

}  // namespace upc::plan
