// What a back end can recognise in machine code beyond single instructions.
#pragma once

#include <cstdint>
#include <optional>

#include "uprobe-count/machine/instruction.hpp"

namespace upc::machine {

struct CodeSizes {
    std::uint32_t xray_sled_bytes = 0;
    std::uint32_t least_patch_bytes = 0;  // fewer nops leave no room for a jump
    std::uint32_t short_jump_reach_bytes = 0;
    // Of every instruction, if they are all alike. Decoding can then go on after data.
    std::uint8_t fixed_length_bytes = 0;
};

// Bytes that look like an instruction which names an address.
struct Reference {
    enum class Kind : std::uint8_t {
        call,
        jump,
        short_jump,  // so few bits that other bytes often look like one
        address,     // takes the address
        got_offset,  // `to` is a distance from the global offset table
    };

    LinkAddress from;
    LinkAddress to;
    std::uint8_t length = 0;
    Kind kind = Kind::call;

    [[nodiscard]] LinkAddress end() const { return from + length; }
};

// Short jumps are too many to list for a whole file, so a scan finds either them or all the rest.
enum class ReferenceReach : std::uint8_t { short_jumps, whole_file };

// What code that is hardened against speculation has in place of a return or an indirect jump.
struct BranchThunk {
    Instruction::Flow stands_for = Instruction::Flow::ret;  // that, or `jump`
    std::uint8_t length = 0;
    std::optional<Register> target_register;  // of a jump
};

// Whether an indirect jump is a switch, as opposed to a tail call through a pointer.
struct SwitchEvidence {
    bool is_switch = false;
    std::optional<LinkAddress> table;  // it is one if the pointer there leads into its function
    // The code before the jump takes the frame down, whatever the call frame information says.
    bool leaves_frame = false;
};

// A table of a switch's cases.
struct CaseTable {
    LinkAddress address;
    std::uint8_t entry_bytes = 0;
    // Entries are distances from here. Without it they are pointers.
    std::optional<LinkAddress> base;
    std::uint8_t unit_bytes = 1;  // of a distance
    bool is_signed = true;
    std::optional<std::uint32_t> entries;  // if the code checks its index

    auto operator<=>(const CaseTable&) const = default;
};

}  // namespace upc::machine
