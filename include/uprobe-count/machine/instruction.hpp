// What the other modules need to know about one instruction, whatever its machine.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "uprobe-count/machine/registers.hpp"
#include "uprobe-count/model/address.hpp"

namespace upc::machine {

using model::LinkAddress;

// What a probe on an instruction does, on the least able kernel that is supported.
enum class Probing : std::uint8_t {
    emulated,  // one trap
    stepped,   // a copy that runs out of line, and a second trap
    // The rest must not be probed.
    refused,
    misread,  // the kernel accepts it, and takes it for another instruction
    upset_by_stepping,
    patchable_nop,
    loads_literal,
    // These depend on where the instruction is, so decoding never gives them.
    rewritten,
    breaks_shadow_stack,
    in_exclusive_sequence,
    keeps_branch_type,  // a return that only emulated instructions lead to
    data,
    may_be_data,
};

// destination = source + addend, over all 64 bits; without a source, a constant. The source is read
// before the instruction writes anything.
struct Assignment {
    Register destination{};
    std::optional<Register> source;
    std::int64_t addend = 0;
};

// The explicit memory operand. A thread-local one has no base and is `indexed`.
struct MemoryOperand {
    std::int64_t displacement = 0;
    std::optional<Register> base;  // without one, the displacement is a link address
    std::uint16_t size_bytes = 0;
    bool indexed = false;
    std::optional<Register> index;  // of one that is indexed, unless it is thread-local
    std::uint8_t scale = 1;
    bool read = false;  // neither this nor `written` where only the address is taken
    bool written = false;

    [[nodiscard]] std::optional<LinkAddress> fixed_address() const {
        if (base || indexed) return std::nullopt;
        return LinkAddress{static_cast<std::uint64_t>(displacement)};
    }
};

// When a conditional jump is taken: a test of one register, which need not be the flags.
struct BranchCondition {
    Register tested{};
    std::uint8_t code = 0;  // the back end's own, but for the low bit, which negates it

    [[nodiscard]] BranchCondition negated() const {
        return {tested, static_cast<std::uint8_t>(code ^ 1U)};
    }
};

struct Instruction {
    enum class Flow : std::uint8_t { next, call, jump, conditional_jump, ret, stop };
    enum class Role : std::uint8_t {
        ordinary,
        filler,  // a nop, or the mark of a place where an indirect branch may land
        push,    // stores below the stack pointer, without naming that memory
        pop,
        system_call,
        slow,        // may take longer than a few nanoseconds, as a division or a barrier does
        table_load,  // of an entry of a position-independent switch's table
        packed,      // works on several vector elements at once
        table_jump,  // to a case of a switch, by a distance from a table
        signing,     // adds a signature to the return address in its register, or removes it
        load_exclusive,
        store_exclusive,  // or whatever else ends what a load-exclusive began
    };

    LinkAddress address;
    std::optional<LinkAddress> target;        // of a direct call or jump
    std::optional<Register> target_register;  // of one through a register
    // Where it copies the first and the second 64 bits of `memory` to.
    std::array<std::optional<Register>, 2> loaded;
    std::optional<MemoryOperand> memory;
    // Where addresses take two instructions: the one that this one probably completes, or 0.
    LinkAddress completed_address;
    // A load that writes its address back, for one, makes two.
    std::array<Assignment, 2> assignment_storage;
    RegisterSet written;
    RegisterSet used;            // those whose values matter to it, other than to be saved
    std::uint32_t encoding = 0;  // the back end's own
    std::uint16_t mnemonic = 0;  // only to compare
    BranchCondition condition;   // of a conditional jump that may be probed
    std::uint8_t assignment_count = 0;
    std::uint8_t length = 0;
    Flow flow = Flow::next;
    Role role = Role::ordinary;
    Probing probing = Probing::stepped;
    bool writes_unnamed_memory = false;  // as a string instruction or a system call does
    bool marks_landing = false;          // a filler that is no nop

    [[nodiscard]] LinkAddress end() const { return address + length; }
    [[nodiscard]] bool may_be_probed() const { return probing <= Probing::stepped; }
    [[nodiscard]] bool is_jump() const {
        return flow == Flow::jump || flow == Flow::conditional_jump;
    }
    [[nodiscard]] bool is_nop() const { return role == Role::filler && !marks_landing; }
    // The address of what it accesses, indexes or takes the address of, if that is a constant.
    [[nodiscard]] std::optional<LinkAddress> named_address() const {
        if (completed_address.value != 0) return completed_address;
        if (!memory || memory->base) return std::nullopt;
        return LinkAddress{static_cast<std::uint64_t>(memory->displacement)};
    }
    [[nodiscard]] std::span<const Assignment> assignments() const {
        return {assignment_storage.data(), assignment_count};
    }
    [[nodiscard]] std::optional<Assignment> assignment_to(Register reg) const {
        for (const Assignment& assignment : assignments()) {
            if (assignment.destination == reg) return assignment;
        }
        return std::nullopt;
    }
    // A constant that it puts into a register, taken for an address.
    [[nodiscard]] std::optional<LinkAddress> constant() const {
        for (const Assignment& assignment : assignments()) {
            if (!assignment.source) return {{static_cast<std::uint64_t>(assignment.addend)}};
        }
        return std::nullopt;
    }
};

}  // namespace upc::machine
