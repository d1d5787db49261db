// Begins a part: says where it is recorded, and sets up the instance that records it.
#pragma once

#include <cstdint>
#include <optional>

#include "uprobe-count/model/part.hpp"
#include "uprobe-count/process/launcher.hpp"
#include "uprobe-count/tracefs/instance.hpp"

namespace upc::install {

// Sets a part's start to now.
void stamp_start(model::Origin& origin);
// Gives a part that says where and how it will be recorded, and sets the instance's options.
Result<model::Part> describe_part(const tracefs::Instance& instance,
                                  std::optional<std::uint64_t> buffer_bytes,
                                  const std::optional<process::JobRank>& job_rank);
// That, and Instance::prepare_buffer() for it.
Result<model::Part> begin_part(const tracefs::Instance& instance,
                               std::optional<std::uint64_t> buffer_bytes);

struct HostSize {
    std::uint64_t memory_bytes = 0;
    std::uint64_t cpus = 1;
};

// The size for each CPU. By default the buffers of all a machine's ranks take at most a twentieth
// of its memory. A request that would take more than half of it is refused.
Result<std::uint64_t> choose_buffer_bytes(std::optional<std::uint64_t> requested,
                                          const HostSize& host,
                                          const std::optional<process::JobRank>& job_rank);

}  // namespace upc::install
