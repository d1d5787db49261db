#include "uprobe-count/process/namespaces.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc::process {
namespace {

// PROC_PID_INIT_INO, which the kernel keeps fixed.
constexpr ino_t initial_pid_namespace = 0xeffffffc;

std::int64_t time_namespace_offset_ns() {
    const Result<std::string> offsets = read_file("/proc/self/timens_offsets");
    if (!offsets) return 0;
    for (const std::string_view line : split(*offsets, '\n')) {
        const std::vector<std::string_view> words = split(line, ' ');
        if (words.size() != 3 || words[0] != "monotonic") continue;
        return parse_signed(words[1]).value_or(0) * 1'000'000'000 +
               parse_signed(words[2]).value_or(0);
    }
    return 0;
}

}  // namespace

std::uint64_t kernel_now_ns() {
    static const std::int64_t offset_ns = time_namespace_offset_ns();
    return monotonic_ns() - offset_ns;
}

bool in_initial_pid_namespace() {
    struct stat status = {};
    if (::stat("/proc/self/ns/pid", &status) == 0) return status.st_ino == initial_pid_namespace;
    return ::access("/proc/self/ns", F_OK) == 0;  // a kernel without pid namespaces
}

}  // namespace upc::process
