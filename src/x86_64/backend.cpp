// The machine's numbers and names.
#include "backend.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <array>

namespace upc::x86_64 {
namespace {

constexpr std::array<std::string_view, 18> register_names = {
    "ax", "dx",  "cx",  "bx",  "si",  "di",  "bp",  "sp", "r8",
    "r9", "r10", "r11", "r12", "r13", "r14", "r15", "ip", "flags"};

// As for the kernel, "di" is the whole register, and so is "rdi".
std::optional<RegisterPart> part_of(std::string_view whole, std::uint32_t size_bytes,
                                    std::uint32_t offset_bits = 0) {
    for (std::size_t i = 0; i < register_names.size(); ++i) {
        const std::string_view known = register_names.at(i);
        const bool with_prefix =
            known[0] != 'r' && whole.starts_with('r') && whole.substr(1) == known;
        if (whole == known || with_prefix)
            return {{static_cast<Register>(i), size_bytes, offset_bits}};
    }
    return std::nullopt;
}

}  // namespace

const Machine& backend() {
    static const Backend only;
    return only;
}

std::string_view Backend::name() const {
    return "x86-64";
}

bool Backend::is_host() const {
#ifdef __x86_64__
    return true;
#else
    return false;
#endif
}

std::uint16_t Backend::elf_number() const {
    return EM_X86_64;
}

std::optional<RelocationKind> Backend::relocation_kind(std::uint64_t type) const {
    switch (type) {
    case R_X86_64_RELATIVE: return RelocationKind::relative;
    case R_X86_64_IRELATIVE: return RelocationKind::ifunc;
    case R_X86_64_COPY: return RelocationKind::copy;
    case R_X86_64_GLOB_DAT:
    case R_X86_64_JUMP_SLOT:
    case R_X86_64_64: return RelocationKind::symbol;
    default: return std::nullopt;
    }
}

std::uint64_t Backend::user_space_end() const {
    return std::uint64_t{1} << 47U;
}

const Registers& Backend::registers() const {
    static constexpr Registers all{
        .names = register_names,
        .dwarf_count = static_cast<unsigned>(ip) + 1,
        .stack_pointer = sp,
        .frame_pointer = bp,
        .base_pointer = bx,
        .program_counter = ip,
        .return_address = ip,
        .first_argument = di,
        .result = ax,
        .result_address = di,
        .static_chain = r10,
        .goroutine = r14,
        .callee_saved = {bx, bp, r12, r13, r14, r15},
        .fetchable_kinds = "the general registers, %ip and %flags",
        .general_names = "%ax %bx %cx %dx %si %di %bp %sp and %r8 to %r15",
        .thread_pointer = "%fs"};
    return all;
}

std::optional<RegisterPart> Backend::register_named(std::string_view name) const {
    if (const auto whole = part_of(name, 8)) return whole;
    if (name.size() < 2) return std::nullopt;
    const std::string_view stem = name.substr(0, name.size() - 1);
    if (name.front() == 'e') return part_of(name.substr(1), 4);
    if (name.size() == 2 && (name.back() == 'l' || name.back() == 'h')) {
        return part_of(std::string(stem) + "x", 1, name.back() == 'h' ? 8 : 0);
    }
    switch (name.back()) {
    case 'd': return part_of(stem, 4);
    case 'w': return part_of(stem, 2);
    case 'b':
    case 'l': return part_of(stem, 1);
    default: return std::nullopt;
    }
}

model::Location Backend::unfetchable_register(std::uint64_t number) const {
    using model::Gap;
    constexpr std::uint64_t xmm0 = 17;
    constexpr std::uint64_t st0 = 33;
    constexpr std::uint64_t xmm16 = 67;
    if (number - xmm0 < 16)
        return model::missing(Gap::vector_register, fmt::format("xmm{}", number - xmm0));
    if (number - st0 < 8)
        return model::missing(Gap::float_register, fmt::format("st{}", number - st0));
    if (number - xmm16 < 16) {
        return model::missing(Gap::vector_register, fmt::format("xmm{}", number - xmm16 + 16));
    }
    return model::missing(Gap::other,
                          fmt::format("in register {}, which the kernel cannot fetch", number));
}

FrameRule Backend::entry_frame() const {
    return {sp, return_address_bytes};
}

// After `push %rbp; mov %rsp,%rbp`.
model::UnwindRule Backend::frame_pointer_rule() const {
    using Base = model::UnwindValue::Base;
    return {.frame_address = {Base::frame_pointer, 16},
            .return_address = {Base::frame_address, -8, true},
            .frame_pointer = {Base::frame_address, -16, true},
            .base_pointer = {}};
}

std::optional<model::Fetch> Backend::return_address(FrameRule rule) const {
    return model::Fetch::of(rule.reg,
                            {static_cast<std::int32_t>(rule.offset - return_address_bytes)});
}

std::uint32_t Backend::red_zone_bytes() const {
    return 128;
}

// The code is the low four bits of the jump's opcode, and the value that of %flags.
bool Backend::condition_holds(std::uint8_t code, std::uint64_t value) const {
    const auto bit = [value](unsigned number) { return (value >> number & 1U) != 0; };
    const bool carry = bit(0);
    const bool parity = bit(2);
    const bool zero = bit(6);
    const bool sign = bit(7);
    const bool overflow = bit(11);
    const bool less = sign != overflow;
    // Each odd code is the opposite of the even one before it.
    const std::array even = {overflow, carry,  zero, carry || zero,
                             sign,     parity, less, less || zero};
    return even.at(code >> 1U & 7U) != ((code & 1U) != 0);
}

// A long double has the 80 bits of the x87 unit, and only _Float128 fills its 16 bytes.
std::uint32_t Backend::padding_bits_of(const model::Type& number) const {
    const bool is_x87 = number.kind == model::Type::Kind::floating && number.size_bytes == 16 &&
                        number.name.find("128") == std::string::npos;
    return is_x87 ? 128 - 80 : 0;
}

}  // namespace upc::x86_64
