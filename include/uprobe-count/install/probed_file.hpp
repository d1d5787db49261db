#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/base/file.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::install {

// What has become of a binary since it was planned for. Probes belong to the inode.
enum class FileFate : std::uint8_t {
    intact,
    deleted,
    replaced,     // the path leads to another file, which has no probes
    overwritten,  // the probes are now in code that they were not planned for
};

// Gives each binary without a build id a hash of its code, by which it is still known after `touch`
// has changed its time. Call it before the plan is installed.
void hash_code(model::Plan& plan);

// Tells what has become of a binary. It reads the file only when its time has changed again.
class FileChecker {
public:
    explicit FileChecker(const model::ProbedBinary& binary)
        : FileChecker(binary, binary.open_path, binary.identity) {}
    // For the file that has the binary's probes, reached by another path, such as a descriptor's.
    FileChecker(const model::ProbedBinary& binary, std::string path)
        : FileChecker(binary, std::move(path), model::probed_identity(binary)) {}

    FileFate fate();
    // As it was when it was last found intact.
    [[nodiscard]] const model::FileIdentity& identity() const { return identity_; }

private:
    FileChecker(const model::ProbedBinary& binary, std::string path, model::FileIdentity identity);

    std::string path_;
    std::string build_id_;
    std::uint64_t code_hash_;
    model::FileIdentity identity_;
};

// For the reader of its statistics; empty if it is intact.
std::string describe(FileFate fate, const model::ProbedBinary& binary);

// The files that have a plan's probes, by binary. Probes belong to the inode, so with these more
// can be put in after a path has been removed or given to a new build.
using HeldFiles = std::map<std::uint32_t, Descriptor>;
// Leaves out those that cannot be opened.
HeldFiles hold_files(const model::Plan& plan);

// A binary, held open while its probes are put in.
//
// It is also mapped. The kernel looks at a probe's instruction only when some process maps the
// file; if that is later, a refusal shows as nothing but a count of 0.
class ProbedFile {
public:
    // Fails unless it is the file that was planned for. It is found by its path, unless it is
    // `held`.
    static Result<ProbedFile> open(const model::ProbedBinary& binary,
                                   const Descriptor* held = nullptr);

    // How a definition names it: by descriptor, where the kernel's syntax cannot hold its path.
    [[nodiscard]] const std::string& kernel_path() const { return kernel_path_; }
    // As a process has it in memory, with the breakpoints of all tracers.
    [[nodiscard]] Bytes image() const {
        return {static_cast<const std::uint8_t*>(mapping_.get()), identity_.size_bytes};
    }
    // Whether that name still leads to it.
    Result<> check_unchanged() const;

private:
    Descriptor file_;
    std::shared_ptr<void> mapping_;
    std::string path_;
    std::string kernel_path_;
    model::FileIdentity identity_;
};

}  // namespace upc::install
