// A large result is written to memory whose address the caller passes. The kernel cannot keep that
// address from one probe to the next, so it has to be found again as the function ends.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "uprobe-count/code/code.hpp"
#include "uprobe-count/model/fetch.hpp"

namespace upc::code {

// The last place before one return instruction at which the function still has the address. The
// result is complete there.
struct ResultHolder {
    LinkAddress ret;
    LinkAddress at;            // `ret` itself, or an instruction of the epilogue before it
    model::Fetch address;      // a register, or a slot of the stack
    machine::FrameRule frame;  // at that instruction
    // Or else a caller has it. `ret` and `at` are then the return point of one call, and the result
    // lies this far from `address`, as that is at the function's return.
    std::optional<std::int32_t> offset_in_caller;
};

struct ResultAddress {
    model::Register passed_in{};
    // For every return of the function and of its tail targets. None if any of them has lost it.
    std::vector<ResultHolder> holders;
    // One that holds it whenever a call returns, and so in the caller too.
    std::optional<model::Register> returned_in;
    bool is_stored_through = false;
};

// Follows what a register holds at the function's entry.
ResultAddress follow_result_address(const Code& code, LinkAddress function,
                                    model::Register passed_in);

// For a function that has lost the address: one holder for each of the branches that lead to it.
// None unless all are calls, and each caller still has what it passed.
std::vector<ResultHolder> holders_in_callers(const Code& code,
                                             std::span<const machine::Reference> branches,
                                             model::Register passed_in);

}  // namespace upc::code
