#include "uprobe-count/base/hash.hpp"

#include <gtest/gtest.h>

namespace upc {
namespace {

TEST(Fnv1a, GivesTheStandardValues) {
    EXPECT_EQ(fnv1a(""), 0xcbf29ce484222325);
    EXPECT_EQ(fnv1a("a"), 0xaf63dc4c8601ec8c);
    EXPECT_EQ(fnv1a("foobar"), 0x85944171f73967e8);
}

TEST(Fnv1a, TakesEveryByteAsUnsigned) {
    EXPECT_EQ(fnv1a({"\xff\0\x80", 3}), 0xf920891be415651e);
}

}  // namespace
}  // namespace upc
