// What is made of the environment and of a set's ledger.
#include <gtest/gtest.h>

#include <algorithm>

#include "uprobe-count/control/host.hpp"
#include "uprobe-count/control/processes.hpp"
#include "uprobe-count/control/set_store.hpp"

namespace upc::control {
namespace {

constexpr std::uint64_t mib = 1U << 20U;

std::optional<Placement> placed(std::string words) {
    std::ranges::replace(words, ' ', '\0');
    return placement_in(words);
}

TEST(Launcher, AnMpiRankComesBeforeSlurms) {
    const auto placement = placed("SLURM_PROCID=1 SLURM_NTASKS=2 PMI_RANK=7 PMI_SIZE=8");
    EXPECT_EQ(placement->rank, 7);
    EXPECT_EQ(placement->ranks, 8U);
}

TEST(Launcher, ASlurmStepIsAJobOfItsOwn) {
    const auto placement = placed(
        "ENVIRONMENT=BATCH SLURM_PROCID=3 SLURM_JOB_ID=9 SLURM_STEP_ID=2 "
        "SLURM_STEP_TASKS_PER_NODE=4(x2),3");
    EXPECT_EQ(placement->job, "9.2");
    EXPECT_EQ(placement->local_ranks, 4U);
}

TEST(Launcher, ABatchScriptOrNonsenseIsNoRank) {
    EXPECT_FALSE(placed("ENVIRONMENT=BATCH SLURM_PROCID=0 SLURM_JOB_ID=9"));
    EXPECT_FALSE(placed("PMI_RANK=-1 PMIX_RANKS=2 SLURM_PROCID="));
}

TEST(Buffers, AllRanksTogetherKeepToTheirShare) {
    const Machine machine = {.memory_bytes = 65536 * mib, .cpus = 128};
    EXPECT_EQ(*choose_buffer_bytes({}, machine, {}), 16 * mib);
    const std::uint64_t each = *choose_buffer_bytes({}, machine, Placement{.local_ranks = 128});
    EXPECT_LE(each * 128 * 128, machine.memory_bytes / 20);
    EXPECT_GT(each * 128 * 128, machine.memory_bytes / 21);
}

TEST(Buffers, AWishIsGrantedUpToHalfOfTheMemory) {
    const Machine machine = {.memory_bytes = 1024 * mib, .cpus = 2};
    EXPECT_EQ(*choose_buffer_bytes(256 * mib, machine, {}), 256 * mib);
    EXPECT_FALSE(choose_buffer_bytes(257 * mib, machine, {}));
}

TEST(Ledger, ReadsBackAndNamesOnlyASet) {
    const Ledger ledger = {"upc_set_00ff", false, {3, 0, 9}, 12};
    const std::optional<Ledger> read = parse_ledger(format_ledger(ledger));
    EXPECT_EQ(read->baseline, ledger.baseline);
    EXPECT_EQ(read->stored_events, 12U);
    EXPECT_FALSE(read->hits_are_exact);
    EXPECT_FALSE(parse_ledger("probe_libc\nexact\n"));
    EXPECT_FALSE(parse_ledger("upc_set_/../x\nexact\n"));
}

}  // namespace
}  // namespace upc::control
