// A program whose DWARF is assembled by hand around one expression.
#pragma once

#include <dwarf.h>

#include "tests/support/small_binary.hpp"

namespace upc::testing {

// The offsets in the unit of its base types, which typed operations name.
constexpr std::uint8_t int32_type = 25;
constexpr std::uint8_t double_type = 30;
constexpr std::uint8_t uint8_type = 35;

inline std::string bytes(std::initializer_list<std::uint8_t> list) {
    return {list.begin(), list.end()};
}

enum Abbreviation : std::uint8_t { unit = 1, number, record, member, function, variable };

inline std::string abbreviations() {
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

inline std::string unit_with(const std::string& expression, std::uint8_t code_bytes) {
    std::string entries = bytes({0, 0, 0, 0, 5, 0, DW_UT_compile, 8, 0, 0, 0, 0});
    const auto add = [&](Abbreviation code, char name, const std::string& attributes) {
        const auto offset = static_cast<std::uint8_t>(entries.size());
        entries += raw(code) + name + '\0' + attributes;
        return offset;
    };
    const std::string range = raw(code_address) + raw(code_bytes);
    const std::string location = raw(static_cast<std::uint8_t>(expression.size())) + expression;
    add(unit, 'u', bytes({DW_LANG_C99}) + range);
    const std::uint8_t integer = add(number, 'i', bytes({4, DW_ATE_signed}));
    const std::uint8_t real = add(number, 'd', bytes({8, DW_ATE_float}));
    add(number, 'b', bytes({1, DW_ATE_unsigned}));
    const std::uint8_t pair = add(record, 'p', bytes({16}));
    add(member, 'a', bytes({integer, 0}));
    add(member, 'b', bytes({real, 8}));
    entries += '\0';
    add(function, 'f', range + bytes({1, DW_OP_call_frame_cfa}));
    add(variable, 'n', raw(integer) + location);
    add(variable, 's', raw(pair) + location);
    entries += bytes({0, 0});
    return entries.replace(0, 4, raw(static_cast<std::uint32_t>(entries.size() - 4)));
}

// The function `f` has a number `n` and a struct `s`, which the expression locates. It may take
// up to 127 bytes.
inline std::string binary_with_expression(const std::string& expression) {
    const std::string code = bytes({0x53, 0x90, 0x5b, 0xc3});  // push, nop, pop, ret
    return small_binary(
        code, code.size(),
        {{".debug_abbrev", abbreviations()}, {".debug_info", unit_with(expression, code.size())}});
}

}  // namespace upc::testing
