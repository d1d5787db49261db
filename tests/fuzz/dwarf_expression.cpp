// The input is the DWARF expression that locates two variables, a number and a struct.
#include <dwarf.h>

#include "small_binary.hpp"
#include "uprobe-count/dwarf/locations.hpp"
#include "uprobe-count/dwarf/variables.hpp"

namespace {

using namespace upc;
using testing::raw;

std::string bytes(std::initializer_list<std::uint8_t> list) {
    return {list.begin(), list.end()};
}

enum Abbreviation : std::uint8_t { unit = 1, number, record, member, function, variable };

std::string abbreviations() {
    const auto entry = [](Abbreviation code, std::uint8_t tag, std::uint8_t has_children,
                          std::initializer_list<std::uint8_t> attributes) {
        return bytes({code, tag, has_children, DW_AT_name, DW_FORM_string}) + bytes(attributes) +
               bytes({0, 0});
    };
    return entry(unit, DW_TAG_compile_unit, 1,
                 {DW_AT_language, DW_FORM_data1, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc,
                  DW_FORM_data1}) +
           entry(number, DW_TAG_base_type, 0,
                 {DW_AT_byte_size, DW_FORM_data1, DW_AT_encoding, DW_FORM_data1}) +
           entry(record, DW_TAG_structure_type, 1, {DW_AT_byte_size, DW_FORM_data1}) +
           entry(member, DW_TAG_member, 0,
                 {DW_AT_type, DW_FORM_ref1, DW_AT_data_member_location, DW_FORM_data1}) +
           entry(function, DW_TAG_subprogram, 1,
                 {DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data1, DW_AT_frame_base,
                  DW_FORM_exprloc}) +
           entry(variable, DW_TAG_variable, 0,
                 {DW_AT_type, DW_FORM_ref1, DW_AT_location, DW_FORM_exprloc}) +
           '\0';
}

std::string unit_with(const std::string& expression, std::uint8_t code_bytes) {
    std::string entries = bytes({0, 0, 0, 0, 5, 0, DW_UT_compile, 8, 0, 0, 0, 0});
    const auto add = [&](Abbreviation code, char name, const std::string& attributes) {
        const auto offset = static_cast<std::uint8_t>(entries.size());
        entries += raw(code) + name + '\0' + attributes;
        return offset;
    };
    const std::string range = raw(testing::code_address) + raw(code_bytes);
    const std::string location = raw(static_cast<std::uint8_t>(expression.size())) + expression;
    add(unit, 'u', bytes({DW_LANG_C99}) + range);
    const std::uint8_t integer = add(number, 'i', bytes({4, DW_ATE_signed}));
    const std::uint8_t real = add(number, 'd', bytes({8, DW_ATE_float}));
    const std::uint8_t pair = add(record, 'p', bytes({16}));
    add(member, 'a', bytes({integer, 0}));
    add(member, 'b', bytes({real, 8}));
    entries += '\0';
    add(function, 'f', range + bytes({1, DW_OP_reg7}));
    add(variable, 'n', raw(integer) + location);
    add(variable, 's', raw(pair) + location);
    entries += bytes({0, 0});
    return entries.replace(0, 4, raw(static_cast<std::uint32_t>(entries.size() - 4)));
}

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
        const dwarf::Viewpoint viewpoint{.address = entry,
                                         .function = scope,
                                         .at_entry = at_entry,
                                         .frame_address = model::Term::of(model::Register::sp)};
        model::read_bits(dwarf::locate(one.die, viewpoint).location, 0, 64);
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    if (size > 127) return 0;                                  // its length is written in one byte
    const std::string code = bytes({0x53, 0x90, 0x5b, 0xc3});  // push, nop, pop, ret
    const testing::MemoryFile file(testing::small_binary(
        code, code.size(),
        {{".debug_abbrev", abbreviations()},
         {".debug_info", unit_with(std::string(text_of({data, size})), code.size())}}));
    locate_variables(file);
    if (!testing::deserves_a_plan({data, size})) return 0;
    // Under a glob, a value that cannot be read does not cost the probe.
    if (testing::plan_of(file, "f* n").rows.empty()) std::abort();
    testing::plan_of(file, "f+1 n s");
    return 0;
}
