#include "uprobe-count/install/new_part.hpp"

#include <gtest/gtest.h>

namespace upc::install {
namespace {

constexpr std::uint64_t mib = 1U << 20U;

TEST(Buffers, AllRanksTogetherKeepToTheirShare) {
    const HostSize host = {.memory_bytes = 65536 * mib, .cpus = 128};
    EXPECT_EQ(*choose_buffer_bytes({}, host, {}), 16 * mib);
    const std::uint64_t each = *choose_buffer_bytes({}, host, process::JobRank{.local_ranks = 128});
    EXPECT_LE(each * 128 * 128, host.memory_bytes / 20);
    EXPECT_GT(each * 128 * 128, host.memory_bytes / 21);
}

TEST(Buffers, AWishIsGrantedUpToHalfOfTheMemory) {
    const HostSize host = {.memory_bytes = 1024 * mib, .cpus = 2};
    EXPECT_EQ(*choose_buffer_bytes(256 * mib, host, {}), 256 * mib);
    EXPECT_FALSE(choose_buffer_bytes(257 * mib, host, {}));
}

}  // namespace
}  // namespace upc::install
