#include <algorithm>

#include "backend.hpp"
#include "zydis.hpp"

namespace upc::x86_64 {
namespace {

// The 64-bit register that holds this one, if it is a general one.
std::optional<Register> enclosing(ZydisRegister reg) {
    static constexpr std::array in_encoding_order = {ax, cx, dx,  bx,  sp,  bp,  si,  di,
                                                     r8, r9, r10, r11, r12, r13, r14, r15};
    const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return std::nullopt;
    return in_encoding_order.at(whole - ZYDIS_REGISTER_RAX);
}

std::optional<Register> register_of(const ZydisDecodedOperand& operand, unsigned min_bits) {
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER || operand.size < min_bits) return std::nullopt;
    return enclosing(operand.reg.value);
}

Flow flow_of(const ZydisDecodedInstruction& info) {
    switch (info.mnemonic) {
    case ZYDIS_MNEMONIC_CALL: return Flow::call;
    case ZYDIS_MNEMONIC_JMP: return Flow::jump;
    case ZYDIS_MNEMONIC_RET: return Flow::ret;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_IRETQ:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2: return Flow::stop;
    default: return info.raw.imm[0].is_relative != 0 ? Flow::conditional_jump : Flow::next;
    }
}

bool is_packed_arithmetic(const Decoded& decoded) {
    const ZydisInstructionCategory category = decoded.info.meta.category;
    const ZydisDecodedOperand& result = decoded.storage[0];
    return decoded.info.operand_count > 1 && result.type == ZYDIS_OPERAND_TYPE_REGISTER &&
           result.size >= 128 && result.element_count > 1 && category != ZYDIS_CATEGORY_DATAXFER &&
           category != ZYDIS_CATEGORY_LOGICAL && category != ZYDIS_CATEGORY_LOGICAL_FP &&
           (decoded.info.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY || result.size > 128);
}

Role role_of(const Decoded& decoded) {
    switch (decoded.info.mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
    case ZYDIS_MNEMONIC_ENDBR64: return Role::filler;
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ: return Role::push;
    case ZYDIS_MNEMONIC_POP:
    case ZYDIS_MNEMONIC_POPFQ:
    case ZYDIS_MNEMONIC_LEAVE: return Role::pop;
    case ZYDIS_MNEMONIC_SYSCALL:
    case ZYDIS_MNEMONIC_SYSENTER:
    case ZYDIS_MNEMONIC_INT: return Role::system_call;
    case ZYDIS_MNEMONIC_CPUID:
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
    case ZYDIS_MNEMONIC_MFENCE:
    case ZYDIS_MNEMONIC_PAUSE:
    case ZYDIS_MNEMONIC_RDRAND:
    case ZYDIS_MNEMONIC_RDSEED:
    case ZYDIS_MNEMONIC_XCHG: return Role::slow;
    case ZYDIS_MNEMONIC_MOVSXD: {
        const ZydisDecodedOperand& source = decoded.storage[1];
        const bool from_table = source.type == ZYDIS_OPERAND_TYPE_MEMORY && source.mem.scale == 4;
        return from_table ? Role::table_load : Role::ordinary;
    }
    default: break;
    }
    const ZydisInstructionCategory category = decoded.info.meta.category;
    if (decoded.has(ZYDIS_ATTRIB_HAS_LOCK) || category == ZYDIS_CATEGORY_STRINGOP ||
        category == ZYDIS_CATEGORY_X87_ALU || category == ZYDIS_CATEGORY_XSAVE) {
        return Role::slow;
    }
    return is_packed_arithmetic(decoded) ? Role::packed : Role::ordinary;
}

MemoryOperand memory_of(const ZydisDecodedOperand& operand, LinkAddress next) {
    const bool per_thread =
        operand.mem.segment == ZYDIS_REGISTER_FS || operand.mem.segment == ZYDIS_REGISTER_GS;
    MemoryOperand memory{.displacement = operand.mem.disp.value,
                         .base = per_thread ? std::nullopt : enclosing(operand.mem.base),
                         .size_bytes = static_cast<std::uint16_t>(operand.size / 8),
                         .indexed = per_thread || operand.mem.index != ZYDIS_REGISTER_NONE,
                         .index = per_thread ? std::nullopt : enclosing(operand.mem.index),
                         .scale = operand.mem.scale,
                         .read = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0,
                         .written = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0};
    if (operand.mem.base == ZYDIS_REGISTER_RIP) {
        memory.displacement = static_cast<std::int64_t>((next + memory.displacement).value);
    }
    return memory;
}

std::optional<Assignment> stack_assignment(const Decoded& decoded, Role role) {
    if (decoded.info.operand_width != 64) return std::nullopt;
    if (decoded.info.mnemonic == ZYDIS_MNEMONIC_LEAVE) return {{sp, bp, 8}};
    const bool pops_sp = role == Role::pop && decoded.info.operand_count_visible > 0 &&
                         register_of(decoded.storage[0], 64) == sp;
    if (pops_sp) return std::nullopt;
    return {{sp, sp, role == Role::push ? -8 : 8}};
}

std::optional<Assignment> assignment_of(const Decoded& decoded, const Instruction& instruction) {
    if (instruction.role == Role::push || instruction.role == Role::pop) {
        return stack_assignment(decoded, instruction.role);
    }
    if (decoded.info.operand_count_visible != 2) return std::nullopt;
    const ZydisDecodedOperand& source = decoded.storage[1];
    const std::optional<Register> destination = register_of(decoded.storage[0], 32);
    if (!destination) return std::nullopt;
    const bool wide = decoded.storage[0].size == 64;
    const bool immediate = source.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    const std::int64_t number = immediate ? source.imm.value.s : 0;
    const ZydisMnemonic mnemonic = decoded.info.mnemonic;

    if (mnemonic == ZYDIS_MNEMONIC_MOV && immediate) {
        return {{*destination, std::nullopt, wide ? number : static_cast<std::uint32_t>(number)}};
    }
    if (mnemonic == ZYDIS_MNEMONIC_XOR && register_of(source, 32) == destination) {
        return {{*destination, std::nullopt, 0}};
    }
    if (!wide) return std::nullopt;
    if (mnemonic == ZYDIS_MNEMONIC_MOV && register_of(source, 64)) {
        return {{*destination, register_of(source, 64), 0}};
    }
    if (mnemonic == ZYDIS_MNEMONIC_ADD && immediate) return {{*destination, destination, number}};
    if (mnemonic == ZYDIS_MNEMONIC_SUB && immediate) return {{*destination, destination, -number}};
    const std::optional<MemoryOperand>& memory = instruction.memory;
    if (mnemonic == ZYDIS_MNEMONIC_LEA && decoded.info.address_width == 64 && memory &&
        memory->base && !memory->indexed) {
        return {{*destination, memory->base, memory->displacement}};
    }
    return std::nullopt;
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

void add_operand(Instruction& instruction, const ZydisDecodedOperand& operand) {
    const bool written = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
    if (const std::optional<Register> reg = register_of(operand, 0)) {
        if (written) instruction.written.add(*reg);
        if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0) instruction.used.add(*reg);
    } else if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand.imm.is_relative != 0) {
        instruction.target = instruction.end() + operand.imm.value.u;
    } else if (operand.type == ZYDIS_OPERAND_TYPE_MEMORY && instruction.role != Role::filler) {
        for (const ZydisRegister part : {operand.mem.base, operand.mem.index}) {
            if (const std::optional<Register> whole = enclosing(part)) instruction.used.add(*whole);
        }
        if (operand.visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN) {
            instruction.memory = memory_of(operand, instruction.end());
        } else if (written && operand.mem.base != ZYDIS_REGISTER_RSP) {
            instruction.writes_unnamed_memory = true;
        }
    }
}

}  // namespace

std::optional<Instruction> Backend::decode(Bytes code, LinkAddress address) const {
    Decoded decoded;
    if (!decoded.read(code)) return std::nullopt;
    Instruction instruction{
        .address = address,
        .written = {ip, flags},
        .mnemonic = static_cast<std::uint16_t>(decoded.info.mnemonic),
        .condition = {flags, static_cast<std::uint8_t>(decoded.info.opcode & 0x0fU)},
        .length = decoded.info.length,
        .flow = flow_of(decoded.info),
        .role = role_of(decoded),
        .probing = probing_of(decoded),
    };
    instruction.writes_unnamed_memory = instruction.role == Role::system_call;
    instruction.marks_landing = decoded.info.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
    for (const ZydisDecodedOperand& operand : decoded.operands()) add_operand(instruction, operand);
    if (only_seems_to_read(decoded)) instruction.used = {};
    if (instruction.flow == Flow::call || instruction.flow == Flow::jump) {
        if (!instruction.target) instruction.target_register = register_of(decoded.storage[0], 64);
    } else if (decoded.info.mnemonic == ZYDIS_MNEMONIC_MOV && instruction.memory) {
        instruction.loaded = {register_of(decoded.storage[0], 64)};
    }
    if (const std::optional<Assignment> assignment = assignment_of(decoded, instruction)) {
        instruction.assignment_storage = {*assignment};
        instruction.assignment_count = 1;
    }
    return instruction;
}

std::optional<std::uint8_t> Backend::length_of(Bytes code) const {
    ZydisDecoder decoder = long_mode_decoder();
    ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    ZydisDecodedInstruction info;
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &info))) {
        return std::nullopt;
    }
    return info.length;
}

std::string Backend::disassemble(Bytes code, LinkAddress address) const {
    Decoded decoded;
    if (!decoded.read(code)) return "(bad)";
    ZydisFormatter formatter;
    ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
    for (const ZydisFormatterProperty property :
         {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
          ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_FORMATTER_PROP_IMM_PADDING}) {
        ZydisFormatterSetProperty(&formatter, property, 0);
    }
    std::array<char, 256> text{};
    ZydisFormatterFormatInstruction(&formatter, &decoded.info, decoded.storage.data(),
                                    decoded.info.operand_count_visible, text.data(), text.size(),
                                    address.value, nullptr);
    return text.data();
}

}  // namespace upc::x86_64
