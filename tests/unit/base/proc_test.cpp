#include "uprobe-count/base/proc.hpp"

#include <gtest/gtest.h>

namespace upc {
namespace {

TEST(Mappings, PathsMayHaveSpacesAndBeDeleted) {
    const std::vector<FileMapping> mappings = parse_mappings(
        "1000-3000 r-xp 00002000 fe:00 42      /opt/my app (deleted)\n"
        "3000-4000 rw-p 00000000 00:00 0       [heap]\n");
    ASSERT_EQ(mappings.size(), 1U);
    EXPECT_EQ(mappings[0].path, "/opt/my app");
    EXPECT_EQ(mappings[0].end, 0x3000U);
    EXPECT_EQ(mappings[0].offset, 0x2000U);
    EXPECT_TRUE(mappings[0].deleted && mappings[0].executable && !mappings[0].writable);
}

}  // namespace
}  // namespace upc
