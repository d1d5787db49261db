// The input is a section in which a file describes itself: notes, a debug link or Go's table.
#include "uprobe-count/elf/notes.hpp"

#include "planning.hpp"
#include "uprobe-count/elf/go_tables.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace upc;
    const std::string bytes(text_of({data, size}));
    const std::string code = std::string(1023, '\x90') + '\xc3';
    const testing::MemoryFile with_notes(testing::small_binary(
        code, code.size(), {{".note.stapsdt", bytes, {.sh_type = SHT_NOTE, .sh_addralign = 4}}}));
    testing::plan_of(with_notes, "sdt_*:*");

    const testing::MemoryFile with_tables(testing::small_binary(
        code, code.size(), {{".gnu_debuglink", bytes}, {".gopclntab", bytes}}));
    const auto file = elf::File::open(with_tables.path());
    if (!file) std::abort();
    elf::debug_link(**file);
    const elf::GoTables tables(**file);
    for (const elf::GoFunction& function : tables.functions())
        std::ignore = tables.inlined_in(function);
    std::ignore = tables.types();
    std::ignore = tables.goroutine_id_offset();
    return 0;
}
