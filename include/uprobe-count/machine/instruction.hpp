// What the planner needs to know about one x86-64 instruction.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/model/address.hpp"
#include "uprobe-count/model/fetch.hpp"

namespace upc::machine {

using model::LinkAddress;
using model::Register;

// What a probe on an instruction does, on the least able kernel that is supported.
enum class Probing : std::uint8_t {
    emulated,  // one trap
    stepped,   // a copy that runs out of line, and a second trap
    // The rest must not be probed.
    bad_prefix,
    vector_encoding,
    upset_by_stepping,
    patchable_nop,
    // These two depend on where the instruction is, so decode() never gives them.
    rewritten,
    breaks_shadow_stack,
};

// Why not, as in "the instruction ...". Empty where it may be probed.
std::string_view obstacle(Probing probing);

// destination = source + addend, over all 64 bits; without a source, a constant.
struct Assignment {
    Register destination = Register::ax;
    std::optional<Register> source;
    std::int64_t addend = 0;
};

// The explicit memory operand. A thread-local one has no base and is `indexed`.
struct MemoryOperand {
    std::optional<Register> base;  // without one, the displacement is a link address
    std::int64_t displacement = 0;
    std::uint16_t size_bytes = 0;
    bool indexed = false;
    bool read = false;  // neither this nor `written` for lea
    bool written = false;

    [[nodiscard]] std::optional<LinkAddress> fixed_address() const;
};

struct Instruction {
    enum class Flow : std::uint8_t { next, call, jump, conditional_jump, ret, stop };
    enum class Role : std::uint8_t {
        ordinary,
        filler,  // nop, endbr64
        push,
        pop,  // leave too
        system_call,
        slow,        // may take longer than a few nanoseconds: rep, lock, div, pause
        table_load,  // movslq from an indexed operand, as in a position-independent switch
        packed,      // works on several vector elements at once
    };

    LinkAddress address;
    std::optional<LinkAddress> target;  // of a direct call or jump
    std::optional<Assignment> assignment;
    std::optional<MemoryOperand> memory;
    std::uint32_t written_registers = 0;  // a bit for each Register
    std::uint16_t mnemonic = 0;           // only to compare
    std::uint8_t length = 0;
    std::uint8_t condition = 0;  // of a conditional jump that may be probed
    Flow flow = Flow::next;
    Role role = Role::ordinary;
    Probing probing = Probing::stepped;
    bool writes_unnamed_memory = false;  // stos, movs, a system call

    [[nodiscard]] LinkAddress end() const { return address + length; }
    [[nodiscard]] bool may_be_probed() const { return probing <= Probing::stepped; }
    [[nodiscard]] bool writes(Register reg) const {
        return (written_registers >> static_cast<unsigned>(reg) & 1U) != 0;
    }
};

// Nothing where the bytes are no instruction.
std::optional<Instruction> decode(Bytes code, LinkAddress address);

// Quicker than decode().
std::optional<std::uint8_t> length_of(Bytes code);

// In AT&T syntax, as objdump and gdb show it.
std::string disassemble(Bytes code, LinkAddress address);

}  // namespace upc::machine
