// What a stack looks like, beyond what call frame information says of it.
#include <algorithm>

#include "encoding.hpp"

namespace upc::arm64 {

// The frame pointer points at a frame record: the caller's frame pointer and the return address.
// gcc and Go put that at the bottom of the frame, and clang at the top.
model::UnwindRule Arm64Backend::frame_pointer_rule() const {
    using Base = model::UnwindValue::Base;
    return {.frame_address = {Base::frame_pointer, 16},
            .return_address = {Base::frame_pointer, 8, true},
            .frame_pointer = {Base::frame_pointer, 0, true},
            .base_pointer = {},
            .is_lower_bound = true};
}

// A prologue may be put off until after an early return, but it comes before any call.
bool Arm64Backend::has_set_frame_pointer(Bytes function, std::size_t offset) const {
    constexpr WordForm set_frame_pointer{0xff8003ff, 0x910003fd};  // mov or add, from sp
    constexpr WordForm set_go_frame_pointer{0xffffffff, 0xd10023fd};
    constexpr std::size_t max_prologue_words = 256;
    const Bytes before = function.first(std::min(offset, function.size()));
    std::optional<std::size_t> set_at;
    bool has_branched = false;
    for (std::size_t index = 0; index < max_prologue_words && !set_at; ++index) {
        const std::optional<InstructionWord> word = InstructionWord::at(before, index);
        if (!word) break;
        if (word->is(set_frame_pointer) || word->is(set_go_frame_pointer)) set_at = index;
        has_branched |= branch_target(*word, {}).has_value();
    }
    if (!set_at) return false;
    const std::size_t here = before.size() / word_bytes;
    const auto instruction_at = [&](std::size_t index) {
        return decode(function.subspan(index * word_bytes), {}).value_or(Instruction());
    };
    if (instruction_at(here).flow == Flow::call) return true;
    // An epilogue has no branches.
    for (std::size_t index = here - 1; index > *set_at && !has_branched; --index) {
        const Instruction passed = instruction_at(index);
        if (passed.flow != Flow::next) break;
        if (std::ranges::count(passed.loaded, fp) != 0) return false;
    }
    return !has_branched;
}

// A handler returns into the vDSO, which describes no frame there. The stack pointer then points at
// the kernel's struct rt_sigframe. The frame pointer points at a frame record which the kernel made
// at the top of the stack that it chose, and that is what tells a signal's frame from any other.
std::optional<Interruption> Arm64Backend::interruption_at(std::uint64_t stack_pointer,
                                                          std::uint64_t frame_pointer,
                                                          const WordLookup& word_at) const {
    constexpr std::uint64_t signal_stack_offset = 144;  // uc.uc_stack
    constexpr std::uint64_t registers_offset = 312;     // uc.uc_mcontext.regs, with sp and pc
    constexpr std::uint64_t least_frame_bytes = 4688;
    const auto saved = [&](Register reg) {
        return word_at(stack_pointer + registers_offset + 8 * static_cast<std::uint64_t>(reg));
    };
    if (frame_pointer < stack_pointer + least_frame_bytes || !saved(pc)) return std::nullopt;
    const std::uint64_t signal_stack_top =
        word_at(stack_pointer + signal_stack_offset).value_or(0) +
        word_at(stack_pointer + signal_stack_offset + 16).value_or(0);
    const auto has_record_below = [&](std::uint64_t top) {
        return frame_pointer == (top - 16) / 16 * 16;
    };
    if (!has_record_below(saved(sp).value_or(0)) && !has_record_below(signal_stack_top))
        return std::nullopt;
    return {{*saved(pc), {saved(sp), saved(fp), saved(x(19)), saved(lr)}}};
}

// The processor itself tells, by taking the signature off a pointer that has every bit set. One
// without pointer authentication leaves it alone.
std::uint64_t Arm64Backend::signature_mask_on_this_system() const {
    constexpr std::uint64_t user_bits = (std::uint64_t{1} << 55U) - 1;
    std::uint64_t kept = user_bits;
#ifdef __aarch64__
    asm("mov x30, %0; hint #7; mov %0, x30" : "+r"(kept) : : "x30");  // xpaclri
#endif
    return user_bits & ~kept;
}

}  // namespace upc::arm64
