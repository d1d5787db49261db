#include "uprobe-count/process/semaphores.hpp"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <map>

#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/file.hpp"
#include "uprobe-count/elf/loader.hpp"
#include "uprobe-count/process/file_identity.hpp"
#include "uprobe-count/process/processes.hpp"

namespace upc::process {
namespace {

// Far more than the loader makes for a thousand libraries.
constexpr int max_ptrace_stops = 200'000;

std::vector<elf::Segment> loaded_segments(const model::ProbedBinary& binary) {
    const Result<std::unique_ptr<elf::File>> file = elf::File::open(binary.open_path);
    return file ? (*file)->segments() : std::vector<elf::Segment>();
}

// Nothing if the kernel finds the right place by itself.
std::optional<std::uint64_t> distance_if_shadowed(std::span<const elf::Segment> segments,
                                                  std::uint64_t offset) {
    const std::uint64_t page_mask = ::sysconf(_SC_PAGESIZE) - 1;
    bool shadowed = false;
    for (const elf::Segment& segment : segments) {
        if (!segment.is_writable) continue;
        const std::uint64_t begin = segment.offset.value;
        const std::uint64_t end = begin + segment.size_bytes;
        if (begin <= offset && offset < end) {
            if (!shadowed) break;
            return segment.address.value + (offset - begin) -
                   (segments.front().address.value & ~page_mask);
        }
        shadowed |= (begin & ~page_mask) <= offset && offset <= ((end - 1) | page_mask);
    }
    return std::nullopt;
}

std::optional<std::uint64_t> address_in(std::span<const FileMapping> mappings,
                                        const ShadowedSemaphore& semaphore) {
    const auto is_start = [&](std::uint64_t address) {
        return std::ranges::any_of(mappings, [&](const FileMapping& first) {
            return first.begin == address && first.inode == semaphore.inode && first.offset == 0;
        });
    };
    for (const FileMapping& mapping : mappings) {
        const std::uint64_t within = semaphore.offset.value - mapping.offset;
        if (mapping.inode == semaphore.inode && mapping.writable &&
            within < mapping.end - mapping.begin &&
            is_start(mapping.begin + within - semaphore.distance)) {
            return mapping.begin + within;
        }
    }
    return std::nullopt;
}

// The kernel takes one off for each breakpoint that it removes, and a site has one in each mapping
// of its page.
std::uint16_t count_breakpoints(const Descriptor& memory, std::span<const FileMapping> mappings,
                                const ShadowedSemaphore& semaphore) {
    const Bytes breakpoint = backends::host().breakpoint();
    std::vector<std::uint8_t> code(breakpoint.size());
    std::uint16_t count = 0;
    for (const FileMapping& mapping : mappings) {
        for (const model::FileOffset site : semaphore.sites) {
            const std::uint64_t within = site.value - mapping.offset;
            if (mapping.inode != semaphore.inode || within >= mapping.end - mapping.begin) continue;
            const auto place = static_cast<off_t>(mapping.begin + within);
            if (::pread(memory.get(), code.data(), code.size(), place) <= 0) continue;
            if (std::ranges::equal(code, breakpoint)) ++count;
        }
    }
    return count;
}

}  // namespace

std::vector<ShadowedSemaphore> find_shadowed_semaphores(const model::Plan& plan,
                                                        std::span<const model::SiteIndex> sites) {
    std::map<std::uint32_t, std::vector<elf::Segment>> segments;
    std::vector<ShadowedSemaphore> found;
    for (const model::SiteIndex index : sites) {
        const model::Site& site = plan.sites[index];
        if (!site.semaphore || site.actions.empty()) continue;
        const model::ProbedBinary& binary = plan.binaries[site.binary];
        if (!segments.contains(site.binary)) segments[site.binary] = loaded_segments(binary);
        const auto distance = distance_if_shadowed(segments[site.binary], site.semaphore->value);
        if (!distance) continue;
        const auto known = std::ranges::find_if(found, [&](const ShadowedSemaphore& other) {
            return other.binary == site.binary && other.offset == *site.semaphore;
        });
        if (known != found.end()) {
            known->sites.push_back(site.offset);
        } else {
            found.push_back({site.binary,
                             model::probed_identity(binary).inode,
                             *site.semaphore,
                             *distance,
                             {site.offset},
                             plan.rows[site.actions.front().row].name});
        }
    }
    return found;
}

std::size_t raise_semaphores(std::int32_t pid, std::span<const ShadowedSemaphore> semaphores) {
    if (semaphores.empty()) return 0;
    // Opened first, so that it cannot come to mean the memory of a later exec.
    const Result<Descriptor> memory = open_file(fmt::format("/proc/{}/mem", pid), O_RDWR);
    if (!memory) return 0;
    const std::vector<FileMapping> mappings = mappings_of(pid);
    std::size_t mapped = 0;
    for (const ShadowedSemaphore& semaphore : semaphores) {
        const std::optional<std::uint64_t> address = address_in(mappings, semaphore);
        if (!address) continue;
        const auto place = static_cast<off_t>(*address);
        std::uint16_t count = 0;
        if (::pread(memory->get(), &count, sizeof count, place) != sizeof count) continue;
        ++mapped;
        if (count != 0) continue;
        count = count_breakpoints(*memory, mappings, semaphore);
        if (count != 0 && ::pwrite(memory->get(), &count, sizeof count, place) < 0) --mapped;
    }
    return mapped;
}

bool are_loaded_at_start(const std::string& program, const model::Plan& plan,
                         std::span<const ShadowedSemaphore> semaphores) {
    const Result<std::unique_ptr<elf::File>> file = elf::File::open(program);
    if (!file) return false;
    elf::SearchContext context = {.program = program};
    if (const char* path = std::getenv("LD_LIBRARY_PATH")) context.library_path = path;
    if (const char* preload = std::getenv("LD_PRELOAD")) context.preload = preload;
    const elf::Dependencies needed = elf::load_dependencies(**file, context);
    return std::ranges::all_of(semaphores, [&](const ShadowedSemaphore& semaphore) {
        const auto holds_it = [&](const std::unique_ptr<elf::File>& loaded) {
            return is_same_inode(loaded->identity(), plan.binaries[semaphore.binary].identity);
        };
        return holds_it(*file) || std::ranges::any_of(needed.libraries, holds_it);
    });
}

// A seized child gets no SIGTRAP at exec, so it runs on unharmed if this process is killed.
bool ptrace_seize(std::int32_t pid) {
    return ::ptrace(PTRACE_SEIZE, pid, 0L, long{PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD}) == 0;
}

void step_until_raised(std::int32_t pid, std::span<const ShadowedSemaphore> semaphores) {
    constexpr int at_system_call = SIGTRAP | 0x80;
    bool has_execed = false;
    for (int stops = 0;; ++stops) {
        // Only looks, so that the status of a child that has ended is left for its owner.
        siginfo_t change = {};
        if (::waitid(P_PID, pid, &change, WEXITED | WSTOPPED | WNOWAIT) != 0) return;
        int status = 0;
        if (change.si_code != CLD_TRAPPED || ::waitpid(pid, &status, 0) != pid) return;
        const int event = status >> 16;
        const long signal = event == 0 && WSTOPSIG(status) != at_system_call ? WSTOPSIG(status) : 0;
        has_execed |= event == PTRACE_EVENT_EXEC;
        if (event == PTRACE_EVENT_STOP || stops == max_ptrace_stops ||
            (has_execed && raise_semaphores(pid, semaphores) == semaphores.size())) {
            ::ptrace(PTRACE_DETACH, pid, 0L, signal);
            return;
        }
        ::ptrace(has_execed ? PTRACE_SYSCALL : PTRACE_CONT, pid, 0L, signal);
    }
}

std::string describe(const ShadowedSemaphore& semaphore, const model::Plan& plan) {
    return fmt::format(
        "{} may have missed hits: {} is laid out so that the kernel does not raise the probe's "
        "semaphore in a process that starts later. Give the program itself to `run`, probe it once "
        "it runs, or link it with -Wl,-z,separate-loadable-segments",
        semaphore.row, plan.binaries[semaphore.binary].path);
}

}  // namespace upc::process
