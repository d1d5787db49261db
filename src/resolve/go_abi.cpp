#include "uprobe-count/resolve/go_abi.hpp"

#include <algorithm>

namespace upc::resolve {

bool has_go_register_abi(const Binary& binary) {
    const std::span<const elf::Symbol> symbols = binary.symbols();
    const auto main = std::ranges::find(symbols, "runtime.main", &elf::Symbol::name);
    return main == symbols.end() ||
           binary.machine().has_go_register_abi(binary.file().bytes_from(main->address));
}

}  // namespace upc::resolve
