// The input is the DWARF expression that locates two variables, a number and a struct.
#include "planning.hpp"
#include "tests/support/small_dwarf.hpp"
#include "uprobe-count/dwarf/locations.hpp"
#include "uprobe-count/dwarf/variables.hpp"
#include "uprobe-count/x86_64/x86_64.hpp"

namespace {

using namespace upc;

void locate_variables(const testing::MemoryFile& file) {
    const auto elf = elf::File::open(file.path());
    if (!elf) std::abort();
    const auto debug = dwarf::DebugInfo::open(**elf, **elf, nullptr);
    if (!debug) std::abort();
    const model::LinkAddress entry{testing::code_address};
    const dwarf::DieRef scope = (*debug)->function_at(entry);
    if (!scope) std::abort();
    bool at_entry = false;
    for (const dwarf::Variable& one : dwarf::variables_of(scope, entry)) {
        at_entry = !at_entry;
        const dwarf::Viewpoint viewpoint{.machine = &(*elf)->machine(),
                                         .address = entry,
                                         .function = scope,
                                         .at_entry = at_entry,
                                         .frame_address = model::Term::of(x86_64::sp)};
        model::read_bits(dwarf::locate(one.die, viewpoint).location, 0, 64);
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    if (size > 127) return 0;  // its length is written in one byte
    const testing::MemoryFile file(
        testing::binary_with_expression(std::string(text_of({data, size}))));
    locate_variables(file);
    if (!testing::deserves_a_plan({data, size})) return 0;
    // Under a glob, a value that cannot be read does not cost the probe.
    if (testing::plan_of(file, "f* n").rows.empty()) std::abort();
    testing::plan_of(file, "f+1 n s");
    return 0;
}
