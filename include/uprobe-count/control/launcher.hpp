// What an MPI or Slurm launcher tells a process through its environment.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace upc::control {

struct Placement {
    std::int64_t rank = 0;
    std::string job;                           // the same for all its ranks, and never empty
    std::optional<std::uint64_t> ranks;        // in the job
    std::optional<std::uint64_t> local_ranks;  // on this machine
};

// Takes NAME=VALUE entries that end in NUL, as /proc/PID/environ has them.
std::optional<std::string_view> variable_in(std::string_view environment, std::string_view name);
// Nothing for a process that is no rank.
std::optional<Placement> placement_in(std::string_view environment);
std::optional<Placement> own_placement();

}  // namespace upc::control
