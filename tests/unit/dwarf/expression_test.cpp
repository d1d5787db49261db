// Expressions are assembled by hand and read back through libdw. The terms that come out are then
// computed on a made-up process, so that a test states the number that a debugger would show.
#include "src/dwarf/expression.hpp"

#include <gtest/gtest.h>

#include <map>

#include "tests/support/small_dwarf.hpp"
#include "uprobe-count/dwarf/locations.hpp"
#include "uprobe-count/dwarf/variables.hpp"

namespace upc::dwarf {
namespace {

using model::Location;
using model::Term;
using testing::bytes;
using testing::double_type;
using testing::int32_type;
using testing::uint8_type;

constexpr std::uint64_t load_bias = 0x5500'0000'0000;
constexpr std::uint64_t frame_address = 0x7000;

// By their DWARF numbers.
std::int64_t register_value(model::Register reg) {
    const std::map<int, std::int64_t> values = {{0, 10}, {1, 3},     {2, -7}, {3, 0x1'ffff'fffe},
                                                {4, 0},  {5, 0x2000}};
    return values.at(static_cast<int>(reg));
}

std::uint64_t word_at(std::uint64_t address) {
    const std::map<std::uint64_t, std::uint64_t> words = {{0x2000, 0x3000},
                                                          {0x2008, 0x1122'3344'5566'77f8},
                                                          {0x3010, 42},
                                                          {frame_address - 24, 99},
                                                          {load_bias + 0x4000, 5}};
    return words.at(address);
}

std::uint64_t computed(const Term& term) {
    const auto operand = [&](std::size_t index) { return computed(term.operands.at(index)); };
    switch (term.base) {
    case Term::Base::zero: return term.addend;
    case Term::Base::load_bias: return load_bias + term.addend;
    case Term::Base::reg: return register_value(term.reg) + term.addend;
    case Term::Base::load:
        return (word_at(operand(0)) & (~0ULL >> (64 - 8 * term.size_bytes))) + term.addend;
    case Term::Base::operation: break;
    }
    if (term.operation == model::Operation::select)
        return operand(operand(0) != 0 ? 1 : 2) + term.addend;
    return model::compute(term.operation, operand(0), operand(1)).value() + term.addend;
}

Location located(const std::string& expression, bool at_entry = false) {
    const testing::MemoryFile file(testing::binary_with_expression(expression));
    const auto elf = elf::File::open(file.path());
    const auto debug = DebugInfo::open(**elf, **elf, nullptr);
    const model::LinkAddress entry{testing::code_address};
    const DieRef function = (*debug)->function_at(entry);
    return locate(variables_of(function, entry).at(0).die,
                  {.machine = &(*elf)->machine(),
                   .address = entry,
                   .function = function,
                   .at_entry = at_entry,
                   .frame_address = Term::constant(frame_address)})
        .location;
}

std::int64_t number_in(const Location& location, std::uint64_t offset_bits = 0,
                       std::uint64_t size_bits = 64) {
    return static_cast<std::int64_t>(
        computed(model::read_bits(location, offset_bits, size_bits).value()));
}

// The number that the operations leave on the stack.
std::int64_t result_of(std::initializer_list<std::uint8_t> operations) {
    return number_in(located(bytes(operations) + bytes({DW_OP_stack_value})));
}

std::string reason_for(const std::string& expression) {
    return model::slice(located(expression), 0, 32).at(0).reason();
}

TEST(DwarfExpression, ARegisterHoldsTheValueAndABaseRegisterItsAddress) {
    EXPECT_EQ(number_in(located(bytes({DW_OP_reg5}))), 0x2000);
    EXPECT_EQ(number_in(located(bytes({DW_OP_regx, 5}))), 0x2000);
    EXPECT_EQ(number_in(located(bytes({DW_OP_breg5, 0}))), 0x3000);
    EXPECT_EQ(number_in(located(bytes({DW_OP_bregx, 5, 0, DW_OP_deref, DW_OP_plus_uconst, 16}))),
              42);
}

TEST(DwarfExpression, AnOffsetFromTheFrameBaseIsSigned) {
    EXPECT_EQ(number_in(located(bytes({DW_OP_fbreg, 128 - 24}))), 99);
}

TEST(DwarfExpression, AnAddressMovesWithTheFileUnlessTheLinkerDroppedIt) {
    const auto at = [](std::uint64_t address) {
        return bytes({DW_OP_addr}) + testing::raw(address);
    };
    EXPECT_EQ(number_in(located(at(0x4000))), 5);
    EXPECT_EQ(reason_for(at(0)), "optimised out");
    EXPECT_EQ(reason_for(at(~0ULL)), "optimised out");
}

TEST(DwarfExpression, ConstantsKeepTheirSigns) {
    EXPECT_EQ(result_of({DW_OP_lit31}), 31);
    EXPECT_EQ(result_of({DW_OP_const1u, 0xfe}), 254);
    EXPECT_EQ(result_of({DW_OP_const1s, 0xfe}), -2);
    EXPECT_EQ(result_of({DW_OP_const2s, 0x00, 0x80}), -32768);
    EXPECT_EQ(result_of({DW_OP_consts, 0x7f}), -1);
}

TEST(DwarfExpression, TheTopOfTheStackIsTheRightOperand) {
    const auto of_ten_and_three = [](std::uint8_t operation) {
        return result_of({DW_OP_breg0, 0, DW_OP_breg1, 0, operation});
    };
    const std::map<std::uint8_t, std::int64_t> results = {
        {DW_OP_plus, 13}, {DW_OP_minus, 7}, {DW_OP_mul, 30}, {DW_OP_div, 3},
        {DW_OP_mod, 1},   {DW_OP_and, 2},   {DW_OP_or, 11},  {DW_OP_xor, 9},
        {DW_OP_shl, 80},  {DW_OP_shr, 1},   {DW_OP_eq, 0},   {DW_OP_ne, 1},
        {DW_OP_lt, 0},    {DW_OP_le, 0},    {DW_OP_gt, 1},   {DW_OP_ge, 1}};
    for (const auto& [operation, result] : results)
        EXPECT_EQ(of_ten_and_three(operation), result) << int{operation};
}

TEST(DwarfExpression, UntypedNumbersAreSigned) {
    EXPECT_EQ(result_of({DW_OP_breg2, 0, DW_OP_lit2, DW_OP_div}), -3);
    EXPECT_EQ(result_of({DW_OP_breg2, 0, DW_OP_lit1, DW_OP_shra}), -4);
    EXPECT_EQ(result_of({DW_OP_breg2, 0, DW_OP_const1u, 60, DW_OP_shr}), 15);
    EXPECT_EQ(result_of({DW_OP_breg2, 0, DW_OP_lit0, DW_OP_lt}), 1);
    EXPECT_EQ(result_of({DW_OP_breg2, 0, DW_OP_abs}), 7);
    EXPECT_EQ(result_of({DW_OP_breg2, 0, DW_OP_not}), 6);
    EXPECT_EQ(result_of({DW_OP_breg0, 0, DW_OP_neg}), -10);
}

TEST(DwarfExpression, TheStackIsRearranged) {
    // Gives the three top entries as the digits of one number, the top one last.
    const auto digits_after = [](std::initializer_list<std::uint8_t> operation) {
        return number_in(
            located(bytes({DW_OP_lit4, DW_OP_lit1, DW_OP_lit2, DW_OP_lit3}) + bytes(operation) +
                    bytes({DW_OP_swap, DW_OP_lit10, DW_OP_mul, DW_OP_plus, DW_OP_swap,
                           DW_OP_const1u, 100, DW_OP_mul, DW_OP_plus, DW_OP_stack_value})));
    };
    EXPECT_EQ(digits_after({DW_OP_nop}), 123);
    EXPECT_EQ(digits_after({DW_OP_swap}), 132);
    EXPECT_EQ(digits_after({DW_OP_rot}), 312);
    EXPECT_EQ(digits_after({DW_OP_dup}), 233);
    EXPECT_EQ(digits_after({DW_OP_over}), 232);
    EXPECT_EQ(digits_after({DW_OP_pick, 3}), 234);
    EXPECT_EQ(digits_after({DW_OP_drop}), 412);
}

TEST(DwarfExpression, ATypeSetsTheWidthAndTheSign) {
    EXPECT_EQ(result_of({DW_OP_regval_type, 3, int32_type, DW_OP_convert, 0}), -2);
    EXPECT_EQ(result_of({DW_OP_breg3, 0, DW_OP_convert, uint8_type, DW_OP_convert, 0}), 254);
    EXPECT_EQ(result_of({DW_OP_const_type, uint8_type, 1, 200, DW_OP_dup, DW_OP_plus}), 144);
    EXPECT_EQ(result_of({DW_OP_breg5, 8, DW_OP_deref_size, 2}), 0x77f8);
    EXPECT_EQ(result_of({DW_OP_breg5, 8, DW_OP_deref_type, 1, uint8_type}), 0xf8);
}

TEST(DwarfExpression, FloatingPointIsNotComputedAsIntegers) {
    EXPECT_EQ(reason_for(bytes({DW_OP_breg5, 0, DW_OP_deref_type, 8, double_type, DW_OP_neg,
                                DW_OP_stack_value})),
              "computed in floating point from other values");
}

TEST(DwarfExpression, ABranchOnARegisterIsDecidedWhenTheProbeFires) {
    const auto chosen_by = [](std::uint8_t condition) {
        return result_of({condition, 0, DW_OP_bra, 4, 0, DW_OP_lit8, DW_OP_skip, 1, 0, DW_OP_lit9});
    };
    EXPECT_EQ(chosen_by(DW_OP_breg0), 9);
    EXPECT_EQ(chosen_by(DW_OP_breg4), 8);
}

TEST(DwarfExpression, PiecesLieInDifferentPlacesAndSomeNowhere) {
    const Location location =
        located(bytes({DW_OP_reg0, DW_OP_piece, 4, DW_OP_piece, 4, DW_OP_breg5, 8, DW_OP_piece, 2,
                       DW_OP_reg5, DW_OP_bit_piece, 4, 12}));
    EXPECT_EQ(number_in(location, 0, 32), 10);
    EXPECT_FALSE(model::read_bits(location, 32, 32));
    EXPECT_EQ(number_in(location, 64, 20), 0x277f8);
    EXPECT_FALSE(model::read_bits(location, 64, 21));
}

TEST(DwarfExpression, AnImplicitValueMayBeLongerThanAWord) {
    const Location location =
        located(bytes({DW_OP_implicit_value, 10, 1, 0, 0, 0, 0, 0, 0, 0, 2, 1}));
    EXPECT_EQ(number_in(location), 1);
    EXPECT_EQ(number_in(location, 64, 16), 0x102);
}

TEST(DwarfExpression, TheEndOfALargeConstantIsNotCalledOptimisedOut) {
    std::vector<unsigned char> table(5000, 7);
    const Location location = constant_bytes({table.size(), table.data()});
    EXPECT_EQ(number_in(location, 0, 8), 7);
    EXPECT_EQ(model::slice(location, (table.size() - 1) * 8, 8).at(0).reason(),
              "too far into a large constant");
}

TEST(DwarfExpression, AnEntryValueIsKnownOnlyAtTheEntry) {
    const std::string expression = bytes({DW_OP_entry_value, 1, DW_OP_reg0, DW_OP_stack_value});
    EXPECT_EQ(number_in(located(expression, true)), 10);
    EXPECT_EQ(reason_for(expression), "optimised out after the function's entry");
}

TEST(DwarfExpression, WhatTheKernelCannotFetchIsNamed) {
    EXPECT_EQ(reason_for(bytes({DW_OP_reg18})), "in %xmm1, which the kernel cannot fetch");
    EXPECT_EQ(reason_for(bytes({DW_OP_lit8, DW_OP_form_tls_address})),
              "thread-local, which the kernel cannot fetch");
    EXPECT_EQ(reason_for(bytes({DW_OP_push_object_address})),
              "described by a DWARF operation that is not supported here (0x97)");
    EXPECT_EQ(reason_for(""), "optimised out");
}

TEST(DwarfExpression, ABranchGivesTheReasonOfTheWayThatCannotBeRead) {
    const auto reason_if_taken = [](const std::string& way) {
        const auto size = static_cast<std::uint8_t>(way.size());
        return reason_for(bytes({DW_OP_breg0, 0, DW_OP_bra, 5, 0, DW_OP_lit8, DW_OP_stack_value,
                                 DW_OP_skip, size, 0}) +
                          way);
    };
    EXPECT_EQ(reason_if_taken(bytes({DW_OP_reg18})), "in %xmm1, which the kernel cannot fetch");
    EXPECT_EQ(reason_if_taken(bytes({DW_OP_push_object_address})),
              "described by a DWARF operation that is not supported here (0x97)");
    EXPECT_EQ(reason_if_taken(bytes({DW_OP_implicit_value, 4, 1, 0, 0, 0})),
              "described by a DWARF operation that is not supported here (0x28)");
    EXPECT_EQ(reason_if_taken(bytes({DW_OP_nop})), "optimised out");
}

TEST(DwarfExpression, ABranchBetweenAddressesGivesOnlyTheFirstWord) {
    const Location location = located(
        bytes({DW_OP_breg0, 0, DW_OP_bra, 5, 0, DW_OP_breg5, 8, DW_OP_skip, 2, 0, DW_OP_breg5, 0}));
    EXPECT_EQ(number_in(location), 0x3000);
    EXPECT_EQ(model::slice(location, 64, 64).at(0).reason(),
              "described by a DWARF operation that is not supported here (0x28)");
}

TEST(DwarfExpression, DamageIsNotTakenForOptimisation) {
    // The end of the section is the one offset that libdw accepts and finds no entry at.
    const auto refer_to_nothing = [](std::uint8_t operation, const std::string& rest) {
        const auto with = [&](std::uint32_t to) {
            return bytes({operation}) + testing::raw(to) + rest;
        };
        return with(testing::unit_with(with(0), 0).size());
    };
    const std::map<std::string, std::string> expressions = {
        {"a pointer to no entry", refer_to_nothing(DW_OP_implicit_pointer, bytes({0}))},
        {"the value of no entry", refer_to_nothing(DW_OP_GNU_variable_value, "")},
        {"a jump into an operand", bytes({DW_OP_skip, 1, 0, DW_OP_const1u, 7, DW_OP_stack_value})},
        {"a huge piece", bytes({DW_OP_reg0, DW_OP_piece, 0x80, 0x80, 0x80, 0x80, 0x80, 0x80, 1})}};
    for (const auto& [damage, expression] : expressions)
        EXPECT_EQ(reason_for(expression), "described by damaged DWARF") << damage;
}

TEST(DwarfExpression, ADamagedOrEndlessExpressionGivesAReason) {
    EXPECT_EQ(reason_for(bytes({DW_OP_lit1, DW_OP_plus})), "described by damaged DWARF");
    EXPECT_EQ(reason_for(bytes({DW_OP_skip, 0xfd, 0xff})), "described by too long a calculation");
    std::string doubling = bytes({DW_OP_breg0, 0});
    for (int round = 0; round < 60; ++round) doubling += bytes({DW_OP_dup, DW_OP_mul});
    EXPECT_EQ(reason_for(doubling), "described by too long a calculation");
}

}  // namespace
}  // namespace upc::dwarf
