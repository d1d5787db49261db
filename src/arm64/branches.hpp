#pragma once

#include "encoding.hpp"

namespace upc::arm64 {

// Fills in an instruction of the branch and system group. False for one that is unknown, since
// nothing says where it leads.
bool read_branch_or_system(InstructionWord word, Instruction& instruction);

}  // namespace upc::arm64
