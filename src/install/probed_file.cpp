#include "uprobe-count/install/probed_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>

#include "uprobe-count/elf/file.hpp"
#include "uprobe-count/install/packing.hpp"
#include "uprobe-count/process/file_identity.hpp"

namespace upc::install {
namespace {

// `touch` changes a file's time and leaves its code.
bool has_planned_contents(const model::ProbedBinary& binary, const model::FileIdentity& now) {
    if (now == binary.identity) return true;
    if (now.size_bytes != binary.identity.size_bytes || binary.build_id.empty()) return false;
    const Result<std::unique_ptr<elf::File>> file = elf::File::open(binary.open_path);
    return file && (*file)->build_id() == binary.build_id;
}

Diagnostic changed(const std::string& path) {
    return error("{} has changed since its probes were planned", path)
        .hint("wait until its build has finished, and try again");
}

}  // namespace

FileFate fate_of(const model::ProbedBinary& binary) {
    const std::optional<model::FileIdentity> now = process::identity_at(binary.open_path);
    if (!now) return FileFate::deleted;
    if (!process::is_same_inode(*now, binary.identity)) return FileFate::replaced;
    return has_planned_contents(binary, *now) ? FileFate::intact : FileFate::overwritten;
}

std::string describe(FileFate fate, const model::ProbedBinary& binary) {
    switch (fate) {
    case FileFate::intact: break;
    case FileFate::deleted:
        return binary.path +
               " was deleted or moved after it was probed; a new file of that name "
               "will not be counted";
    case FileFate::replaced:
        return binary.path +
               " was replaced or rebuilt after it was probed; calls in the new file "
               "are not counted";
    case FileFate::overwritten:
        return binary.path +
               " was replaced in place after it was probed; its probes no longer fit "
               "its code, and what they recorded since means nothing";
    }
    return "";
}

Result<ProbedFile> ProbedFile::open(const model::ProbedBinary& binary) {
    ProbedFile probed;
    TRY_ASSIGN(probed.file_, open_file(binary.open_path, O_RDONLY | O_NONBLOCK));
    const std::string by_descriptor = fmt::format("/proc/self/fd/{}", probed.file_.get());
    probed.identity_ = process::identity_at(by_descriptor).value_or(model::FileIdentity());
    if (!process::is_same_inode(probed.identity_, binary.identity) ||
        !has_planned_contents(binary, probed.identity_)) {
        return changed(binary.path);
    }

    const std::size_t size = probed.identity_.size_bytes;
    void* mapping = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, probed.file_.get(), 0);
    if (mapping == MAP_FAILED) {
        const int cause = errno;
        return system_error(cause, "cannot map " + binary.path);
    }
    probed.mapping_.reset(mapping, [size](void* start) { ::munmap(start, size); });
    probed.path_ = binary.path;
    const bool by_name = binary.open_path == binary.path && is_expressible(binary.path);
    probed.kernel_path_ = by_name ? binary.path : by_descriptor;
    return probed;
}

Result<> ProbedFile::check_unchanged() const {
    if (process::identity_at(kernel_path_) != identity_) return changed(path_);
    return {};
}

}  // namespace upc::install
