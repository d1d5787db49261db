#include "uprobe-count/machine/result_use.hpp"

#include <algorithm>
#include <set>

#include "zydis.hpp"

namespace upc::machine {
namespace {

constexpr std::uint8_t call_opcode = 0xe8;
constexpr std::uint8_t jump_opcode = 0xe9;
constexpr std::uint8_t short_jump_opcode = 0xeb;
// A value that is used is moved or tested at once, since the next call would overwrite it.
constexpr std::size_t max_followed_instructions = 128;

bool is_part_of(ZydisRegister part, Register reg) {
    const char* whole =
        ZydisRegisterGetString(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part));
    return whole != nullptr && model::register_named(whole) == reg;
}

bool touches(const Decoded& decoded, Register reg, ZydisOperandActions actions) {
    return std::ranges::any_of(decoded.operands(), [&](const ZydisDecodedOperand& operand) {
        if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY) {
            return actions == ZYDIS_OPERAND_ACTION_MASK_READ &&
                   (is_part_of(operand.mem.base, reg) || is_part_of(operand.mem.index, reg));
        }
        return operand.type == ZYDIS_OPERAND_TYPE_REGISTER && (operand.actions & actions) != 0 &&
               is_part_of(operand.reg.value, reg);
    });
}

// These name a register without caring what it holds.
bool only_seems_to_read(const Decoded& decoded) {
    const ZydisMnemonic mnemonic = decoded.info.mnemonic;
    const ZydisDecodedOperand& second = decoded.storage[1];
    if (mnemonic == ZYDIS_MNEMONIC_NOP || mnemonic == ZYDIS_MNEMONIC_PUSH) return true;
    if (mnemonic == ZYDIS_MNEMONIC_OR) {
        return second.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && second.imm.value.s == -1;
    }
    return (mnemonic == ZYDIS_MNEMONIC_XOR || mnemonic == ZYDIS_MNEMONIC_SBB) &&
           decoded.storage[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           second.type == ZYDIS_OPERAND_TYPE_REGISTER &&
           decoded.storage[0].reg.value == second.reg.value;
}

ResultUse use_of(Register reg, Bytes code, std::size_t offset) {
    ResultUse use = ResultUse::ignored;
    std::set<std::size_t> seen;
    std::vector<std::size_t> pending = {offset};
    while (!pending.empty() && seen.size() < max_followed_instructions) {
        const std::size_t at = pending.back();
        pending.pop_back();
        Decoded decoded{};
        if (at >= code.size() || !seen.insert(at).second || !decoded.read(code.subspan(at)))
            continue;
        if (touches(decoded, reg, ZYDIS_OPERAND_ACTION_MASK_READ) && !only_seems_to_read(decoded)) {
            return ResultUse::read;
        }
        const ZydisInstructionCategory category = decoded.info.meta.category;
        if (category == ZYDIS_CATEGORY_RET) use = ResultUse::passed_on;
        if (category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_CALL ||
            touches(decoded, reg, ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
            continue;
        }
        const std::size_t next = at + decoded.info.length;
        if (decoded.info.raw.imm[0].is_relative != 0)
            pending.push_back(next + decoded.info.raw.imm[0].value.s);
        if (category != ZYDIS_CATEGORY_UNCOND_BR) pending.push_back(next);
    }
    return use;
}

}  // namespace

ResultUse result_use(Bytes code, std::size_t offset, Register reg) {
    return code[offset] == call_opcode ? use_of(reg, code, offset + 5) : ResultUse::passed_on;
}

bool reads_incoming(Bytes code, Register reg) {
    return use_of(reg, code, 0) == ResultUse::read;
}

std::vector<DirectBranch> branches_to(Bytes code, const std::vector<std::uint32_t>& targets) {
    std::vector<DirectBranch> branches;
    for (std::uint32_t at = 0; at + 5 <= code.size(); ++at) {
        const bool is_short = code[at] == short_jump_opcode;
        if (!is_short && code[at] != call_opcode && code[at] != jump_opcode) continue;
        const std::uint32_t target = is_short ? at + 2 + load<std::int8_t>(&code[at + 1])
                                              : at + 5 + load<std::int32_t>(&code[at + 1]);
        if (std::ranges::binary_search(targets, target)) branches.push_back({target, at});
    }
    return branches;
}

}  // namespace upc::machine
