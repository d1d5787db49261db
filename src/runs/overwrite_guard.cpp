#include "overwrite_guard.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <set>

#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/process/signals.hpp"

namespace upc::runs {
namespace {

// How long to wait for a lease that is refused although no writer is seen. Less may not be enough
// for another run to give up its broken one; meanwhile no records are read.
constexpr std::uint64_t lease_patience_ns = 50'000'000;
// A writer leaves the list of waiters for a moment whenever another run gives its lease up.
constexpr int min_attempts = 3;

// Whether `attempt` succeeded in time.
bool retry_briefly(const std::function<bool()>& attempt) {
    const std::uint64_t deadline_ns = monotonic_ns() + lease_patience_ns;
    for (int made = 0; made < min_attempts || monotonic_ns() < deadline_ns; ++made) {
        if (attempt()) return true;
        ::usleep(1000);
    }
    return false;
}

bool breaks_a_lease(const FileLock& lock) {
    return lock.is_waiting && lock.kind == "LEASE";
}

}  // namespace

OverwriteGuard::OverwriteGuard(std::span<const model::ProbedBinary> binaries) {
    for (std::uint32_t index = 0; index < binaries.size(); ++index) {
        Result<Descriptor> opened =
            open_file(model::probed_path(binaries[index]), O_RDONLY | O_NONBLOCK);
        if (!opened) continue;  // defining its probes fails too, and says why
        const std::string path = fmt::format("/proc/self/fd/{}", opened->get());
        GuardedFile file = {*std::move(opened), path, {binaries[index], path}};
        if (!take_lease(file)) give_up_lease(file);
        files_.emplace(index, std::move(file));
    }
}

// Fails while anybody has the file open for writing or is waiting to, and while another process
// has a broken lease on it.
bool OverwriteGuard::take_lease(GuardedFile& file) {
    const bool is_taken = ::fcntl(file.descriptor.get(), F_SETSIG, process::wake_signal) == 0 &&
                          ::fcntl(file.descriptor.get(), F_SETLEASE, F_RDLCK) == 0;
    file.can_be_leased = is_taken || errno == EAGAIN;
    file.is_leased |= is_taken;
    return is_taken;
}

// Inotify takes over first, so that no write goes unseen. It is not used all the time, because a
// user has few instances of it, and closing one waits for a grace period.
void OverwriteGuard::give_up_lease(GuardedFile& file) {
    if (!writes_) writes_ = Descriptor(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    file.watch = ::inotify_add_watch(writes_.get(), file.path.c_str(), IN_MODIFY);
    ::fcntl(file.descriptor.get(), F_SETLEASE, F_UNLCK);
    file.is_leased = false;
}

void OverwriteGuard::give_up_leases() {
    for (auto& [index, file] : files_) give_up_lease(file);
}

std::vector<std::uint32_t> OverwriteGuard::find_overwritten() {
    std::set<std::uint32_t> found;
    for (auto& [index, file] : files_) {
        if (!file.is_leased && file.can_be_leased) take_lease(file);
        if (file.is_leased && has_waiting_writer(file)) found.insert(index);
    }
    std::set<int> written;
    inotify_event event = {};  // those of a file have no name after them
    while (writes_ && ::read(writes_.get(), &event, sizeof event) == sizeof event) {
        if ((event.mask & IN_MODIFY) != 0) written.insert(event.wd);
    }
    for (auto& [index, file] : files_) {
        // Inotify does not see another machine's writes, nor is it always to be had.
        if (written.contains(file.watch) || file.checker.fate() == install::FileFate::overwritten) {
            found.insert(index);
        }
        if (file.is_leased && file.watch >= 0) {
            ::inotify_rm_watch(writes_.get(), std::exchange(file.watch, -1));
        }
    }
    return {found.begin(), found.end()};
}

// `touch` breaks the lease too, but opens without waiting, and so is gone again at once.
bool OverwriteGuard::has_waiting_writer(GuardedFile& file) {
    if (::fcntl(file.descriptor.get(), F_GETLEASE) == F_RDLCK) return false;
    bool has_writer = false;
    const bool is_settled = retry_briefly([&] {
        if (take_lease(file)) return true;
        has_writer = std::ranges::any_of(locks_on(file.descriptor.get()), breaks_a_lease);
        return has_writer;
    });
    if (has_writer) return true;
    // Only giving a lease up ends its break.
    if (is_settled) {
        ::fcntl(file.descriptor.get(), F_SETLEASE, F_UNLCK);
        if (take_lease(file)) return false;
    }
    give_up_lease(file);
    retry_briefly([&] { return take_lease(file); });
    return false;
}

}  // namespace upc::runs
