#include "overwrite_guard.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <set>

#include "uprobe-count/install/probed_file.hpp"
#include "uprobe-count/process/file_identity.hpp"
#include "uprobe-count/process/signals.hpp"

namespace upc::runs {
namespace {

// How long a writer may take to give up. More would only delay one that waits.
constexpr int writer_patience_ms = 50;

// Fails while anybody has the file open for writing, or is waiting to.
bool take_read_lease(const Descriptor& file) {
    return ::fcntl(file.get(), F_SETSIG, process::wake_signal) == 0 &&
           ::fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0;
}

}  // namespace

OverwriteGuard::OverwriteGuard(std::span<const model::ProbedBinary> binaries) {
    for (std::uint32_t index = 0; index < binaries.size(); ++index) {
        const model::ProbedBinary& binary = binaries[index];
        Result<Descriptor> opened = open_file(binary.open_path, O_RDONLY | O_NONBLOCK);
        if (!opened) continue;  // defining its probes fails too, and says why
        File& file = files_[index];
        file.descriptor = *std::move(opened);
        file.binary = {.open_path = fmt::format("/proc/self/fd/{}", file.descriptor.get()),
                       .build_id = binary.build_id,
                       .identity = binary.identity};
        file.is_leased = take_read_lease(file.descriptor);
        if (file.is_leased) continue;
        if (!writes_) writes_ = Descriptor(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
        file.watch = ::inotify_add_watch(writes_.get(), file.binary.open_path.c_str(), IN_MODIFY);
    }
}

std::vector<std::uint32_t> OverwriteGuard::find_overwritten() {
    std::set<int> written;
    inotify_event event = {};  // those of a file have no name after them
    while (writes_ && ::read(writes_.get(), &event, sizeof event) == sizeof event) {
        if ((event.mask & IN_MODIFY) != 0) written.insert(event.wd);
    }
    std::vector<std::uint32_t> found;
    for (auto& [index, file] : files_) {
        if (written.contains(file.watch) ||
            (file.is_leased ? has_writer(file) : has_changed(file))) {
            found.push_back(index);
        }
    }
    return found;
}

// `touch` breaks the lease too, but opens without waiting, and so is gone again at once.
bool OverwriteGuard::has_writer(File& file) {
    if (::fcntl(file.descriptor.get(), F_GETLEASE) == F_RDLCK) return false;
    for (int waited_ms = 0; !take_read_lease(file.descriptor); ++waited_ms) {
        if (waited_ms == writer_patience_ms) return true;
        ::usleep(1000);
    }
    // Only giving a lease up ends its break. If this process was stopped for long, the kernel has
    // done that, and the writer has come and gone.
    ::fcntl(file.descriptor.get(), F_SETLEASE, F_UNLCK);
    return !take_read_lease(file.descriptor) || has_changed(file);
}

// Also for writes that inotify does not see, such as another machine's.
bool OverwriteGuard::has_changed(File& file) {
    const std::optional<model::FileIdentity> now = process::identity_at(file.binary.open_path);
    if (!now || *now == file.binary.identity) return false;
    if (install::fate_of(file.binary) == install::FileFate::overwritten) return true;
    file.binary.identity = *now;
    return false;
}

}  // namespace upc::runs
