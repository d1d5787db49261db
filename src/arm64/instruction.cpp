// Capstone gives an instruction's text and names its operands. What the instruction does with them
// comes from masks on its word: Capstone 4 knows nothing newer than Armv8.0, and both it and 5 are
// wrong about which registers some instructions write. A word that is not understood may write any
// register and any memory, so no probe moves past it.
#include <capstone/capstone.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "branches.hpp"

namespace upc::arm64 {
namespace {

constexpr WordForm udf{0xffff0000, 0};
constexpr WordForm old_go_undefined{0xffffffff, 0xbea71700};
constexpr WordForm unallocated{0x1a000000, 0x02000000};
constexpr WordForm reserved{0x9e000000, 0};
constexpr WordForm add_or_subtract_immediate{0x9f800000, 0x91000000};  // of 64 bits
constexpr WordForm division{0x7fe0f800, 0x1ac00800};
constexpr WordForm vector_arithmetic{0x9f200400, 0x0e200400};
constexpr WordForm vector_logic{0x9f20fc00, 0x0e201c00};

constexpr WordForm one_register_at_offset{0x3b000000, 0x39000000};
constexpr WordForm one_register_unscaled{0x3b200000, 0x38000000};  // with or without write-back
constexpr WordForm one_register_indexed{0x3b200c00, 0x38200800};
constexpr WordForm stgp{0xfe400000, 0x68000000};
constexpr WordForm ordered{0x3f800000, 0x08800000};  // ldar, stlr and cas
constexpr WordForm atomic{0x3f200c00, 0x38200000};
constexpr WordForm vector_structure{0xbe000000, 0x0c000000};

class Capstone {
public:
    Capstone() {
        if (cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle_) != CS_ERR_OK) return;
        cs_option(handle_, CS_OPT_DETAIL, CS_OPT_ON);
        decoded_ = cs_malloc(handle_);
    }
    Capstone(const Capstone&) = delete;
    Capstone& operator=(const Capstone&) = delete;
    ~Capstone() {
        if (decoded_ != nullptr) cs_free(decoded_, 1);
        cs_close(&handle_);
    }

    // Null if it does not know the instruction. The result lasts until this thread's next call.
    static const cs_insn* read(Bytes code, LinkAddress address) {
        thread_local const Capstone own;
        const std::uint8_t* bytes = code.data();
        std::size_t size = word_bytes;
        const bool is_known =
            own.decoded_ != nullptr &&
            cs_disasm_iter(own.handle_, &bytes, &size, &address.value, own.decoded_);
        return is_known ? own.decoded_ : nullptr;
    }

private:
    csh handle_ = 0;
    cs_insn* decoded_ = nullptr;
};

std::span<const cs_arm64_op> operands_of(const cs_insn& decoded) {
    return {decoded.detail->arm64.operands, decoded.detail->arm64.op_count};
}

std::optional<Register> general_register(unsigned name) {
    if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28) return x(name - ARM64_REG_X0);
    if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30) return x(name - ARM64_REG_W0);
    if (name == ARM64_REG_X29) return fp;
    if (name == ARM64_REG_X30) return lr;
    if (name == ARM64_REG_SP || name == ARM64_REG_WSP) return sp;
    return std::nullopt;
}

void add_operand(RegisterSet& set, const cs_arm64_op& operand) {
    if (operand.type != ARM64_OP_REG) return;
    if (const std::optional<Register> reg = general_register(operand.reg)) set.add(*reg);
}

void assign(Instruction& instruction, const Assignment& assignment) {
    instruction.written.add(assignment.destination);
    instruction.assignment_storage.at(instruction.assignment_count++) = assignment;
}

// Some new instructions outside these groups depend on their own address, as paciasppc does.
void read_unknown(InstructionWord word, Instruction& instruction) {
    instruction.written = RegisterSet::all();
    instruction.writes_unnamed_memory = true;
    const bool is_atomic = word.is(atomic) || word.is(ordered);
    if (is_atomic) instruction.role = Role::slow;
    if (word.is(form::sve)) instruction.role = Role::packed;
    if (!is_atomic && !word.is(form::sve) && !word.is(form::vector_or_float))
        instruction.probing = Probing::misread;
}

void add_assignment(InstructionWord word, Instruction& instruction) {
    const bool has_result = word.rd() != zero_register;
    if (word.is(add_or_subtract_immediate) && (has_result || !word.bit(29))) {
        assign(instruction,
               {x(word.rd()), x(word.rn()), word.bit(30) ? -word.immediate() : word.immediate()});
    } else if (word.is(form::mov_register) && has_result) {
        if (word.rm() == zero_register) return assign(instruction, {x(word.rd())});
        if (word.is_wide()) assign(instruction, {x(word.rd()), x(word.rm())});
    } else if (word.is(form::move_wide) && has_result && !word.bit(29)) {  // not movk
        std::uint64_t number = std::uint64_t{word.field(5, 16)} << 16 * word.field(21, 2);
        if (!word.bit(30)) number = word.is_wide() ? ~number : ~number & UINT32_MAX;
        assign(instruction, {x(word.rd()), std::nullopt, static_cast<std::int64_t>(number)});
    }
}

void read_arithmetic(InstructionWord word, const cs_insn& decoded, Instruction& instruction) {
    constexpr std::array comparisons = {ARM64_INS_CMP, ARM64_INS_CMN, ARM64_INS_TST, ARM64_INS_CCMP,
                                        ARM64_INS_CCMN};
    constexpr WordForm movk{0x7f800000, 0x72800000};
    constexpr WordForm bfm{0x7f800000, 0x33000000};
    bool is_result = std::ranges::count(comparisons, decoded.id) == 0;
    for (const cs_arm64_op& operand : operands_of(decoded)) {
        if (is_result) add_operand(instruction.written, operand);
        if (!is_result || word.is(movk) || word.is(bfm)) add_operand(instruction.used, operand);
        is_result = false;
    }
    add_assignment(word, instruction);
    if (word.is(division)) instruction.role = Role::slow;
    if (word.is(vector_arithmetic) && !word.is(vector_logic)) instruction.role = Role::packed;
    if (word.is(form::adr) || word.is(form::adrp)) instruction.probing = Probing::emulated;
    if (word.is(form::adr)) {
        instruction.memory = {
            static_cast<std::int64_t>(relative_address(word, instruction.address).value)};
    }
}

// What a plain load or store moves, and how it changes its base.
struct Transfer {
    std::uint16_t register_bytes = 0;
    bool is_pair = false;
    bool is_load = false;
    bool is_prefetch = false;
    std::optional<std::int64_t> write_back;
    bool writes_back_first = false;
};

std::optional<Transfer> transfer_of(InstructionWord word) {
    const bool is_vector = word.bit(26);
    const unsigned size = word.field(30, 2);
    Transfer transfer;
    if (word.is(form::load_literal)) {
        transfer.register_bytes = !is_vector && size == 2 ? 4 : 4U << size;
        transfer.is_prefetch = size == 3;
        transfer.is_load = !transfer.is_prefetch;
    } else if (word.is(form::register_pair) && !word.is(stgp)) {
        transfer.register_bytes = is_vector ? 4U << size : (size == 2 ? 8 : 4);
        transfer.is_pair = true;
        transfer.is_load = word.bit(22);
        if (word.bit(23)) transfer.write_back = word.signed_field(15, 7) * transfer.register_bytes;
        transfer.writes_back_first = word.bit(24);
    } else if (word.is(one_register_at_offset) || word.is(one_register_unscaled) ||
               word.is(one_register_indexed)) {
        const unsigned operation = word.field(22, 2);
        transfer.register_bytes = is_vector && operation >= 2 ? 16 : 1U << size;
        transfer.is_prefetch = !is_vector && size == 3 && operation == 2;
        transfer.is_load = is_vector ? word.bit(22) : operation != 0 && !transfer.is_prefetch;
        if (word.is(one_register_unscaled) && word.bit(10))
            transfer.write_back = word.signed_field(12, 9);
        transfer.writes_back_first = word.bit(11);
    } else {
        return std::nullopt;
    }
    return transfer;
}

MemoryOperand memory_of(InstructionWord word, const cs_insn& decoded, const Transfer& transfer) {
    MemoryOperand memory{.size_bytes = static_cast<std::uint16_t>(transfer.register_bytes *
                                                                  (transfer.is_pair ? 2 : 1)),
                         .read = transfer.is_load,
                         .written = !transfer.is_load && !transfer.is_prefetch};
    if (word.is(form::load_literal)) {
        memory.displacement =
            static_cast<std::int64_t>(decoded.address) + word.signed_field(5, 19) * word_bytes;
        return memory;
    }
    memory.base = x(word.rn());
    if (transfer.write_back) {
        memory.displacement = transfer.writes_back_first ? *transfer.write_back : 0;
    } else if (word.is(one_register_indexed)) {
        memory.indexed = word.rm() != zero_register;
        if (memory.indexed) memory.index = x(word.rm());
        memory.scale = word.bit(12) ? transfer.register_bytes : 1;
    } else {
        const std::span<const cs_arm64_op> operands = operands_of(decoded);
        const auto operand = std::ranges::find(operands, ARM64_OP_MEM, &cs_arm64_op::type);
        memory.indexed = operand == operands.end();
        if (!memory.indexed) memory.displacement = operand->mem.disp;
    }
    return memory;
}

void read_transfer(InstructionWord word, const cs_insn& decoded, const Transfer& transfer,
                   Instruction& instruction) {
    const MemoryOperand& memory = instruction.memory.emplace(memory_of(word, decoded, transfer));
    const bool pushes = transfer.write_back && memory.base == sp && memory.written;
    const bool is_general = !word.bit(26) && !transfer.is_prefetch;
    for (unsigned index = 0; is_general && index < (transfer.is_pair ? 2 : 1); ++index) {
        const unsigned number = index == 0 ? word.rd() : word.rt2();
        if (number == zero_register || pushes) continue;
        (transfer.is_load ? instruction.written : instruction.used).add(x(number));
        if (transfer.is_load && transfer.register_bytes == 8)
            instruction.loaded.at(index) = x(number);
    }
    if (memory.base) instruction.used.add(*memory.base);
    if (memory.index) instruction.used.add(*memory.index);
    if (transfer.write_back) assign(instruction, {*memory.base, memory.base, *transfer.write_back});
}

// An exclusive or ordered access, or one of several vector registers.
void read_other_access(InstructionWord word, const cs_insn& decoded, Instruction& instruction) {
    const bool is_load = word.bit(22);
    instruction.used.add(x(word.rn()));
    if (word.is(vector_structure)) {
        instruction.memory = {
            .base = x(word.rn()), .indexed = true, .read = is_load, .written = !is_load};
        if (word.bit(23)) instruction.written.add(x(word.rn()));
    } else {
        instruction.role = Role::slow;
        instruction.writes_unnamed_memory = true;
    }
    for (const cs_arm64_op& operand : operands_of(decoded)) {
        add_operand(instruction.used, operand);
        if (!word.is(vector_structure)) add_operand(instruction.written, operand);
    }
}

void read_operands(InstructionWord word, Bytes code, Instruction& instruction) {
    constexpr WordForm sme{0x9e000000, 0x80000000};
    const bool is_access = word.is(form::load_or_store);
    const std::optional<Transfer> transfer = is_access ? transfer_of(word) : std::nullopt;
    const bool is_understood = is_access ? transfer || word.is(form::exclusive) ||
                                               word.is(ordered) || word.is(vector_structure)
                                         : !word.is(form::sve) && !word.is(sme);
    const cs_insn* const decoded =
        is_understood ? Capstone::read(code, instruction.address) : nullptr;
    if (decoded == nullptr) return read_unknown(word, instruction);
    instruction.mnemonic = static_cast<std::uint16_t>(decoded->id);
    if (!is_access) return read_arithmetic(word, *decoded, instruction);
    if (transfer) return read_transfer(word, *decoded, *transfer, instruction);
    read_other_access(word, *decoded, instruction);
}

// What the kernel accepts here and gets wrong, or refuses.
void forbid_special_accesses(InstructionWord word, Instruction& instruction) {
    if (word.is(form::load_literal)) instruction.probing = Probing::loads_literal;
    if (!word.is(form::exclusive)) return;
    instruction.probing = Probing::refused;
    if (!word.is(form::casp))
        instruction.role = word.bit(22) ? Role::load_exclusive : Role::store_exclusive;
}

}  // namespace

std::optional<Instruction> Arm64Backend::decode(Bytes code, LinkAddress address) const {
    const std::optional<InstructionWord> word = InstructionWord::at(code);
    if (!word || address.value % word_bytes != 0) return std::nullopt;
    Instruction instruction{
        .address = address, .written = {pc, pstate}, .encoding = word->bits, .length = word_bytes};
    if (word->is(udf) || word->is(old_go_undefined)) {
        instruction.flow = Flow::stop;
        instruction.probing = Probing::refused;
    } else if (word->is(form::branch_or_system)) {
        if (!read_branch_or_system(*word, instruction)) return std::nullopt;
    } else if (word->is(unallocated) || word->is(reserved)) {
        return std::nullopt;
    } else {
        read_operands(*word, code, instruction);
        forbid_special_accesses(*word, instruction);
    }
    return instruction;
}

std::optional<std::uint8_t> Arm64Backend::length_of(Bytes code) const {
    return code.size() >= word_bytes ? std::optional(word_bytes) : std::nullopt;
}

std::string Arm64Backend::disassemble(Bytes code, LinkAddress address) const {
    // Capstone 4 has only numbers for the hints that functions begin with.
    constexpr auto hints =
        std::to_array<std::pair<std::uint32_t, std::string_view>>({{0xd503245f, "bti c"},
                                                                   {0xd503249f, "bti j"},
                                                                   {0xd50324df, "bti jc"},
                                                                   {0xd503233f, "paciasp"},
                                                                   {0xd503237f, "pacibsp"},
                                                                   {0xd50320ff, "xpaclri"}});
    const std::optional<InstructionWord> word = InstructionWord::at(code);
    if (!word) return "(bad)";
    for (const auto& [bits, text] : hints) {
        if (bits == word->bits) return std::string(text);
    }
    const cs_insn* const decoded = Capstone::read(code, address);
    if (decoded == nullptr) return fmt::format(".inst {:#010x}", word->bits);
    const std::string_view operands = decoded->op_str;
    return fmt::format("{}{}{}", decoded->mnemonic, operands.empty() ? "" : " ", operands);
}

}  // namespace upc::arm64
