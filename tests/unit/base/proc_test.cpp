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

TEST(Mappings, MemoryWithoutAFileIsListedOnlyOnRequest) {
    constexpr std::string_view maps =
        "1000-3000 rw-p 00000000 00:00 0 \n"
        "3000-4000 rw-p 00000000 00:00 0       [anon:a/b]\n"
        "5000-6000 rw-p 00000000 00:00 0       [stack]\n";
    EXPECT_TRUE(parse_mappings(maps).empty());
    const std::vector<FileMapping> all = parse_all_mappings(maps);
    ASSERT_EQ(all.size(), 3U);
    EXPECT_EQ(all[0].path, "");
    EXPECT_EQ(all[2].path, "[stack]");
}

TEST(Locks, AWaiterBelongsToTheFileOfTheLockBeforeIt) {
    constexpr std::string_view listing =
        "1: LEASE  BREAKING  UNLCK 42 00:1a:731 0 EOF\n"
        "1: -> LEASE  BREAKER   WRITE 43 <none>:0 0 EOF\n"
        "2: FLOCK  ADVISORY  WRITE 44 00:1b:731 0 EOF\n"
        "3: LEASE  BREAKING  UNLCK 45 00:1a:9731 0 EOF\n"
        "3: -> LEASE  BREAKER   WRITE 46 <none>:0 0 EOF\n";
    const std::vector<FileLock> locks = parse_locks(listing, 0x1a, 731);
    ASSERT_EQ(locks.size(), 2U);
    EXPECT_FALSE(locks[0].is_waiting);
    EXPECT_TRUE(locks[1].is_waiting);
    EXPECT_EQ(locks[1].kind, "LEASE");
    EXPECT_EQ(locks[1].pid, 43);
    EXPECT_EQ(parse_locks(listing, 0x1c, 731).size(), 3U);
}

}  // namespace
}  // namespace upc
