// Code that is hardened against speculation (-mfunction-return, -mindirect-branch, -mretpoline)
// has no plain `ret` or indirect jump. Each is replaced by a thunk, in place or in a function of
// its own:
//
//         call 2f
//     1:  pause; lfence; jmp 1b       only ever run speculatively
//     2:  lea 8(%rsp),%rsp            or, for an indirect jump: mov %reg,(%rsp)
//         ret
#pragma once

#include <cstdint>
#include <optional>

#include "uprobe-count/machine/instruction.hpp"

namespace upc::machine {

struct BranchThunk {
    Instruction::Flow stands_for = Instruction::Flow::ret;  // that, or `jump`
    std::uint8_t length = 0;
};

// The thunk that `code` begins with, if any.
std::optional<BranchThunk> branch_thunk_at(Bytes code);

}  // namespace upc::machine
