#include "uprobe-count/process/private_copies.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <functional>
#include <future>
#include <system_error>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/process/file_identity.hpp"

namespace upc::process {
namespace {

// Any directory would do that is sure to exist and holds no binary.
constexpr const char* copies_mount_point = "/proc";

// OPEN_TREE_CLONE and MOVE_MOUNT_F_EMPTY_PATH, which glibc lacks before 2.36.
constexpr unsigned clone_the_tree = 1;
constexpr unsigned move_by_descriptor = 4;

// A thread can change its mount namespace and leave the rest of the process in the old one.
Result<> on_another_thread(const std::function<Result<>()>& work) {
    const auto detached_work = [&]() -> Result<> {
        // Past `ulimit -f` a write must only fail. The signal goes with the thread.
        sigset_t too_large;
        ::sigemptyset(&too_large);
        ::sigaddset(&too_large, SIGXFSZ);
        ::pthread_sigmask(SIG_BLOCK, &too_large, nullptr);
        if (::unshare(CLONE_FS) != 0) return errno_error("cannot make a mount namespace");
        return work();
    };
    try {
        return std::async(std::launch::async, detached_work).get();
    } catch (const std::system_error& failure) {
        return system_error(failure.code().value(), "cannot start a thread");
    }
}

// A tmpfs lacks some kinds. Only those that decide who may do what are a reason to fail.
Result<> copy_extended_attributes(const Descriptor& from, const Descriptor& to) {
    constexpr std::size_t max_bytes = 64U << 10U;  // the kernel's limit, of a value and of the list
    std::string names(max_bytes, '\0');
    names.resize(std::max<ssize_t>(::flistxattr(from.get(), names.data(), names.size()), 0));
    std::string value(max_bytes, '\0');
    for (const std::string_view listed : split(names, '\0')) {
        const std::string name(listed);
        const ssize_t size = ::fgetxattr(from.get(), name.c_str(), value.data(), value.size());
        if (size < 0 || ::fsetxattr(to.get(), name.c_str(), value.data(), size, 0) == 0) continue;
        if (name == "security.capability" || name == "security.selinux" ||
            name == "system.posix_acl_access") {
            return errno_error("cannot give a copy the attribute {}", name);
        }
    }
    return {};
}

Result<> copy_file(const Descriptor& from, const std::string& name, const std::string& to_path) {
    TRY_ASSIGN(const Descriptor to, open_file(to_path, O_WRONLY | O_CREAT | O_EXCL));
    constexpr std::size_t step_bytes = 1U << 30U;
    ssize_t sent = 0;
    while ((sent = TEMP_FAILURE_RETRY(::sendfile(to.get(), from.get(), nullptr, step_bytes))) > 0) {
    }
    struct stat status = {};
    // In this order, since a new owner takes the set-user-ID bit and the capabilities away.
    if (sent < 0 || ::fstat(from.get(), &status) != 0 ||
        ::fchown(to.get(), status.st_uid, status.st_gid) != 0 ||
        ::fchmod(to.get(), status.st_mode & ALLPERMS) != 0 ||
        ::futimens(to.get(), std::array{status.st_atim, status.st_mtim}.data()) != 0) {
        return errno_error("cannot copy {}", name);
    }
    return copy_extended_attributes(from, to);
}

// Read-only, since what the command wrote to a copy would be lost with it. And a copy must not be
// able to do what its original's mount forbids.
Result<> restrict_copy(const Descriptor& original, const std::string& copy) {
    struct statvfs mounted = {};
    if (::fstatvfs(original.get(), &mounted) != 0) return errno_error("cannot examine a mount");
    unsigned long flags = MS_REMOUNT | MS_BIND | MS_RDONLY;
    if ((mounted.f_flag & ST_NOSUID) != 0) flags |= MS_NOSUID;
    if ((mounted.f_flag & ST_NOEXEC) != 0) flags |= MS_NOEXEC;
    if (::mount(copy.c_str(), copy.c_str(), nullptr, MS_BIND, nullptr) != 0 ||
        ::mount(nullptr, copy.c_str(), nullptr, flags, nullptr) != 0) {
        return errno_error("cannot mount a copy");
    }
    return {};
}

// A mount on a shared one would show in every namespace. Only the mount that holds the file stops
// sharing, so that whatever the command mounts on the others is seen outside as usual.
Result<> stop_propagation(const std::string& file) {
    for (std::filesystem::path place = file;; place = place.parent_path()) {
        if (::mount(nullptr, place.c_str(), nullptr, MS_SLAVE, nullptr) == 0) return {};
        const bool is_no_mount_point = errno == EINVAL;
        if (!is_no_mount_point || !place.has_relative_path()) {
            return errno_error("cannot keep a mount on {} private", file);
        }
    }
}

}  // namespace

PrivateCopies::PrivateCopies(const model::Plan& plan, Descriptor mount_namespace,
                             Descriptor directory)
    : namespace_(std::move(mount_namespace)), directory_(std::move(directory)) {
    for (const model::ProbedBinary& binary : plan.binaries) {
        if (binary.copy) paths_.push_back(binary.path);
    }
}

Result<PrivateCopies> PrivateCopies::make(std::span<model::ProbedBinary* const> binaries) {
    PrivateCopies copies;
    TRY(on_another_thread([&] { return copies.fill(binaries); }));
    TRY(on_another_thread([&] { return copies.bind(); }));
    std::vector<model::PrivateCopy> made;
    for (std::size_t index = 0; index < binaries.size(); ++index) {
        const model::ProbedBinary& binary = *binaries[index];
        std::string path = fmt::format("/proc/self/fd/{}", copies.files_[index].get());
        const std::optional<model::FileIdentity> identity = identity_at(path);
        if (!identity || identity_at(binary.path) != binary.identity) {
            return error("{} changed while it was being copied", binary.path);
        }
        made.push_back({*identity, std::move(path)});
    }
    for (std::size_t index = 0; index < binaries.size(); ++index)
        binaries[index]->copy = made[index];
    return copies;
}

Result<> PrivateCopies::fill(std::span<model::ProbedBinary* const> binaries) {
    if (::unshare(CLONE_NEWNS) != 0) return errno_error("cannot make a mount namespace");
    TRY_ASSIGN(namespace_, open_file("/proc/thread-self/ns/mnt", O_RDONLY));
    if (::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0 ||
        ::mount("uprobe-count", copies_mount_point, "tmpfs", 0, "mode=700") != 0) {
        return errno_error("cannot mount a private tmpfs");
    }
    TRY_ASSIGN(directory_, open_file(copies_mount_point, O_RDONLY | O_DIRECTORY));
    for (const model::ProbedBinary* const binary : binaries) {
        const std::string copy = fmt::format("{}/{}", copies_mount_point, paths_.size());
        TRY_ASSIGN(const Descriptor original, open_file(binary->path, O_RDONLY));
        TRY(copy_file(original, binary->path, copy));
        TRY(restrict_copy(original, copy));
        TRY_ASSIGN(files_.emplace_back(), open_file(copy, O_RDONLY));
        paths_.push_back(binary->path);
    }
    return {};
}

Result<> PrivateCopies::bind() const {
    // A mount can be cloned only from within its namespace.
    std::vector<Descriptor> mounts;
    TRY(on_another_thread([&]() -> Result<> {
        if (::setns(namespace_.get(), CLONE_NEWNS) != 0) {
            return errno_error("cannot enter a mount namespace");
        }
        for (const std::string& path : paths_) {
            const std::string name = std::to_string(mounts.size());
            const long mount = ::syscall(SYS_open_tree, directory_.get(), name.c_str(),
                                         clone_the_tree | O_CLOEXEC);
            if (mount < 0) return errno_error("cannot mount the copy of {}", path);
            mounts.emplace_back(static_cast<int>(mount));
        }
        return {};
    }));
    if (::unshare(CLONE_NEWNS) != 0) return errno_error("cannot make a mount namespace");
    for (std::size_t index = 0; index < paths_.size(); ++index) {
        const std::string& path = paths_[index];
        TRY(stop_propagation(path));
        if (::syscall(SYS_move_mount, mounts[index].get(), "", AT_FDCWD, path.c_str(),
                      move_by_descriptor) != 0) {
            return errno_error("cannot mount a copy on {}", path);
        }
    }
    return {};
}

}  // namespace upc::process
