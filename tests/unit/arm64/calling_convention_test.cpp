#include <fmt/format.h>
#include <gtest/gtest.h>

#include <deque>

#include "uprobe-count/arm64/arm64.hpp"

namespace upc::arm64 {
namespace {

using machine::Convention;
using model::Term;
using model::Type;

// "x1", "sp+8" or "[sp+8]".
std::string spelled(const Term& term) {
    if (term.base == Term::Base::load) return "[" + spelled(term.operands.front()) + "]";
    const std::string name(backend().registers().name_of(term.reg));
    return term.addend == 0 ? name : fmt::format("{}+{}", name, term.addend);
}

// "x0:x1 v0 [sp]", with a word for each value.
std::string spelled(const std::vector<std::optional<model::Location>>& locations) {
    using Kind = model::Fragment::Kind;
    std::vector<std::string> words;
    for (const std::optional<model::Location>& location : locations) {
        std::vector<std::string> parts;
        for (const model::Fragment& part : location.value_or(model::Location())) {
            if (part.kind == Kind::missing) parts.push_back(part.detail);
            if (part.kind == Kind::value) parts.push_back(spelled(part.term));
            if (part.kind == Kind::memory) parts.push_back(spelled(Term::load(part.term)));
        }
        words.push_back(location ? fmt::to_string(fmt::join(parts, ":")) : "?");
    }
    return fmt::to_string(fmt::join(words, " "));
}

class Calls : public ::testing::Test {
public:
    const Type* number(std::uint64_t size_bytes, Type::Kind kind = Type::Kind::integer) {
        Type& type = types.emplace_back(model::integer_type(size_bytes, true));
        type.kind = kind;
        return &type;
    }

    Type* record(const std::vector<const Type*>& members) {
        Type& type = types.emplace_back(Type{.kind = Type::Kind::structure});
        for (const Type* member : members) {
            type.members.push_back({"", member, type.size_bytes * 8});
            type.size_bytes += member->size_bytes;
        }
        model::finish_members(type);
        return &type;
    }

    static std::string places(std::vector<const Type*> parameters,
                              Convention convention = Convention::standard) {
        return spelled(backend().lay_out_call(convention, {std::move(parameters)}).parameters);
    }

    // Of those that come after so many others.
    static std::string after(std::size_t count, const Type* other, std::vector<const Type*> rest,
                             Convention convention = Convention::standard) {
        rest.insert(rest.begin(), count, other);
        const auto all = backend().lay_out_call(convention, {std::move(rest)}).parameters;
        return spelled({all.begin() + static_cast<std::ptrdiff_t>(count), all.end()});
    }

    std::deque<Type> types;
    const Type* byte = number(1);
    const Type* word = number(8);
    const Type* wide = number(16);
    const Type* single = number(4, Type::Kind::floating);
    const Type* real = number(8, Type::Kind::floating);
    const Type* pair = record({word, word});
    const Type* large = record({word, word, word});
};

TEST_F(Calls, IntegersAndFloatsTakeTheirOwnRegisters) {
    EXPECT_EQ(places({byte, real, word, single}), "x0 v0 x1 v1");
    EXPECT_EQ(after(7, word, {byte, byte, byte, real}), "x7 [sp] [sp+8] v0");
}

TEST_F(Calls, OnlyUpToFourFloatsOfOneSizeGoIntoVectorRegisters) {
    EXPECT_EQ(places({record({real, real, real, real}), word}), "v0:v1:v2:v3 x0");
    EXPECT_EQ(places({record({single, record({single, single})})}), "v0:v1:v2");
    EXPECT_EQ(places({record({real, word}), record({real, single, single})}), "x0:x1 x2:x3");
    EXPECT_EQ(places({record({single, single, single, single, single})}), "[x0]");
}

TEST_F(Calls, AValueThatFindsTooFewRegistersUsesUpItsKind) {
    EXPECT_EQ(after(7, word, {pair, word, real}), "[sp] [sp+16] v0");
    EXPECT_EQ(after(7, real, {record({real, real}), real, word}), "[sp] [sp+16] x0");
}

TEST_F(Calls, WhatIsAlignedTo16StartsAtAnEvenPlace) {
    EXPECT_EQ(places({byte, wide, record({wide})}), "x0 x2:x3 x4:x5");
    EXPECT_EQ(places({byte, record({wide})}), "x0 ?");  // it may be packed
    EXPECT_EQ(after(7, word, {wide, byte, wide}), "[sp] [sp+16] [sp+32]");
    Type* declared_so = record({word, word});
    declared_so->alignment_bytes = 16;
    EXPECT_EQ(places({byte, declared_so}), "x0 x1:x2");
}

TEST_F(Calls, LargeAndNonTrivialValuesArePassedByAddress) {
    Type* with_destructor = record({real});
    with_destructor->is_non_trivial = true;
    EXPECT_EQ(places({large, with_destructor}), "[x0] [x1]");
    EXPECT_EQ(after(9, word, {large}), "[[sp+8]]");
}

TEST_F(Calls, ALargeResultShiftsNoParameter) {
    const auto layout = backend().lay_out_call(Convention::standard, {{word}, {large}});
    EXPECT_EQ(spelled(layout.parameters), "x0");
    EXPECT_EQ(spelled(layout.results), "?");
    EXPECT_EQ(layout.registers, (std::vector{x(0), x(8)}));
    EXPECT_EQ(spelled(backend().lay_out_call(Convention::standard, {{}, {pair}}).results), "x0:x1");
}

TEST_F(Calls, NothingIsPlacedAfterATypeThatIsUnknown) {
    const Type declared = model::opaque_type("struct hidden");
    EXPECT_EQ(places({word, &declared, word}), "x0 ? ?");
}

TEST_F(Calls, GoTakesValuesApartAndKeepsAWordOfTheStack) {
    EXPECT_EQ(places({large, record({real, word})}, Convention::go_registers), "x0:x1:x2 v0:x3");
    EXPECT_EQ(after(15, word, {pair, word}, Convention::go_registers), "[sp+8] x15");
    const auto layout = backend().lay_out_call(Convention::go_stack, {{byte, byte}, {word}});
    EXPECT_EQ(spelled(layout.parameters), "[sp+8] [sp+9]");
    EXPECT_EQ(spelled(layout.results), "[sp+16]");
}

TEST_F(Calls, NumberedArgumentsGoOnToTheStack) {
    EXPECT_EQ(spelled({backend().nth_integer_argument(Convention::standard, 7),
                       backend().nth_integer_argument(Convention::standard, 9)}),
              "x7 [sp+8]");
}

TEST(Spills, TraceSlotsBackToTheirRegisters) {
    const std::vector<std::uint32_t> words = {0xa9bc7bfd,   // stp x29, x30, [sp, #-64]!
                                              0x910003fd,   // mov x29, sp
                                              0x12001c28,   // and w8, w1, #0xff
                                              0x39007fa8,   // strb w8, [x29, #31]
                                              0xfd0013e1,   // str d1, [sp, #32]
                                              0xa9030fe2,   // stp x2, x3, [sp, #48]
                                              0x1b047c84,   // mul w4, w4, w4
                                              0xb9002be4,   // str w4, [sp, #40]
                                              0x54000020,   // b.eq
                                              0xb9002fe5};  // str w5, [sp, #44]
    const machine::Spills spills = backend().spills_of(
        {reinterpret_cast<const std::uint8_t*>(words.data()), words.size() * 4});
    EXPECT_EQ(spelled({spills.at(-33, 1), spills.at(-32, 8), spills.at(-16, 16)}), "x1 v1 x2:x3");
    EXPECT_EQ(spills.at(-24, 4).front().gap, model::Gap::not_set_yet);
    EXPECT_EQ(spills.at(-20, 4).front().gap, model::Gap::not_set_yet);
}

TEST(UsdtOperands, AreRegistersConstantsOrMemory) {
    const auto read = [](std::string_view text) {
        const auto lookup = [](std::string_view name) {
            return name == "table" ? std::optional(model::LinkAddress{0x5000}) : std::nullopt;
        };
        return backend().usdt_operand(text, text, lookup).front();
    };
    EXPECT_EQ(spelled({{{read("w3")}}, {{read("[sp, 92]")}}, {{read("[x1]")}}}), "x3 [sp+92] [x1]");
    EXPECT_EQ(read("[x29, #-4]").term, Term::of(fp).plus(-4));
    EXPECT_EQ(read("-5").term, Term::constant(-5));
    EXPECT_EQ(read("[x0, #:lo12:table+8]").term, Term::of(model::LinkAddress{0x5008}));
    EXPECT_EQ(read("v0").gap, model::Gap::vector_register);
    for (const char* text : {"[x0, #:lo12:.LANCHOR2]", "[x0, x1, lsl 3]", "[", "[]", ""})
        EXPECT_EQ(read(text).kind, model::Fragment::Kind::missing) << text;
}

}  // namespace
}  // namespace upc::arm64
