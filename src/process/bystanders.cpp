#include "uprobe-count/process/bystanders.hpp"

#include <unistd.h>

#include <algorithm>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/elf/loader.hpp"

namespace upc::process {
namespace {

bool runs_code_of(std::int32_t pid, std::string_view maps, const model::FileIdentity& file) {
    return std::ranges::any_of(parse_mappings(maps), [&](const FileMapping& mapping) {
        return maps_code_of(pid, mapping, file.device, file.inode);
    });
}

}  // namespace

bool is_installed_library(const model::ProbedBinary& binary) {
    if (!elf::is_system_library(binary.path)) return false;
    const Result<std::unique_ptr<elf::File>> file = elf::File::open(binary.open_path);
    return file && !(*file)->is_program();
}

std::optional<std::string> describe_bystanders(const model::ProbedBinary& binary,
                                               std::span<const std::int32_t> traced) {
    std::uint64_t seen = 0;
    std::uint64_t hidden = 0;
    for (const std::int32_t pid : all_processes()) {
        if (pid == ::getpid() || std::ranges::find(traced, pid) != traced.end()) continue;
        const Result<std::string> maps = read_file(proc_path(pid, "maps"));
        if (maps && runs_code_of(pid, *maps, binary.identity)) ++seen;
        if (!maps && maps.error().error_number == EACCES) ++hidden;
    }
    // Other users seldom run a file that is not installed.
    if (!elf::is_system_library(binary.path)) hidden = 0;
    if (seen == 0 && hidden == 0) return std::nullopt;
    std::string text = fmt::format("{} other {} {} and will pay for its probes", format_count(seen),
                                   seen == 1 ? "process maps" : "processes map", binary.path);
    if (hidden == 0) return text;
    return text + fmt::format(", and so may {} that you cannot look into", format_count(hidden));
}

}  // namespace upc::process
