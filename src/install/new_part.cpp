#include "uprobe-count/install/new_part.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/recording/ring_pages.hpp"

namespace upc::install {
namespace {

// A core that does nothing but hit probes fills this in about half a second. Less loses records
// when the reader waits for a disk or a grace period; more takes longer to allocate than it is
// worth.
constexpr std::uint64_t default_buffer_bytes = 16U << 20U;
constexpr std::uint64_t min_buffer_bytes = 8U << 10U;
constexpr std::uint64_t memory_share_divisor = 20;

std::uint64_t ranks_here(const HostSize& host, const std::optional<process::JobRank>& job_rank) {
    if (!job_rank) return 1;
    // Where the launcher does not say, assume the worst that is likely.
    const std::uint64_t likely = std::max<std::uint64_t>(host.cpus, 32);
    const std::uint64_t guess = std::min(job_rank->ranks.value_or(likely), likely);
    return std::max<std::uint64_t>(job_rank->local_ranks.value_or(guess), 1);
}

}  // namespace

void stamp_start(model::Origin& origin) {
    const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
    origin.start_wall_ns = std::chrono::duration_cast<std::chrono::nanoseconds>(since_1970).count();
    origin.start_ns = process::kernel_now_ns();
}

Result<model::Part> describe_part(const tracefs::Instance& instance,
                                  std::optional<std::uint64_t> buffer_bytes,
                                  const std::optional<process::JobRank>& job_rank) {
    const HostSize host = {
        .memory_bytes =
            static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE)),
        .cpus = static_cast<std::uint64_t>(std::max(::sysconf(_SC_NPROCESSORS_ONLN), 1L))};
    model::Part part;
    TRY_ASSIGN(part.buffer_bytes, choose_buffer_bytes(buffer_bytes, host, job_rank));

    TRY(instance.prepare());
    // The kernel's least is two pages.
    part.buffer_bytes = std::max(part.buffer_bytes, std::uint64_t{2} * instance.page_bytes());
    part.page_bytes = recording::RingPages::page_bytes;
    part.memory_page_bytes = ::sysconf(_SC_PAGESIZE);
    part.signature_mask = backends::host().signature_mask_on_this_system();
    TRY_ASSIGN(part.header_page, instance.read("events/header_page"));
    if (instance.page_bytes() != part.page_bytes) {
        part.header_page = recording::RingPages::header_page;  // BufferReader packs them again
    }

    utsname system = {};
    ::uname(&system);
    part.origin.host = system.nodename;
    part.origin.kernel = system.release;
    if (job_rank) {
        part.origin.job = job_rank->job;
        part.origin.rank = job_rank->rank;
        part.origin.job_ranks = job_rank->ranks;
    }
    stamp_start(part.origin);
    return part;
}

Result<model::Part> begin_part(const tracefs::Instance& instance,
                               std::optional<std::uint64_t> buffer_bytes) {
    TRY_ASSIGN(model::Part part, describe_part(instance, buffer_bytes, std::nullopt));
    TRY(instance.prepare_buffer(part.buffer_bytes));
    stamp_start(part.origin);
    return part;
}

Result<std::uint64_t> choose_buffer_bytes(std::optional<std::uint64_t> requested,
                                          const HostSize& host,
                                          const std::optional<process::JobRank>& job_rank) {
    const std::uint64_t ranks = ranks_here(host, job_rank);
    const std::uint64_t memory_per_buffer = host.memory_bytes / (ranks * host.cpus);
    if (requested && *requested > memory_per_buffer / 2) {
        return error("a buffer of {} for each of {}{} would take more than half of the memory",
                     format_size(*requested), plural(host.cpus, "CPU"),
                     ranks > 1 ? " and " + plural(ranks, "rank") : "")
            .hint(fmt::format("the most here is --buffer-size {}K", memory_per_buffer / 2 / 1024));
    }
    // Ranks that share a CPU fill their buffers that much more slowly.
    const std::uint64_t per_rank = default_buffer_bytes * std::min(host.cpus * 4, ranks) / ranks;
    const std::uint64_t chosen =
        requested.value_or(std::min(per_rank, memory_per_buffer / memory_share_divisor));
    return std::max(chosen / 4096 * 4096, min_buffer_bytes);
}

}  // namespace upc::install
