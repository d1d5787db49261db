#pragma once

#include <vector>

#include "uprobe-count/code/body.hpp"

namespace upc::code {

// What certainly still holds the 64 bits that a register had at the function's entry.
struct EntryCopies {
    std::vector<model::Register> registers;
    std::vector<std::int64_t> slots;  // from the frame address
};

// As the instruction at the address is about to run.
EntryCopies find_entry_copies(const Body& body, model::Register reg, LinkAddress address);

}  // namespace upc::code
