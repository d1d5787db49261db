#include "output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "uprobe-count/process/accounts.hpp"

namespace upc::cli {
namespace {

// Fails on the few file systems that have no O_TMPFILE.
Result<Descriptor> open_nameless_beside(const std::string& path) {
    const std::string directory = std::filesystem::path(path).parent_path();
    return open_file(directory.empty() ? "." : directory, O_TMPFILE | O_RDWR);
}

// A link cannot replace a file, so it goes by way of another name.
Result<> give_name(int file, const std::string& path) {
    const std::string source = fmt::format("/proc/self/fd/{}", file);
    const std::string passing =
        std::filesystem::path(path).replace_filename(fmt::format(".uprobe-count-{}", ::getpid()));
    if (::linkat(AT_FDCWD, source.c_str(), AT_FDCWD, passing.c_str(), AT_SYMLINK_FOLLOW) == 0 &&
        ::rename(passing.c_str(), path.c_str()) == 0) {
        return {};
    }
    const int cause = errno;
    ::unlink(passing.c_str());
    return system_error(cause, "cannot write " + path);
}

}  // namespace

Result<OutputFile> OutputFile::open(const std::string& path) {
    OutputFile output;
    output.path_ = path;
    if (path == "-") return output;

    struct stat status = {};
    const bool exists = ::lstat(path.c_str(), &status) == 0;
    Result<Descriptor> file = Descriptor();
    if (!exists || (S_ISREG(status.st_mode) && ::access(path.c_str(), W_OK) == 0)) {
        file = open_nameless_beside(path);
    }
    output.nameless_ = file && *file;
    if (!output.nameless_) file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY);
    if (!file) {
        return system_error(file.error().error_number, "cannot write " + path)
            .hint("name a file in a directory that exists and that you may write to");
    }
    const std::optional<process::UserIds> caller = process::sudo_caller();
    if (caller && (output.nameless_ || !exists)) {
        // Where that fails, as on NFS, root can still read it.
        [[maybe_unused]] const int given = ::fchown(file->get(), caller->id, caller->group);
    }
    output.owned_.reset(::fdopen(::fcntl(file->get(), F_DUPFD_CLOEXEC, 0), "w"));
    if (!output.owned_) return system_error(errno, "cannot write " + path);
    return output;
}

Result<> OutputFile::commit() {
    if (!owned_) return {};  // the command line checks stdout as it ends
    if (std::fflush(stream()) != 0 || std::ferror(stream()) != 0) {
        return system_error(errno != 0 ? errno : EIO, "cannot write " + path_)
            .hint("make room, or write it to another disk");
    }
    return nameless_ ? give_name(::fileno(stream()), path_) : Result<>();
}

Result<Descriptor> open_scratch_file(const std::string& near) {
    std::error_code ignored;
    const auto kind = std::filesystem::symlink_status(near, ignored).type();
    using Kind = std::filesystem::file_type;
    if (!near.empty() && (kind == Kind::regular || kind == Kind::not_found)) {
        if (Result<Descriptor> file = open_nameless_beside(near)) return file;
    }
    const char* const chosen = std::getenv("TMPDIR");
    const std::string directory = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
    std::string name = directory + "/uprobe-count-XXXXXX";
    Descriptor file(::mkostemp(name.data(), O_CLOEXEC));
    if (!file) {
        return system_error(errno, "cannot make a scratch file in " + directory)
            .hint("set TMPDIR to a directory that you may write to");
    }
    ::unlink(name.c_str());
    return file;
}

}  // namespace upc::cli
