#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>

#include "uprobe-count/model/fetch.hpp"

namespace upc::machine {

using model::Register;

class RegisterSet {
public:
    constexpr RegisterSet() = default;
    constexpr RegisterSet(std::initializer_list<Register> members) {
        for (const Register reg : members) add(reg);
    }

    constexpr void add(Register reg) { bits_ |= std::uint64_t{1} << static_cast<unsigned>(reg); }
    static constexpr RegisterSet all() {
        RegisterSet set;
        set.bits_ = ~std::uint64_t{0};
        return set;
    }
    [[nodiscard]] constexpr bool contains(Register reg) const {
        return (bits_ >> static_cast<unsigned>(reg) & 1U) != 0;
    }

private:
    std::uint64_t bits_ = 0;
};

// The registers that the kernel can fetch, and what each is for.
struct Registers {
    std::span<const std::string_view> names;  // the kernel's, without the %, by number
    std::uint32_t dwarf_count = 0;            // DWARF gives this many the same numbers
    Register stack_pointer{};
    Register frame_pointer{};
    Register base_pointer{};  // a third, by which hand-written code finds a realigned frame
    Register program_counter{};
    Register return_address{};  // its column in call frame information
    Register first_argument{};
    Register result{};          // the kernel's $retval
    Register result_address{};  // where the caller says that a large result goes
    Register static_chain{};    // where a nested function gets its host's frame
    Register goroutine{};
    RegisterSet callee_saved;
    // For a user who named another.
    std::string_view fetchable_kinds;
    std::string_view general_names;
    std::string_view thread_pointer;

    [[nodiscard]] std::string_view name_of(Register reg) const {
        return names[static_cast<std::size_t>(reg)];
    }
};

// What an assembler's name stands for.
struct RegisterPart {
    Register reg{};
    std::uint32_t size_bytes = 8;
    std::uint32_t offset_bits = 0;
};

// The frame address (DWARF's CFA) at some instruction: reg + offset, or in a function that realigns
// its stack, the pointer stored there. It is the stack pointer's value before the call.
struct FrameRule {
    Register reg{};
    std::int64_t offset = 0;
    bool indirect = false;
    // From the frame address, once the return address has been saved in the frame.
    std::optional<std::int64_t> return_slot;
    bool hides_return_address = false;  // it is neither there nor in its own register

    // Rules are equal where they give the same frame address.
    bool operator==(const FrameRule& other) const {
        return reg == other.reg && offset == other.offset && indirect == other.indirect;
    }
};

// What a stack walk knows of one frame's registers.
struct FrameValues {
    std::optional<std::uint64_t> stack_pointer;
    std::optional<std::uint64_t> frame_pointer;
    std::optional<std::uint64_t> base_pointer;
    std::optional<std::uint64_t> link_register;  // where a call leaves its return address
};

// Where a thread was when a signal came.
struct Interruption {
    std::uint64_t address = 0;
    FrameValues registers;
};

}  // namespace upc::machine
