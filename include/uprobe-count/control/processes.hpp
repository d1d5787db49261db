// Other processes, as /proc shows them. One that is gone has no threads, files or name.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/model/part.hpp"
#include "uprobe-count/plan/planner.hpp"

namespace upc::control {

// A line of /proc/PID/maps that has a file.
struct FileMapping {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint64_t offset = 0;
    std::uint64_t inode = 0;
    bool writable = false;
    bool executable = false;
    bool deleted = false;
    std::string path;  // without " (deleted)"
};

std::vector<FileMapping> parse_mappings(std::string_view maps);
std::vector<FileMapping> mappings_of(std::int32_t pid);
std::vector<model::Mapping> code_mappings_of(std::int32_t pid, std::uint64_t time_ns);

std::vector<std::int32_t> all_processes();
std::vector<std::int32_t> threads_of(std::int32_t pid);
std::optional<std::int32_t> process_of(std::int32_t tid);
std::string thread_name(std::int32_t tid);
std::optional<std::int64_t> rank_of(std::int32_t pid);
// False for a zombie too.
bool is_running(std::int32_t pid);

// "12,34 56" to the processes' ids, each once. They must exist, and be ours to look into.
Result<std::vector<std::int32_t>> parse_processes(std::span<const std::string> lists);
// Makes the request find files as these processes see them, and makes them its hosts.
void look_through(std::span<const std::int32_t> pids, plan::Request& request);
// With the plan's probes enabled: its binaries that the process has loaded under the same name, but
// from a file without them. That is an older version, or the one of another container.
std::vector<std::string> unprobed_copies(std::int32_t pid, const model::Plan& plan);

// About this process, whose calls of a probed library must not be reported.
bool tool_loads_file_named_like(std::string_view path);
bool tool_loads(const model::Binary& binary);
// Safe between the quotes of a kernel filter.
std::string tool_thread_name();

}  // namespace upc::control
