// The input is a whole ELF file: its headers, symbols, relocations, frames and DWARF.
#include "planning.hpp"
#include "uprobe-count/resolve/discovery.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace upc;
    const testing::MemoryFile file(text_of({data, size}));
    const auto binary = resolve::Binary::open(file.path(), {});
    if (!binary) return 0;
    static_cast<void>(resolve::list_functions(**binary, "*", true));
    for (const char* probe : {"* $params $retval", "weigh", "sample.c:16 $vars total", "absent"})
        testing::plan_of(file, probe);
    return 0;
}
