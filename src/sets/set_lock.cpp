#include "set_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <thread>

#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::sets {
namespace {

// A blocking flock could neither say whom it waits for, nor end on a signal that is being held.
constexpr std::chrono::milliseconds lock_retry_pause{5};
// Commands take turns all the time, and a wait of less than half a second is not worth a message.
constexpr int retries_between_notices = 100;

LockHolder holder_of(const Descriptor& file) {
    LockHolder holder;
    for (const FileLock& lock : locks_on(file.get())) {
        if (lock.kind == "FLOCK" && !lock.is_waiting) holder.pid = lock.pid;
    }
    std::string arguments = read_proc(holder.pid, "cmdline");
    std::ranges::replace(arguments, '\0', ' ');
    holder.command = trim(arguments);
    const std::string status = read_proc(holder.pid, "status");
    holder.is_stopped =
        status.find("\nState:\tT") != status.npos || status.find("\nState:\tt") != status.npos;
    return holder;
}

}  // namespace

Result<std::unique_ptr<SetLock>> SetLock::acquire(const std::string& directory,
                                                  const OnWait& on_wait) {
    TRY_ASSIGN(Descriptor opened, open_file(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
    std::optional<LockHolder> announced;
    for (std::uint64_t retries = 1;; ++retries) {
        std::unique_ptr<SetLock> lock(new SetLock());
        if (::flock(opened.get(), LOCK_EX | LOCK_NB) == 0) {
            lock->directory_ = std::move(opened);
            return lock;
        }
        if (errno != EWOULDBLOCK) return errno_error("cannot lock {}", directory);
        lock.reset();
        if (process::is_interrupted()) return error("interrupted");
        if (retries % retries_between_notices == 0) {
            if (const LockHolder holder = holder_of(opened); holder != announced)
                on_wait(announced.emplace(holder));
        }
        std::this_thread::sleep_for(lock_retry_pause);
    }
}

}  // namespace upc::sets
