#include "uprobe-count/types/decoder.hpp"

#include <gtest/gtest.h>

#include "uprobe-count/types/btf.hpp"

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
    return (*Decoder::create(writer.bytes()))->decode(recipe, inputs, 0x1000);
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
    EXPECT_FALSE(Decoder::create("not BTF at all, though long enough"));
}

}  // namespace
}  // namespace upc::types
