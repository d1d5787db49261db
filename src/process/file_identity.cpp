#include "uprobe-count/process/file_identity.hpp"

#include <sys/stat.h>

namespace upc::process {

std::optional<model::FileIdentity> identity_at(const std::string& path) {
    struct stat status = {};
    if (::stat(path.c_str(), &status) != 0) return std::nullopt;
    return model::FileIdentity{status.st_dev, status.st_ino,
                               static_cast<std::uint64_t>(status.st_size),
                               static_cast<std::uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 +
                                   static_cast<std::uint64_t>(status.st_mtim.tv_nsec)};
}

bool is_same_inode(const model::FileIdentity& one, const model::FileIdentity& other) {
    return one.device == other.device && one.inode == other.inode;
}

}  // namespace upc::process
