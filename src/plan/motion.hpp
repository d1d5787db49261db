// Moving a probe without changing what it sees.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "bodies.hpp"
#include "uprobe-count/model/fetch.hpp"

namespace upc::plan {

// How a probe tells which call it belongs to.
struct FrameAccess {
    Register base{};
    std::int32_t offset = 0;      // the frame address is the base's value plus this
    model::Fetch return_address;  // a register, or a load from the stack

    // At a function's first instruction, and at its return instruction.
    static FrameAccess at_entry(const machine::Machine& machine);
    // By the call frame information.
    static std::optional<FrameAccess> at(const Code& code, LinkAddress address);

    [[nodiscard]] bool is_as_at_entry(const machine::Machine& machine) const {
        return machine::FrameRule{base, offset} == machine.entry_frame();
    }
};

// What a probe must be able to read, wherever it ends up.
struct FetchNeeds {
    std::vector<model::Fetch> fetches;
    std::optional<FrameAccess> frame;
};

// An instruction to probe, and the needs as they read there.
struct CandidateSite {
    Instruction instruction;
    FetchNeeds needs;
    std::optional<machine::BranchCondition>
        condition;               // only when the conditional jump goes this way
    std::uint32_t distance = 0;  // in instructions, from where the probe was wanted

    [[nodiscard]] bool is_cheap() const {
        return instruction.probing == machine::Probing::emulated;
    }
};

struct MotionLimit {
    // How far to go for an emulated instruction, once there is one that may be probed.
    std::uint32_t max_instructions = 0;
    bool at_entry = false;         // so nothing that is fetched lies below the stack pointer
    bool keep_stack = false;       // stop before the stack pointer changes, as r: needs
    bool leaves_return = false;    // stop short of a `ret`, so that there is something to time
    bool may_pass_faults = false;  // may go past an access through a pointer that could be bad
    bool may_pass_arrays = true;   // and past one to an element of a global array
    std::uint32_t max_loads = 0;   // that it may go past in spite of those two
    bool ignore_stores = false;    // accept that fetched memory may have changed
};

// The first emulated instruction at or after `start` that runs exactly as often and reads the
// same, or else the first that may be probed at all.
std::optional<CandidateSite> move_forward(const Body& body, NodeIndex start,
                                          const FetchNeeds& needs, const MotionLimit& limit);

struct CoverOptions {
    // A fetch may repeat a load that the code makes. Behind a bad pointer it then reads nonsense.
    bool follows_loads = false;
    // A conditional jump that has a probe anyway, and so may be used even in a loop.
    std::optional<LinkAddress> probed_jump;
};

// Sites shortly before `goal`, or `goal` itself, of which exactly one fires each time that it runs.
// They are emulated as far as possible. None comes before `barrier`. Empty if there are none.
std::vector<CandidateSite> cover_backward(const Body& body, NodeIndex goal, const FetchNeeds& needs,
                                          std::optional<LinkAddress> barrier,
                                          const CoverOptions& options = {});

// The needs as they read after `instruction` has run, if they can be had.
std::optional<FetchNeeds> needs_after(const machine::Machine& machine,
                                      const Instruction& instruction, FetchNeeds needs,
                                      const MotionLimit& limit);

// Whether it takes a few nanoseconds at most.
bool is_quick(const Instruction& instruction);

}  // namespace upc::plan
