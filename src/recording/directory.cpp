#include "directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "layout.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc::recording {

Result<Directory> Directory::open(const std::string& path) {
    Directory directory;
    directory.path_ = path;
    TRY_ASSIGN(directory.descriptor_, open_file(path, O_RDONLY | O_DIRECTORY));
    return directory;
}

Result<Directory> Directory::make(const std::string& path, std::optional<FileOwner> owner,
                                  const std::optional<FirstFile>& first, bool& made) {
    made = false;
    Result<Directory> directory = open(path);
    if (!directory && directory.error().error_number == ENOENT && !path.empty() && path != ".") {
        std::filesystem::path whole(path);
        if (!whole.has_filename()) whole = whole.parent_path();
        const std::string above = whole.has_parent_path() ? whole.parent_path().string() : ".";
        TRY_ASSIGN(const Directory parent, make(above, owner, std::nullopt, made));
        const Result<> placed = parent.place_directory(whole.filename(), first);
        made = static_cast<bool>(placed);
        // Another rank of the job may have been quicker, which serves as well.
        directory = open(path);
        if (!directory && !placed)
            return system_error(placed.error().error_number, "cannot make " + path);
    }
    if (directory) directory->owner_ = owner;
    return directory;
}

Result<> Directory::place_directory(const std::string& name,
                                    const std::optional<FirstFile>& first) const {
    if (!first) return make_directory(name);
    // Ranks on several hosts may be here at once, with the same pid.
    const std::string draft = fmt::format("{}{}-{}", draft_prefix, ::getpid(), monotonic_ns());
    TRY_ASSIGN(const Directory directory, make_directory(draft));
    Result<> placed = directory.replace(first->name, first->contents);
    if (placed) placed = rename(draft, name);
    if (!placed) (void)remove(draft);
    return placed;
}

Diagnostic Directory::failure(std::string_view verb, const std::string& name) const {
    const int cause = errno;
    return system_error(cause, fmt::format("cannot {} {}/{}", verb, path_, name));
}

Result<Descriptor> Directory::open_at(const std::string& name, int flags) const {
    Descriptor file(::openat(descriptor_.get(), name.c_str(),
                             flags | O_NOFOLLOW | O_CLOEXEC | O_NONBLOCK, 0600));
    if (!file) return failure("open", name);
    return file;
}

Result<> Directory::hand_over(const Descriptor& file, const std::string& name) const {
    // Some file systems have no owners, and some deny root this; the recording is still good.
    if (owner_ && ::fchown(file.get(), owner_->user, owner_->group) != 0 && errno != EPERM &&
        errno != EINVAL) {
        return failure("set the owner of", name);
    }
    return {};
}

Result<std::vector<std::string>> Directory::names() const {
    return names_in(descriptor_.get(), path_);
}

Descriptor Directory::lock() const {
    Descriptor held(::openat(descriptor_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    // Where a network file system has no locks, the ranks still make their parts atomically.
    while (::flock(held.get(), LOCK_EX) != 0 && errno == EINTR) continue;
    return held;
}

// By a file, since NFS shows the lock of a directory to one machine only.
Result<Descriptor> Directory::mark_in_use() const {
    TRY_ASSIGN(Descriptor file, open_to_append(in_use_name));
    ::flock(file.get(), LOCK_EX | LOCK_NB);  // a file system without locks does without
    return file;
}

bool Directory::is_in_use() const {
    const Result<Descriptor> file = open_at(in_use_name, O_RDONLY);
    return file && ::flock(file->get(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool Directory::is_marked_in_use() const {
    return static_cast<bool>(open_at(in_use_name, O_RDONLY));
}

bool Directory::is_abandoned() const {
    const Result<Descriptor> file = open_at(in_use_name, O_RDONLY);
    return file && ::flock(file->get(), LOCK_SH | LOCK_NB) == 0;
}

Result<Directory> Directory::open_directory(const std::string& name) const {
    Directory directory;
    directory.path_ = path_ + "/" + name;
    directory.owner_ = owner_;
    TRY_ASSIGN(directory.descriptor_, open_at(name, O_RDONLY | O_DIRECTORY));
    return directory;
}

Result<Directory> Directory::make_directory(const std::string& name) const {
    if (::mkdirat(descriptor_.get(), name.c_str(), 0700) != 0) return failure("make", name);
    TRY_ASSIGN(Directory directory, open_directory(name));
    TRY(hand_over(directory.descriptor_, name));
    return directory;
}

Result<Descriptor> Directory::open_to_append(const std::string& name) const {
    Result<Descriptor> file = open_at(name, O_RDWR | O_APPEND | O_CREAT | O_EXCL);
    if (file) {
        TRY(hand_over(*file, name));
        return file;
    }
    if (file.error().error_number != EEXIST) return file;
    file = open_at(name, O_RDWR | O_APPEND);
    struct stat status {};
    if (file && (::fstat(file->get(), &status) != 0 || !S_ISREG(status.st_mode) ||
                 (owner_ && status.st_nlink != 1))) {
        return error("{}/{} is not a file of this recording", path_, name);
    }
    return file;
}

Result<> Directory::replace(const std::string& name, std::string_view data) const {
    const std::string draft = fmt::format("{}{}", draft_prefix, name);
    ::unlinkat(descriptor_.get(), draft.c_str(), 0);
    TRY_ASSIGN(const Descriptor file, open_at(draft, O_WRONLY | O_CREAT | O_EXCL));
    Result<> outcome = hand_over(file, name);
    if (outcome) outcome = write_all(file.get(), data, path_ + "/" + name);
    if (outcome) outcome = rename(draft, name);
    if (!outcome) ::unlinkat(descriptor_.get(), draft.c_str(), 0);
    return outcome;
}

Result<> Directory::rename(const std::string& from, const std::string& to) const {
    if (::renameat(descriptor_.get(), from.c_str(), descriptor_.get(), to.c_str()) == 0) return {};
    return failure("write", to);
}

Result<> Directory::remove(const std::string& name) const {
    if (::unlinkat(descriptor_.get(), name.c_str(), 0) == 0 || errno == ENOENT) return {};
    if (errno != EISDIR) return failure("remove", name);
    TRY_ASSIGN(const Directory inner, open_directory(name));
    TRY_ASSIGN(const std::vector<std::string> files, inner.names());
    for (const std::string& file : files) ::unlinkat(inner.descriptor_.get(), file.c_str(), 0);
    if (::unlinkat(descriptor_.get(), name.c_str(), AT_REMOVEDIR) == 0) return {};
    return failure("remove", name);
}

}  // namespace upc::recording
