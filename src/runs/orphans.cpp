#include "orphans.hpp"

#include <unistd.h>

#include <csignal>
#include <set>

#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc::runs {
namespace {

// A job that outlived a tool for longer was not ended because of it, and after much longer the
// group's number could be another's.
constexpr std::uint64_t job_ending_ns = 10'000'000'000;

}  // namespace

void Orphans::note_killed_tool(pid_t group) {
    tools_.push_back({group, monotonic_ns()});
}

void Orphans::end_with_the_job() const {
    std::vector<pid_t> groups;
    for (const KilledTool& tool : tools_) {
        if (monotonic_ns() < tool.time_ns + job_ending_ns) groups.push_back(tool.group);
    }
    if (groups.empty()) return;
    // Not by killpg(), to which a zombie is still a member.
    std::set<pid_t> running;
    for (const std::int32_t pid : all_processes()) {
        if (is_running(pid)) running.insert(::getpgid(pid));
    }
    const auto is_gone = [&](pid_t group) { return !running.contains(group); };
    if (std::erase_if(groups, is_gone) == 0) return;
    for (const pid_t group : groups) ::killpg(group, SIGKILL);
}

}  // namespace upc::runs
