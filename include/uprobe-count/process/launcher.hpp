// What an MPI or Slurm launcher tells a process, through its environment and its ancestors.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace upc::process {

struct JobRank {
    std::int64_t rank = 0;
    std::string job;                           // the same for all its ranks, and never empty
    std::optional<std::uint64_t> ranks;        // in the job
    std::optional<std::uint64_t> local_ranks;  // on this machine
    bool job_is_named = true;                  // or else other jobs may have the same `job`
};

struct Ancestry {
    struct Process {
        std::string identity;  // which no other process of this machine has had since its boot
        std::vector<std::string> arguments;
    };
    std::vector<Process> ancestors;  // the parent first
    bool has_terminal = false;
};
// Called only where the environment does not say enough.
using AncestryReader = std::function<Ancestry()>;

// Takes NAME=VALUE entries that end in NUL, as /proc/PID/environ has them.
std::optional<std::string_view> variable_in(std::string_view environment, std::string_view name);
std::string own_environment();

// These give nothing for a process that is no rank.
std::optional<JobRank> job_rank_in(std::string_view environment, const AncestryReader& ancestry);
std::optional<JobRank> own_job_rank();
std::optional<std::int64_t> rank_of(std::int32_t pid);

}  // namespace upc::process
