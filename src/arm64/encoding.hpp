// The fields of an instruction's word, and the forms that several files look for. The names are
// those of the Arm Architecture Reference Manual.
#pragma once

#include <cstdint>
#include <optional>

#include "backend.hpp"

namespace upc::arm64 {

constexpr std::uint8_t word_bytes = 4;

struct WordForm {
    std::uint32_t mask = 0;
    std::uint32_t bits = 0;
};

struct InstructionWord {
    std::uint32_t bits = 0;

    // Nothing past the end of the code.
    static std::optional<InstructionWord> at(Bytes code, std::size_t index = 0) {
        if (code.size() / word_bytes <= index) return std::nullopt;
        return InstructionWord{load<std::uint32_t>(&code[index * word_bytes])};
    }

    [[nodiscard]] constexpr bool is(WordForm form) const { return (bits & form.mask) == form.bits; }
    [[nodiscard]] constexpr bool bit(unsigned number) const { return (bits >> number & 1U) != 0; }
    [[nodiscard]] constexpr std::uint32_t field(unsigned low, unsigned count) const {
        return bits >> low & ((1U << count) - 1);
    }
    [[nodiscard]] constexpr std::int64_t signed_field(unsigned low, unsigned count) const {
        return static_cast<std::int32_t>(bits << (32 - low - count)) >> (32 - count);
    }
    [[nodiscard]] constexpr bool is_wide() const { return bit(31); }
    // Number 31 is the stack pointer in some places and zero in others.
    [[nodiscard]] constexpr unsigned rd() const { return field(0, 5); }  // also Rt
    [[nodiscard]] constexpr unsigned rn() const { return field(5, 5); }
    [[nodiscard]] constexpr unsigned rm() const { return field(16, 5); }
    [[nodiscard]] constexpr unsigned rt2() const { return field(10, 5); }
    // Of an addition or subtraction.
    [[nodiscard]] constexpr std::int64_t immediate() const {
        return std::int64_t{field(10, 12)} << (bit(22) ? 12U : 0U);
    }
};

constexpr unsigned zero_register = 31;

namespace form {

constexpr WordForm branch_or_system{0x1c000000, 0x14000000};
constexpr WordForm load_or_store{0x0a000000, 0x08000000};
constexpr WordForm vector_or_float{0x0e000000, 0x0e000000};
constexpr WordForm sve{0x1e000000, 0x04000000};

constexpr WordForm b{0xfc000000, 0x14000000};
constexpr WordForm bl{0xfc000000, 0x94000000};
constexpr WordForm b_cond{0xff000010, 0x54000000};
constexpr WordForm bc_cond{0xff000010, 0x54000010};
constexpr WordForm cbz{0x7e000000, 0x34000000};  // and cbnz
constexpr WordForm tbz{0x7e000000, 0x36000000};  // and tbnz
constexpr WordForm cb_cond{0x7e000000, 0x74000000};
constexpr WordForm br{0xfffffc1f, 0xd61f0000};
constexpr WordForm blr{0xfffffc1f, 0xd63f0000};
constexpr WordForm blra{0xfefff800, 0xd63f0800};  // blraa and its like
constexpr WordForm bti{0xffffff3f, 0xd503241f};
constexpr WordForm nop{0xffffffff, 0xd503201f};

constexpr WordForm adr{0x9f000000, 0x10000000};
constexpr WordForm adrp{0x9f000000, 0x90000000};
constexpr WordForm add_immediate{0xff800000, 0x91000000};  // of 64 bits
constexpr WordForm mov_register{0x7fe0ffe0, 0x2a0003e0};
constexpr WordForm move_wide{0x1f800000, 0x12800000};
constexpr WordForm movz{0xff800000, 0xd2800000};  // of 64 bits
constexpr WordForm register_pair{0x3a000000, 0x28000000};
constexpr WordForm exclusive{0x3f800000, 0x08000000};  // and casp
constexpr WordForm casp{0xbfa00000, 0x08200000};
constexpr WordForm load_literal{0x3b000000, 0x18000000};
constexpr WordForm ldr_offset{0xffc00000, 0xf9400000};  // of 64 bits, at an unsigned offset

}  // namespace form

// Of a direct branch or call.
constexpr std::optional<LinkAddress> branch_target(InstructionWord word, LinkAddress address) {
    std::int64_t words = 0;
    if (word.is(form::b) || word.is(form::bl)) {
        words = word.signed_field(0, 26);
    } else if (word.is(form::b_cond) || word.is(form::bc_cond) || word.is(form::cbz)) {
        words = word.signed_field(5, 19);
    } else if (word.is(form::tbz)) {
        words = word.signed_field(5, 14);
    } else if (word.is(form::cb_cond)) {
        words = word.signed_field(5, 9);
    } else {
        return std::nullopt;
    }
    return LinkAddress{address.value + words * word_bytes};
}

// What an adr or adrp computes.
constexpr LinkAddress relative_address(InstructionWord word, LinkAddress address) {
    constexpr std::int64_t page_bytes = 4096;  // whatever the size of the kernel's pages
    const std::int64_t distance = word.signed_field(5, 19) * 4 + word.field(29, 2);
    if (word.is(form::adr)) return {address.value + distance};
    return {address.value / page_bytes * page_bytes + distance * page_bytes};
}

}  // namespace upc::arm64
