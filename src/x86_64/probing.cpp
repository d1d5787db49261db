// Which instructions the kernel emulates, steps, refuses or gets wrong. The source is
// arch/x86/kernel/uprobes.c; the answers hold for every kernel from 5.4 on, so that a plan does not
// depend on the machine that made it.
#include <algorithm>
#include <array>

#include "zydis.hpp"

namespace upc::x86_64 {
namespace {

// is_prefix_bad(): lock and the four old segment overrides, which notrack and branch hints reuse.
bool has_bad_prefix(const ZydisDecodedInstruction& info) {
    return std::any_of(
        info.raw.prefixes, info.raw.prefixes + info.raw.prefix_count,
        [](const auto& prefix) { return prefix.value == 0xf0 || (prefix.value & 0xe7U) == 0x26; });
}

bool is_upset_by_stepping(const Decoded& decoded) {
    switch (decoded.info.meta.category) {
    case ZYDIS_CATEGORY_INTERRUPT:
    case ZYDIS_CATEGORY_IO:
    case ZYDIS_CATEGORY_IOSTRINGOP:
    case ZYDIS_CATEGORY_SYSCALL:  // a new thread would start in the out-of-line copy
    case ZYDIS_CATEGORY_SYSRET: return true;
    case ZYDIS_CATEGORY_STRINGOP:  // a step ends after one round, so each round would be a hit
        return decoded.has(ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    default: break;
    }
    switch (decoded.info.mnemonic) {
    case ZYDIS_MNEMONIC_PUSHF:  // would save the trap flag
    case ZYDIS_MNEMONIC_PUSHFQ:
    case ZYDIS_MNEMONIC_POPF:
    case ZYDIS_MNEMONIC_POPFQ:
    case ZYDIS_MNEMONIC_CPUID:  // a hypervisor may lose the step
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_CLI:
    case ZYDIS_MNEMONIC_STI:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_XBEGIN:
    case ZYDIS_MNEMONIC_XEND:
    case ZYDIS_MNEMONIC_XABORT:
    case ZYDIS_MNEMONIC_JRCXZ:  // %flags does not tell where these go
    case ZYDIS_MNEMONIC_JECXZ:
    case ZYDIS_MNEMONIC_LOOP:
    case ZYDIS_MNEMONIC_LOOPE:
    case ZYDIS_MNEMONIC_LOOPNE: return true;
    default: break;
    }
    const bool loads_segment =
        decoded.info.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && decoded.info.opcode == 0x8e;
    return loads_segment || decoded.has(ZYDIS_ATTRIB_IS_PRIVILEGED) ||
           decoded.info.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
}

// push_setup_xol_ops(): one byte, or two where the first is exactly 0x41.
bool is_emulated_push(const ZydisDecodedInstruction& info) {
    if (info.opcode_map != ZYDIS_OPCODE_MAP_DEFAULT || (info.opcode & 0xf8U) != 0x50) return false;
    return info.length == 1 || (info.length == 2 && info.raw.prefixes[0].value == 0x41);
}

// insn_is_nop() of Linux 6.19 to 7.1 takes all these for nops. It emulates them, and turns one of
// five bytes into a call, which writes below the stack pointer.
bool may_be_taken_for_nop(const Decoded& decoded) {
    const ZydisDecodedOperand& to = decoded.storage[0];
    const ZydisDecodedOperand& from = decoded.storage[1];
    const bool sets_whole_register = to.type == ZYDIS_OPERAND_TYPE_REGISTER && to.size == 64;
    switch (decoded.info.mnemonic) {
    case ZYDIS_MNEMONIC_NOP: return true;
    case ZYDIS_MNEMONIC_JMP: return to.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && to.imm.value.u == 0;
    case ZYDIS_MNEMONIC_MOV:
        return sets_whole_register && from.type == ZYDIS_OPERAND_TYPE_REGISTER &&
               from.reg.value == to.reg.value;
    case ZYDIS_MNEMONIC_LEA:
        return sets_whole_register && from.mem.disp.value == 0 &&
               ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, from.mem.base) ==
                   to.reg.value &&
               from.mem.index == ZYDIS_REGISTER_NONE;
    default: return false;
    }
}

}  // namespace

Probing probing_of(const Decoded& decoded) {
    const ZydisDecodedInstruction& info = decoded.info;
    // 6.1 and 6.12 take the opcode byte of these for a legacy one, and so skip some or crash.
    if (info.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY) return Probing::misread;
    if (has_bad_prefix(info)) return Probing::refused;
    if (is_upset_by_stepping(decoded)) return Probing::upset_by_stepping;

    if (info.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && info.opcode == 0x90) {
        // The kernel looks at the opcode alone, so it would skip `xchg %rax,%r8` and `pause`.
        return info.length == 1 ? Probing::emulated : Probing::refused;
    }
    if (may_be_taken_for_nop(decoded)) return Probing::patchable_nop;
    if (info.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE && info.raw.imm[0].is_relative != 0) {
        return decoded.has(ZYDIS_ATTRIB_HAS_OPERANDSIZE) ? Probing::refused : Probing::emulated;
    }
    return is_emulated_push(info) ? Probing::emulated : Probing::stepped;
}

Bytes Backend::breakpoint() const {
    static constexpr std::array<std::uint8_t, 1> int3 = {0xcc};
    return int3;
}

std::string_view Backend::obstacle(Probing probing) const {
    switch (probing) {
    case Probing::refused: return "has a prefix that the kernel cannot probe";
    case Probing::misread:
        return "is VEX- or EVEX-encoded, which some kernels run wrongly under a probe";
    case Probing::upset_by_stepping: return "cannot be single-stepped safely";
    case Probing::patchable_nop:
        return "does nothing, and some kernels replace it with a call when it is probed";
    case Probing::rewritten: return "may be rewritten while the program runs";
    case Probing::breaks_shadow_stack:
        return "is a call, where a probe would break the shadow stacks that are in use here";
    default: return "";
    }
}

}  // namespace upc::x86_64
