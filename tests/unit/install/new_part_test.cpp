#include "uprobe-count/install/new_part.hpp"

#include <gtest/gtest.h>

namespace upc::install {
namespace {

constexpr std::uint64_t mib = 1U << 20U;

TEST(Buffers, AllRanksTogetherKeepToTheirShare) {
    const Machine machine = {.memory_bytes = 65536 * mib, .cpus = 128};
    EXPECT_EQ(*choose_buffer_bytes({}, machine, {}), 16 * mib);
    const std::uint64_t each =
        *choose_buffer_bytes({}, machine, process::Placement{.local_ranks = 128});
    EXPECT_LE(each * 128 * 128, machine.memory_bytes / 20);
    EXPECT_GT(each * 128 * 128, machine.memory_bytes / 21);
}

TEST(Buffers, AWishIsGrantedUpToHalfOfTheMemory) {
    const Machine machine = {.memory_bytes = 1024 * mib, .cpus = 2};
    EXPECT_EQ(*choose_buffer_bytes(256 * mib, machine, {}), 256 * mib);
    EXPECT_FALSE(choose_buffer_bytes(257 * mib, machine, {}));
}

}  // namespace
}  // namespace upc::install
