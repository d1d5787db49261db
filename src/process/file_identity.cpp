#include "uprobe-count/process/file_identity.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>

namespace upc::process {

std::optional<model::FileIdentity> identity_at(const std::string& path) {
    struct stat status = {};
    if (::stat(path.c_str(), &status) != 0) return std::nullopt;
    return model::FileIdentity{status.st_dev, status.st_ino,
                               static_cast<std::uint64_t>(status.st_size),
                               static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 +
                                   static_cast<std::uint64_t>(status.st_mtim.tv_nsec)};
}

std::string describe_identity(const std::string& path) {
    const std::optional<model::FileIdentity> file = identity_at(path);
    if (!file) return "";
    std::error_code ignored;
    // A namespace passes for an empty file, whose time is that of the last look at it.
    const bool has_contents =
        file->size_bytes != 0 && std::filesystem::is_regular_file(path, ignored);
    return fmt::format("{}:{}@{}", file->device, file->inode, has_contents ? file->modified_ns : 0);
}

bool is_same_inode(const model::FileIdentity& one, const model::FileIdentity& other) {
    return one.device == other.device && one.inode == other.inode;
}

}  // namespace upc::process
