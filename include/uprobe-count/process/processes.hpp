// What tracing must know of other processes: their code, and how they see files.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/plan/planner.hpp"

namespace upc::process {

std::vector<model::Mapping> code_mappings_of(std::int32_t pid, std::uint64_t time_ns);

// "12,34 56" to the processes' ids, each once. They must exist, and be ours to look into.
Result<std::vector<std::int32_t>> parse_processes(std::span<const std::string> lists);
// Makes the request find files as these processes see them, and makes them its hosts.
void look_through(std::span<const std::int32_t> pids, plan::Request& request);
// With the plan's probes enabled: its binaries that the process has loaded under the same name, but
// from a file without them. That is an older version, or the one of another container.
std::vector<std::string> unprobed_copies(std::int32_t pid, const model::Plan& plan);
// The plan's binaries that the process has loaded, but whose probed code it no longer maps from the
// file.
std::vector<std::string> files_with_moved_code(std::int32_t pid, const model::Plan& plan);

// About this process, whose calls of a probed library must not be reported.
bool tool_loads_file_named_like(std::string_view path);
bool tool_loads(const model::ProbedBinary& binary);
// Safe between the quotes of a kernel filter.
std::string tool_thread_name();

}  // namespace upc::process
