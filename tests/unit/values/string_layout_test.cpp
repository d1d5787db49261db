#include "src/values/string_layout.hpp"

#include <gtest/gtest.h>

#include "sample_types.hpp"

namespace upc::values {
namespace {

TEST(StringLayout, OnlyAPointerToCharIsACString) {
    SampleTypes types;
    EXPECT_EQ(string_layout_of(types.store().string()).value().kind,
              StringLayout::Kind::terminated);
    EXPECT_FALSE(string_layout_of(types.node_pointer()));
}

TEST(StringLayout, TheMembersOfAStringClassAreFoundAtAnyOffset) {
    SampleTypes types;
    const std::vector<model::Member> members = {{"_M_len", &types.store().integer(8, false), 0},
                                                {"_M_str", &types.store().string(), 64}};
    const StringLayout layout =
        string_layout_of(types.record("basic_string_view<char, traits>", 16, members)).value();
    EXPECT_EQ(layout.kind, StringLayout::Kind::counted);
    EXPECT_EQ(layout.pointer_offset_bits, 64U);
    EXPECT_EQ(layout.length_offset_bits, 0U);
    EXPECT_FALSE(string_layout_of(types.record("basic_string_view<wchar_t, traits>", 16, members)));
    EXPECT_FALSE(string_layout_of(types.record("buffer", 16, members)));
}

}  // namespace
}  // namespace upc::values
