#include "uprobe-count/process/launcher.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace upc::process {
namespace {

std::optional<JobRank> placed(std::string words, const Ancestry& ancestry = {}) {
    std::ranges::replace(words, ' ', '\0');
    return job_rank_in(words, [&] { return ancestry; });
}

TEST(Launcher, AnMpiRankComesBeforeSlurms) {
    const auto job_rank = placed("SLURM_PROCID=1 SLURM_NTASKS=2 PMI_RANK=7 PMI_SIZE=8");
    EXPECT_EQ(job_rank->rank, 7);
    EXPECT_EQ(job_rank->ranks, 8U);
}

TEST(Launcher, ASlurmStepIsAJobOfItsOwn) {
    const auto job_rank = placed(
        "ENVIRONMENT=BATCH SLURM_PROCID=3 SLURM_JOB_ID=9 SLURM_STEP_ID=2 "
        "SLURM_STEP_TASKS_PER_NODE=4(x2),3");
    EXPECT_EQ(job_rank->job, "9.2");
    EXPECT_EQ(job_rank->local_ranks, 4U);
}

TEST(Launcher, ABatchScriptOrNonsenseIsNoRank) {
    EXPECT_FALSE(placed("ENVIRONMENT=BATCH SLURM_PROCID=0 SLURM_JOB_ID=9"));
    EXPECT_FALSE(placed("PMI_RANK=-1 PMIX_RANKS=2 SLURM_PROCID="));
}

TEST(Launcher, AnInteractiveSlurmShellIsNoRank) {
    const std::string shell = "SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_JOB_ID=9 ";
    const std::string srun_pty = shell + "SLURM_STEP_ID=0 SLURM_PTY_PORT=4000 ";
    Ancestry ancestry = {{{"7@1", {"slurmstepd: [9.0]"}}}, true};
    EXPECT_FALSE(placed(shell + "SLURM_STEP_ID=4294967290"));
    EXPECT_FALSE(placed(srun_pty, ancestry));
    const std::string with_pmix = srun_pty + "PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.9.0 ";
    EXPECT_FALSE(placed(with_pmix, ancestry));
    EXPECT_EQ(placed(with_pmix + "PMI_RANK=3 MPI_LOCALNRANKS=4", ancestry).value().rank, 3);
    ancestry.has_terminal = false;  // the first task of an srun that was typed there
    EXPECT_EQ(placed(srun_pty, ancestry).value().rank, 0);
}

TEST(Launcher, AnMpichJobIsKnownByItsProxy) {
    const auto job = [](int local_ranks, const char* proxy, const char* port) {
        const Ancestry ancestry = {
            {{"1@1", {"sh", "wrapper"}},
             {proxy, {"/usr/bin/hydra_pmi_proxy", "--control-port", port, "--proxy-id", proxy}}}};
        return placed(fmt::format("SLURM_JOB_ID=9 PMI_RANK=1 PMI_SIZE=4 MPI_LOCALNRANKS={}",
                                  local_ranks),
                      ancestry)
            .value()
            .job;
    };
    EXPECT_EQ(job(2, "5@5", "head:4000"), job(2, "6@6", "head:4000"));
    EXPECT_NE(job(2, "5@5", "head:4000"), job(2, "5@5", "head:4001"));
    EXPECT_NE(job(4, "5@5", "head:4000"), job(4, "6@6", "head:4000"));
}

}  // namespace
}  // namespace upc::process
