// Control flow, and what the kernel does with it (arch/arm64/kernel/probes/decode-insn.c). The
// kernel steps a branch that it does not know, and then forces the program on to the next
// instruction. So in this group only what every kernel from 5.4 on is known to get right is probed.
#include "branches.hpp"

#include <algorithm>
#include <array>

namespace upc::arm64 {
namespace {

// The codes of a BranchCondition. Those below 14 are the architecture's, and test %pstate.
constexpr std::uint8_t always = 14;
constexpr std::uint8_t if_low_half_is_zero = 16;
constexpr std::uint8_t if_zero = 18;
constexpr std::uint8_t if_bit_is_clear = 128;  // plus twice the bit's number

// The registers that an instruction's effect depends on or changes.
enum class Operands : std::uint8_t { none, rt_in, rt_out, rn_in, link_in, link_in_out, unknown };

struct BranchForm {
    WordForm form;
    Flow flow = Flow::next;
    Probing probing = Probing::refused;
    Operands operands = Operands::none;
    Role role = Role::ordinary;
};

// The first that fits.
constexpr auto branch_forms = std::to_array<BranchForm>({
    {form::bl, Flow::call, Probing::emulated},
    {form::b, Flow::jump, Probing::emulated},
    {form::b_cond, Flow::conditional_jump, Probing::emulated},
    {form::cbz, Flow::conditional_jump, Probing::emulated, Operands::rt_in},
    {form::tbz, Flow::conditional_jump, Probing::emulated, Operands::rt_in},
    {{0xfffffc1f, 0xd65f0000}, Flow::ret, Probing::emulated, Operands::rn_in},
    {form::blr, Flow::call, Probing::emulated, Operands::rn_in},
    {form::br, Flow::jump, Probing::emulated, Operands::rn_in},
    {form::bc_cond, Flow::conditional_jump, Probing::misread},
    {form::cb_cond, Flow::conditional_jump, Probing::misread, Operands::rt_in},
    {form::blra, Flow::call, Probing::refused, Operands::rn_in},
    {{0xfefff800, 0xd61f0800}, Flow::jump, Probing::refused, Operands::rn_in},   // braa
    {{0xfffffbe0, 0xd65f0be0}, Flow::ret, Probing::refused, Operands::link_in},  // retaa
    {{0xffc0001f, 0x5500001f}, Flow::ret, Probing::misread, Operands::link_in},  // retaasppc
    {{0xffe0001f, 0xd4000001}, Flow::next, Probing::refused, Operands::unknown, Role::system_call},
    {{0xff000000, 0xd4000000}, Flow::stop},  // brk and the other exceptions

    {form::nop, Flow::next, Probing::stepped, Operands::none, Role::filler},
    {form::bti, Flow::next, Probing::stepped, Operands::none, Role::filler},
    // paciasp and pacibsp, xpaclri, and then autiasp with the other forms.
    {{0xffffffbf, 0xd503233f}, Flow::next, Probing::stepped, Operands::link_in_out, Role::signing},
    {{0xffffffff, 0xd50320ff}, Flow::next, Probing::stepped, Operands::link_in_out},
    {{0xffffff1f, 0xd503231f}, Flow::next, Probing::refused, Operands::link_in_out, Role::signing},
    {{0xffffff1f, 0xd503201f}, Flow::next, Probing::refused, Operands::none, Role::slow},  // yield
    {{0xffffffff, 0xd503229f}},                                                            // csdb
    {{0xfffff0ff, 0xd503305f}, Flow::next, Probing::refused, Operands::none, Role::store_exclusive},
    {{0xfffff0df, 0xd503309f}, Flow::next, Probing::stepped, Operands::none, Role::slow},  // dsb,
                                                                                           // dmb
    {{0xfffff0ff, 0xd50330df}, Flow::next, Probing::stepped, Operands::none, Role::slow},  // isb
    // The kernel emulates the reading of some other system registers, which a step may upset.
    {{0xffffffe0, 0xd53bd040}, Flow::next, Probing::stepped, Operands::rt_out},  // mrs tpidr_el0
    {{0xfff00000, 0xd5300000}, Flow::next, Probing::refused, Operands::rt_out},
    {{0xfff00000, 0xd5100000}, Flow::next, Probing::refused, Operands::rt_in},  // msr
    {{0xff800000, 0xd5000000}, Flow::next, Probing::refused, Operands::unknown, Role::slow},
});

void add_branch_operands(Operands operands, InstructionWord word, Instruction& instruction) {
    const auto add = [](RegisterSet& set, unsigned number) {
        if (number != zero_register) set.add(x(number));
    };
    switch (operands) {
    case Operands::none: break;
    case Operands::rt_in: return add(instruction.used, word.rd());
    case Operands::rt_out: return add(instruction.written, word.rd());
    case Operands::rn_in: return add(instruction.used, word.rn());
    case Operands::link_in_out: instruction.written.add(lr); [[fallthrough]];
    case Operands::link_in: return instruction.used.add(lr);
    case Operands::unknown:
        // No such instruction changes the frame, and a system call changes only its result.
        for (unsigned number = 0; number < (instruction.role == Role::system_call ? 2 : 29);
             ++number)
            instruction.written.add(x(number));
        if (instruction.role != Role::system_call) add(instruction.written, word.rd());
        instruction.writes_unnamed_memory = true;
    }
}

void add_condition(InstructionWord word, Instruction& jump) {
    std::uint32_t code = word.field(0, 4);
    Register tested = pstate;
    if (word.is(form::cbz) || word.is(form::tbz)) {
        const std::uint32_t tested_bit = word.field(31, 1) << 5U | word.field(19, 5);
        code = word.is(form::tbz) ? if_bit_is_clear + 2 * tested_bit
               : word.is_wide()   ? if_zero
                                  : if_low_half_is_zero;
        code += word.field(24, 1);
        tested = x(word.rd());
        if (word.rd() == zero_register) jump.probing = Probing::refused;
    } else if (code >= always && !word.is(form::cb_cond)) {
        jump.flow = Flow::jump;
    }
    jump.condition = {tested, static_cast<std::uint8_t>(code)};
}

}  // namespace

bool read_branch_or_system(InstructionWord word, Instruction& instruction) {
    const auto known = std::ranges::find_if(
        branch_forms, [word](const BranchForm& one) { return word.is(one.form); });
    if (known == branch_forms.end()) return false;
    instruction.flow = known->flow;
    instruction.probing = known->probing;
    instruction.role = known->role;
    instruction.marks_landing = word.is(form::bti);
    instruction.mnemonic = UINT16_MAX - (known - branch_forms.begin());  // past Capstone's
    instruction.target = branch_target(word, instruction.address);
    add_branch_operands(known->operands, word, instruction);
    if (instruction.flow == Flow::call) instruction.written.add(lr);
    if (instruction.flow == Flow::conditional_jump) add_condition(word, instruction);
    // The pointer that blraa takes is signed, and so names nothing.
    if ((word.is(form::br) || word.is(form::blr)) && word.rn() != zero_register)
        instruction.target_register = x(word.rn());
    return true;
}

bool Arm64Backend::condition_holds(std::uint8_t code, std::uint64_t value) const {
    const auto bit = [value](unsigned number) { return (value >> number & 1U) != 0; };
    // Each odd code is the opposite of the even one before it.
    const bool is_negated = (code & 1U) != 0;
    if (code >= if_bit_is_clear) return bit((code - if_bit_is_clear) / 2) == is_negated;
    if (code >= if_zero) return (value == 0) != is_negated;
    if (code >= if_low_half_is_zero) return (static_cast<std::uint32_t>(value) == 0) != is_negated;
    const bool negative = bit(31);
    const bool zero = bit(30);
    const bool carry = bit(29);
    const bool overflow = bit(28);
    const bool at_least = negative == overflow;
    const std::array even = {zero,           carry,    negative,          overflow,
                             carry && !zero, at_least, at_least && !zero, true};
    return even.at(code / 2) != is_negated;
}

}  // namespace upc::arm64
