#include "uprobe-count/resolve/go_abi.hpp"

#include <algorithm>

#include "uprobe-count/machine/instruction.hpp"

namespace upc::resolve {

// Every Go program has runtime.main, which begins by comparing the stack pointer with the
// goroutine's limit. Under the older convention it first loads the goroutine from the thread.
bool has_go_register_abi(const Binary& binary) {
    const std::span<const elf::Symbol> symbols = binary.symbols();
    const auto main = std::ranges::find(symbols, "runtime.main", &elf::Symbol::name);
    if (main == symbols.end()) return true;
    for (model::LinkAddress at = main->address;;) {
        const auto instruction = machine::decode(binary.file().bytes_from(at), at);
        if (!instruction || instruction->flow != machine::Instruction::Flow::next) return false;
        if (instruction->memory && instruction->memory->read) {
            return instruction->memory->base == model::Register::r14;
        }
        at = instruction->end();
    }
}

}  // namespace upc::resolve
