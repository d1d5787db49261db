#include "uprobe-count/types/decoder.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "src/types/record.hpp"
#include "uprobe-count/types/btf.hpp"
#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::types {
namespace {

using model::Operation;
using model::Recipe;
using model::Type;
using model::Value;
using model::ValuePiece;

Value decode(const Type& type, Recipe recipe, const std::vector<std::uint64_t>& words) {
    BtfWriter writer;
    recipe.type_id = writer.add(type);
    std::vector<Bytes> inputs;
    inputs.reserve(words.size());
    for (const std::uint64_t& word : words)
        inputs.emplace_back(reinterpret_cast<const std::uint8_t*>(&word), 8);
    return (*Decoder::create(writer.bytes(), x86_64::backend()))->decode(recipe, inputs, 0x1000);
}

std::string name_in(model::Enumerators enumerators, std::uint64_t number) {
    Type type = model::integer_type(4, true);
    type.kind = Type::Kind::enumeration;
    type.enumerators = std::make_shared<const model::Enumerators>(std::move(enumerators));
    return decode(type, {.pieces = {{.size_bits = 32}}}, {number}).text;
}

TEST(Decoder, JoinsPiecesAndKeepsWhatIsMissingToItsMember) {
    const Type half = model::integer_type(2, true);
    Type type{.kind = Type::Kind::structure,
              .size_bytes = 6,
              .members = {{"a", &half, 0}, {"b", &half, 16}, {"c", &half, 32}}};
    const model::Formula sum = {{Operation::input, 1}, {Operation::load_bias}, {Operation::add}};
    const Value value = decode(type,
                               {.pieces = {{.size_bits = 8, .from_bit = 8},
                                           {.offset_bits = 8, .size_bits = 8, .input = 1},
                                           {.source = ValuePiece::Source::missing,
                                            .offset_bits = 16,
                                            .size_bits = 16,
                                            .reason = "gone"},
                                           {.source = ValuePiece::Source::formula,
                                            .offset_bits = 32,
                                            .size_bits = 16,
                                            .formula = sum}}},
                               {0xaafebb, 0xff});
    ASSERT_EQ(value.children.size(), 3);
    EXPECT_EQ(value.children[0].integer, -2);
    EXPECT_EQ(value.children[1].text, "gone");
    EXPECT_EQ(value.children[2].integer, 0x10ff);
}

TEST(Decoder, AStringMayGoOnInAWordThatTheEndOfMemoryCut) {
    const auto read = [](std::uint64_t bytes_to_end, std::string window,
                         model::Formula length = {}) {
        window.insert(0, "the lead").resize(32);
        const std::array inputs = {bytes_of(window)};
        const Value value =
            Record{.inputs = inputs, .user_space_end = 1U << 20U, .may_cut_words = true}.text(
                {.address = {{Operation::constant, 0x8000 - bytes_to_end}},
                 .length = std::move(length),
                 .inputs = {0},
                 .lead_bytes = 8,
                 .limit_bytes = 16});
        return value.text + (value.kind == Value::Kind::string ? "" : "...");
    };
    EXPECT_EQ(read(3, "h"), "h...");
    EXPECT_EQ(read(3, "hi"), "hi");
    EXPECT_EQ(read(2, "h"), "h");
    EXPECT_EQ(read(11, "12345678"), "12345678...");
    EXPECT_EQ(read(11, "1234567"), "1234567");
    EXPECT_EQ(read(16, "12345678"), "12345678");
    EXPECT_EQ(read(2, "h", {{Operation::constant, 2}}), "h...");
    EXPECT_EQ(read(3, "h", {{Operation::constant, 1}}), "h");
}

TEST(Decoder, NamesFlagsButNotGapsInASequence) {
    EXPECT_EQ(name_in({{"NONE", 0}, {"R", 1}, {"W", 2}, {"X", 4}, {"ALL", 7}}, 5), "R|X");
    EXPECT_EQ(name_in({{"R", 1}, {"W", 2}}, 5), "");
    EXPECT_EQ(name_in({{"A", 0}, {"B", 1}, {"C", 2}, {"D", 3}, {"E", 4}}, 6), "");
    EXPECT_EQ(name_in({{"BAD", -1}}, 0xffffffff), "BAD");
}

TEST(Decoder, TrustsNoRecipe) {
    const Type type = model::integer_type(8, false);
    const model::Formula by_zero = {{Operation::input}, {Operation::constant}, {Operation::divide}};
    for (const ValuePiece& piece :
         {ValuePiece{.size_bits = 64, .input = 9}, ValuePiece{.size_bits = 64, .from_bit = 1},
          ValuePiece{.size_bits = 63},
          ValuePiece{.source = ValuePiece::Source::formula,
          .size_bits = 64,
          .formula = {{Operation::add}}},
          ValuePiece{.source = ValuePiece::Source::formula, .size_bits = 64, .formula = by_zero}}) {
        EXPECT_EQ(decode(type, {.pieces = {piece}}, {1}).kind, Value::Kind::unavailable);
    }
    EXPECT_FALSE(Decoder::create("not BTF at all, though long enough", x86_64::backend()));
}

TEST(Decoder, ReadsWideFloatsWithoutTheHostsTypes) {
    const auto number = [](const char* name, std::uint64_t low, std::uint64_t high) {
        Type type = model::integer_type(16, false);
        type.kind = Type::Kind::floating;
        type.name = name;
        const Recipe recipe{
            .pieces = {{.size_bits = 64}, {.offset_bits = 64, .size_bits = 64, .input = 1}}};
        return decode(type, recipe, {low, high}).floating;
    };
    EXPECT_EQ(number("long double", 0xa000'0000'0000'0000, 0xdead'c000), -2.5);
    EXPECT_EQ(number("long double", 0xcccc'cccc'cccc'cccd, 0x3ffb), 0.1);
    EXPECT_EQ(number("long double", 0, 0), 0);
    EXPECT_EQ(number("long double", 0x8000'0000'0000'0000, 0x7fff), INFINITY);
    EXPECT_TRUE(std::isnan(number("long double", 0xc000'0000'0000'0000, 0x7fff)));
    EXPECT_EQ(number("_Float128", 0, 0xc000'4000'0000'0000), -2.5);
    EXPECT_EQ(number("_Float128", 0x9999'9999'9999'999a, 0x3ffb'9999'9999'9999), 0.1);
}

}  // namespace
}  // namespace upc::types
