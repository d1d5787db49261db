#include "uprobe-count/install/probed_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include "uprobe-count/elf/file.hpp"
#include "uprobe-count/install/packing.hpp"
#include "uprobe-count/process/file_identity.hpp"

namespace upc::install {
namespace {

// Should another build of this tool hash differently, it only takes a touched file for a new one.
std::uint64_t code_hash_of(const elf::File& file) {
    const std::hash<std::string_view> hash;
    std::uint64_t combined = 0;
    for (const elf::Section& section : file.sections()) {
        if (section.is_code) combined = combined * 31 + hash(text_of(section.bytes));
    }
    return combined != 0 ? combined : hash(text_of(file.image()));
}

Diagnostic changed(const std::string& path) {
    return error("{} has changed since its probes were planned", path)
        .hint("wait until its build has finished, and try again");
}

std::string path_of(const Descriptor& file) {
    return fmt::format("/proc/self/fd/{}", file.get());
}

}  // namespace

void hash_code(model::Plan& plan) {
    for (model::ProbedBinary& binary : plan.binaries) {
        if (!binary.build_id.empty()) continue;
        const Result<std::unique_ptr<elf::File>> file = elf::File::open(binary.open_path);
        if (file && (*file)->identity() == binary.identity) binary.code_hash = code_hash_of(**file);
    }
}

FileChecker::FileChecker(const model::ProbedBinary& binary, std::string path,
                         model::FileIdentity identity)
    : path_(std::move(path)),
      build_id_(binary.build_id),
      code_hash_(binary.code_hash),
      identity_(identity) {}

FileFate FileChecker::fate() {
    const std::optional<model::FileIdentity> now = process::identity_at(path_);
    if (!now) return FileFate::deleted;
    if (*now == identity_) return FileFate::intact;
    if (!process::is_same_inode(*now, identity_)) return FileFate::replaced;
    if (now->size_bytes != identity_.size_bytes) return FileFate::overwritten;
    const Result<std::unique_ptr<elf::File>> file = elf::File::open(path_);
    if (!file || (*file)->build_id() != build_id_) return FileFate::overwritten;
    if (build_id_.empty() && code_hash_of(**file) != code_hash_) return FileFate::overwritten;
    identity_ = *now;
    return FileFate::intact;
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
        if (binary.copy) {
            return binary.path +
                   " was overwritten after it was probed; the command kept its private copy of the "
                   "old code";
        }
        return binary.path +
               " was replaced in place after it was probed; its probes no longer fit "
               "its code, and what they recorded since means nothing";
    }
    return "";
}

HeldFiles hold_files(const model::Plan& plan) {
    HeldFiles held;
    for (std::uint32_t binary = 0; binary < plan.binaries.size(); ++binary) {
        Result<Descriptor> file = open_file(model::probed_path(plan.binaries[binary]), O_PATH);
        if (file) held.emplace(binary, *std::move(file));
    }
    return held;
}

Result<ProbedFile> ProbedFile::open(const model::ProbedBinary& binary, const Descriptor* held) {
    ProbedFile probed;
    const std::string path = held != nullptr ? path_of(*held) : model::probed_path(binary);
    TRY_ASSIGN(probed.file_, open_file(path, O_RDONLY | O_NONBLOCK));
    const std::string by_descriptor = path_of(probed.file_);
    FileChecker checker(binary, by_descriptor);
    if (checker.fate() != FileFate::intact) return changed(binary.path);
    probed.identity_ = checker.identity();

    const std::size_t size = probed.identity_.size_bytes;
    void* mapping = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, probed.file_.get(), 0);
    if (mapping == MAP_FAILED) return errno_error("cannot map {}", binary.path);
    probed.mapping_.reset(mapping, [size](void* start) { ::munmap(start, size); });
    probed.path_ = binary.path;
    const bool by_name = model::probed_path(binary) == binary.path && is_expressible(binary.path) &&
                         process::identity_at(binary.path) == probed.identity_;
    probed.kernel_path_ = by_name ? binary.path : by_descriptor;
    return probed;
}

Result<> ProbedFile::check_unchanged() const {
    if (process::identity_at(kernel_path_) != identity_) return changed(path_);
    return {};
}

}  // namespace upc::install
