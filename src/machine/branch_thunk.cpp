#include "uprobe-count/machine/branch_thunk.hpp"

namespace upc::machine {

std::optional<BranchThunk> branch_thunk_at(Bytes code) {
    using Flow = Instruction::Flow;
    constexpr std::uint8_t call_opcode = 0xe8;
    constexpr std::size_t call_bytes = 5;
    // The trap, and the padding that clang aligns what follows with.
    constexpr std::uint32_t max_skipped_bytes = 32;

    // This is asked of every call and tail jump, so nothing is decoded until it is a very near
    // call.
    if (code.size() < call_bytes || code[0] != call_opcode) return std::nullopt;
    const auto skipped = load<std::uint32_t>(&code[1]);
    const LinkAddress tail{call_bytes + skipped};
    if (skipped == 0 || skipped > max_skipped_bytes || tail.value >= code.size()) {
        return std::nullopt;
    }
    const std::optional<Instruction> fix = decode(code.subspan(tail.value), tail);
    if (!fix) return std::nullopt;
    const std::optional<Instruction> ret = decode(code.subspan(fix->end().value), fix->end());
    if (!ret || ret->flow != Flow::ret) return std::nullopt;

    const auto length = static_cast<std::uint8_t>(ret->end().value);
    const std::optional<Assignment>& drop = fix->assignment;
    if (drop && drop->destination == Register::sp && drop->source == Register::sp &&
        drop->addend == 8 && fix->role != Instruction::Role::pop) {
        return {{Flow::ret, length}};
    }
    const std::optional<MemoryOperand>& store = fix->memory;
    if (store && store->written && !store->read && store->base == Register::sp && !store->indexed &&
        store->displacement == 0 && store->size_bytes == 8) {
        return {{Flow::jump, length}};
    }
    return std::nullopt;
}

}  // namespace upc::machine
