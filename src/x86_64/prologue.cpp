#include <algorithm>
#include <map>

#include "backend.hpp"
#include "uprobe-count/machine/prologue_stack.hpp"
#include "zydis.hpp"

namespace upc::x86_64 {
namespace {

using model::Gap;
using model::Location;
using model::Term;

constexpr auto unknown = PrologueStack::unknown;

bool is_copy(ZydisMnemonic mnemonic) {
    constexpr std::array copies = {
        ZYDIS_MNEMONIC_MOV,    ZYDIS_MNEMONIC_MOVZX,  ZYDIS_MNEMONIC_MOVSX,
        ZYDIS_MNEMONIC_MOVSXD, ZYDIS_MNEMONIC_MOVD,   ZYDIS_MNEMONIC_MOVQ,
        ZYDIS_MNEMONIC_MOVSS,  ZYDIS_MNEMONIC_MOVSD,  ZYDIS_MNEMONIC_MOVAPS,
        ZYDIS_MNEMONIC_MOVUPS, ZYDIS_MNEMONIC_MOVLPD, ZYDIS_MNEMONIC_MOVLPS,
        ZYDIS_MNEMONIC_VMOVSS, ZYDIS_MNEMONIC_VMOVSD, ZYDIS_MNEMONIC_VMOVAPS,
        ZYDIS_MNEMONIC_VMOVUPS};
    return std::ranges::find(copies, mnemonic) != copies.end();
}

// Runs copies and sums on locations. Any other instruction makes what it writes unknown.
class Simulation {
public:
    PrologueStack stack{backend()};

    void run(const Decoded& decoded) {
        const ZydisMnemonic mnemonic = decoded.info.mnemonic;
        const ZydisDecodedOperand& first = decoded.storage[0];
        if (mnemonic == ZYDIS_MNEMONIC_PUSH) return push(value_of(first));
        const std::optional<Location> result = decoded.info.operand_count_visible == 2
                                                   ? result_of(mnemonic, first, decoded.storage[1])
                                                   : std::nullopt;
        for (const ZydisDecodedOperand& operand : decoded.operands()) {
            if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
            assign(operand, &operand == &first ? result.value_or(unknown()) : unknown());
        }
    }

private:
    static ZydisRegister whole(ZydisRegister reg) {
        return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg);
    }

    static bool is_high_byte(ZydisRegister reg) {
        return reg >= ZYDIS_REGISTER_AH && reg <= ZYDIS_REGISTER_BH;
    }

    [[nodiscard]] Location in_register(ZydisRegister reg) const {
        if (reg == ZYDIS_REGISTER_NONE || is_high_byte(reg)) return unknown();
        if (const auto written = registers_.find(whole(reg)); written != registers_.end())
            return written->second;
        if (ZydisRegisterGetClass(reg) == ZYDIS_REGCLASS_XMM) {
            return model::missing(Gap::vector_register, ZydisRegisterGetString(reg));
        }
        const auto part = backend().register_named(ZydisRegisterGetString(reg));
        return part && part->reg != ip ? model::as_value(Term::of(part->reg)) : unknown();
    }

    // From the %sp of the entry.
    [[nodiscard]] std::optional<std::int64_t> stack_offset(ZydisRegister base,
                                                           std::int64_t displacement) const {
        return stack.offset_of(in_register(base), displacement);
    }

    [[nodiscard]] std::optional<std::int64_t> stack_offset(
        const ZydisDecodedOperand& operand) const {
        if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.index != ZYDIS_REGISTER_NONE) {
            return std::nullopt;
        }
        return stack_offset(operand.mem.base, operand.mem.disp.value);
    }

    [[nodiscard]] Location value_of(const ZydisDecodedOperand& operand) const {
        Location value = unknown();
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
            model::append(value = {}, in_register(operand.reg.value), 0, operand.size);
        } else if (const auto offset = stack_offset(operand)) {
            value = stack.load(*offset, operand.size / 8);
        }
        return value;
    }

    [[nodiscard]] std::optional<Location> result_of(ZydisMnemonic mnemonic,
                                                    const ZydisDecodedOperand& to,
                                                    const ZydisDecodedOperand& from) const {
        if (is_copy(mnemonic)) return value_of(from);
        std::optional<std::int64_t> offset;
        if (mnemonic == ZYDIS_MNEMONIC_LEA) offset = stack_offset(from);
        if (to.type == ZYDIS_OPERAND_TYPE_REGISTER && from.type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            const std::int64_t number = from.imm.value.s;
            // LLVM does this to a bool, which is 0 or 1 already.
            if (mnemonic == ZYDIS_MNEMONIC_AND && number == 1 && to.size == 8) return value_of(to);
            if (mnemonic == ZYDIS_MNEMONIC_ADD) offset = stack_offset(to.reg.value, number);
            if (mnemonic == ZYDIS_MNEMONIC_SUB) offset = stack_offset(to.reg.value, -number);
        }
        if (!offset) return std::nullopt;
        return stack.pointer_to(*offset);
    }

    void assign(const ZydisDecodedOperand& operand, const Location& value) {
        if (operand.type == ZYDIS_OPERAND_TYPE_REGISTER) {
            registers_[whole(operand.reg.value)] =
                is_high_byte(operand.reg.value) ? unknown() : model::slice(value, 0, operand.size);
        } else if (const auto offset = stack_offset(operand)) {
            stack.store(*offset, operand.size / 8, value);
        }
    }

    void push(const Location& value) {
        const std::optional<std::int64_t> top = stack_offset(ZYDIS_REGISTER_RSP, -8);
        if (!top) return;
        stack.push(*top, value);
        registers_[ZYDIS_REGISTER_RSP] = stack.pointer_to(*top);
    }

    std::map<ZydisRegister, Location> registers_;  // those written so far
};

bool leaves_block(const Decoded& decoded) {
    const ZydisInstructionCategory category = decoded.info.meta.category;
    return category == ZYDIS_CATEGORY_CALL || category == ZYDIS_CATEGORY_RET ||
           category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR ||
           category == ZYDIS_CATEGORY_INTERRUPT || decoded.info.mnemonic == ZYDIS_MNEMONIC_UD2;
}

}  // namespace

Spills Backend::spills_of(Bytes code) const {
    Simulation simulation;
    Decoded decoded{};
    for (int i = 0;
         i < PrologueStack::max_instructions && decoded.read(code) && !leaves_block(decoded); ++i) {
        simulation.run(decoded);
        code = code.subspan(decoded.info.length);
    }
    return simulation.stack.first_stored();
}

}  // namespace upc::x86_64
