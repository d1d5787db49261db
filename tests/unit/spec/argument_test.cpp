#include "uprobe-count/spec/argument.hpp"

#include <gtest/gtest.h>

namespace upc::spec {
namespace {

Result<std::vector<Argument>> parsed(const std::string& text) {
    return parse_arguments({text, 0, text.size()});
}

TEST(Argument, HasAKeyAPathAndACast) {
    const auto arguments = parsed("  ns::table[2].next->id:x16\tn=*p $retval->size ");
    ASSERT_TRUE(arguments);
    ASSERT_EQ(arguments->size(), 3);
    const Argument& first = arguments->front();
    EXPECT_EQ(first.key, "ns::table[2].next->id");
    EXPECT_EQ(first.variable, "ns::table");
    ASSERT_EQ(first.path.size(), 3);
    EXPECT_EQ(first.path[0].index, 2);
    EXPECT_EQ(first.path[2].span.covered(), "id");
    EXPECT_EQ(first.cast->size_bytes, 2);
    EXPECT_EQ((*arguments)[1].key, "n");
    EXPECT_EQ((*arguments)[1].path.size(), 1);
    EXPECT_EQ(arguments->back().kind, Argument::Kind::retval);
}

TEST(Argument, TakesFortransDesignatorsApart) {
    const auto arguments = parsed("g%u(-1, 2:5,:):x8 UBOUND(g%u, 2) size(3)");
    ASSERT_TRUE(arguments);
    ASSERT_EQ(arguments->size(), 3);
    const Argument& section = arguments->front();
    EXPECT_EQ(section.key, "g%u(-1, 2:5,:)");
    ASSERT_EQ(section.path.size(), 2);
    const std::vector<Subscript>& subscripts = section.path[1].subscripts;
    ASSERT_EQ(subscripts.size(), 3);
    EXPECT_EQ(subscripts[0].first, -1);
    EXPECT_EQ(subscripts[1].last, 5);
    EXPECT_TRUE(subscripts[2].is_range && !subscripts[2].first);
    EXPECT_EQ((*arguments)[1].inquiry, Argument::Inquiry::ubound);
    EXPECT_EQ((*arguments)[1].dimension, 2);
    EXPECT_EQ(arguments->back().variable, "size");
}

TEST(Argument, TakesTheKernelsFetchesApart) {
    const auto arguments = parsed("-8(+u0x10(%rdi)) $stack2 @ctx+4 %xmm0");
    ASSERT_TRUE(arguments);
    EXPECT_EQ((*arguments)[0].fetch.name, "rdi");
    EXPECT_EQ((*arguments)[0].fetch.offsets, (std::vector{16, -8}));
    EXPECT_EQ((*arguments)[1].fetch.offsets, std::vector{16});
    EXPECT_EQ((*arguments)[2].fetch.name, "ctx");
    EXPECT_EQ((*arguments)[2].fetch.number, 4);
    EXPECT_EQ((*arguments)[3].fetch.name, "xmm0");
}

TEST(Argument, UnderlinesMistakes) {
    // Each mistake is between < and >.
    for (std::string text :
         {"a<.>", "a<[1>", "a<+1>", "a:<u7>", "a:u8<[65]>", "a:<b9@0/8>", "<$params:u8>", "<=a>",
          "<+0x100000000>(%di)", "+8(<di>)", "<+8(%di>", "x=a <x=b>", "<7>", "a<(i)>", "a<()>",
          "a<(3:2)>", "a<(1>", "size(a<,0>)"}) {
        const std::size_t begin = text.find('<');
        const std::size_t end = text.find('>') - 1;
        std::erase_if(text, [](char c) { return c == '<' || c == '>'; });
        const auto arguments = parsed(text);
        ASSERT_FALSE(arguments) << text;
        EXPECT_EQ(arguments.error().span->begin, begin) << text;
        EXPECT_EQ(arguments.error().span->end, end) << text;
    }
}

}  // namespace
}  // namespace upc::spec
