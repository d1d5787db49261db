// USDT semaphores that the kernel raises in the wrong place.
//
// A program tests a counter before it runs a USDT probe. When a process maps the file, the kernel
// raises that counter in the first writable mapping that holds its file offset (delayed_ref_ctr_inc
// in kernel/events/uprobes.c). lld packs segments so tightly that the RELRO segment, which is
// writable at that moment, maps the same page of the file. The real counter then stays 0, and the
// probe is silent. Raising it here also keeps the kernel's later decrement in balance.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/model/plan.hpp"

namespace upc::process {

struct ShadowedSemaphore {
    std::uint32_t binary = 0;
    std::uint64_t inode = 0;
    model::FileOffset offset;
    std::uint64_t distance = 0;  // from the start of the file's first mapping
    std::vector<model::FileOffset> sites;
    std::string row;
};

std::vector<ShadowedSemaphore> find_shadowed_semaphores(const model::Plan& plan,
                                                        std::span<const model::SiteIndex> sites);

// Sets those that read 0 in the process, and gives how many of them it has mapped.
std::size_t raise_semaphores(std::int32_t pid, std::span<const ShadowedSemaphore> semaphores);

// Whether the loader maps them all before this program's own code runs.
bool are_loaded_at_start(const std::string& program, const model::Plan& plan,
                         std::span<const ShadowedSemaphore> semaphores);
// Takes hold of a child that has not yet called exec. False if ptrace is not allowed.
bool ptrace_seize(std::int32_t pid);
// Steps it from one system call to the next until the semaphores are raised, and lets it go.
void step_until_raised(std::int32_t pid, std::span<const ShadowedSemaphore> semaphores);

// For the reader of statistics that may lack hits.
std::string describe(const ShadowedSemaphore& semaphore, const model::Plan& plan);

}  // namespace upc::process
