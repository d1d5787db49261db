#include "uprobe-count/process/task_watcher.hpp"

#include <sched.h>

#include <algorithm>

#include "uprobe-count/process/launcher.hpp"
#include "uprobe-count/process/processes.hpp"

namespace upc::process {
namespace {

// The loader needs about this long.
constexpr std::uint64_t first_interval_ns = 500'000;
// Reading a process's maps holds up its mmap calls, so a settled one is left alone for this long.
constexpr std::uint64_t max_interval_ns = 2'000'000'000;
// A forked child has its parent's mappings, and most soon call exec or end.
constexpr std::uint64_t after_fork_ns = 100'000'000;

}  // namespace

TaskWatcher::TaskWatcher(std::vector<ShadowedSemaphore> semaphores, bool ids_are_ours)
    : semaphores_(std::move(semaphores)), ids_are_ours_(ids_are_ours) {}

void TaskWatcher::add_root(std::int32_t id, std::int32_t pid, std::uint64_t now_ns) {
    Process& process = processes_[id] = {.pid = pid, .is_root = true, .born_ns = now_ns};
    schedule(id, process, now_ns);
    const std::optional<std::int64_t> rank = rank_of(pid);
    for (const std::int32_t tid : ids_are_ours_ ? threads_of(pid) : std::vector{pid}) {
        learned_.tasks.push_back({now_ns, tid == pid ? id : tid, id, thread_name(tid), rank});
    }
}

void TaskWatcher::note(const recording::EventRecord& record) {
    using Kind = recording::EventLayout::Kind;
    if (record.layout.kind == Kind::exec) on_exec(record);
    if (record.layout.kind != Kind::new_task || !ids_are_ours_) return;
    if ((record.number(2) & CLONE_THREAD) != 0) return;
    const auto pid = static_cast<std::int32_t>(record.number(0));
    // Its exec may have been seen first, on another CPU.
    const auto [entry, is_new] =
        processes_.emplace(pid, Process{.pid = pid, .born_ns = record.time_ns});
    if (is_new) schedule(pid, entry->second, record.time_ns + after_fork_ns);
}

void TaskWatcher::on_exec(const recording::EventRecord& record) {
    ++execs_;
    const std::int32_t id = record.tid();
    if (!ids_are_ours_ && !processes_.contains(id)) return;
    Process& process = processes_.emplace(id, Process{.pid = id}).first->second;
    process.born_ns = std::max(process.born_ns, record.time_ns);
    process.known_mappings.clear();
    schedule(id, process, record.time_ns);
    // Also where this tool has a rank of its own: its command may be another launcher.
    if (const auto rank = rank_of(process.pid)) {
        learned_.tasks.push_back({record.time_ns, id, id, thread_name(process.pid), rank});
    }
}

void TaskWatcher::schedule(std::int32_t id, Process& process, std::uint64_t time_ns) {
    agenda_.erase({process.next_look_ns, id});
    process.next_look_ns = time_ns;
    agenda_.emplace(time_ns, id);
}

TaskFacts TaskWatcher::look(std::uint64_t now_ns) {
    while (!agenda_.empty() && agenda_.begin()->first <= now_ns) {
        const std::int32_t id = agenda_.begin()->second;
        agenda_.erase(agenda_.begin());
        Process& process = processes_[id];
        if (look_at(id, process, now_ns)) {
            const std::uint64_t age_ns = now_ns - std::min(process.born_ns, now_ns);
            schedule(id, process, now_ns + std::clamp(age_ns, first_interval_ns, max_interval_ns));
        } else {
            processes_.erase(id);
        }
    }
    return std::exchange(learned_, {});
}

bool TaskWatcher::look_at(std::int32_t id, Process& process, std::uint64_t now_ns) {
    std::vector<model::Mapping> mappings = code_mappings_of(process.pid, now_ns);
    for (model::Mapping& mapping : mappings) {
        if (!process.known_mappings.emplace(mapping.begin, mapping.path).second) continue;
        mapping.pid = id;
        learned_.mappings.push_back(std::move(mapping));
    }
    raise_semaphores(process.pid, semaphores_);
    return !mappings.empty() || is_running(process.pid);
}

std::optional<std::uint64_t> TaskWatcher::next_look_ns() const {
    return agenda_.empty() ? std::nullopt : std::optional(agenda_.begin()->first);
}

std::size_t TaskWatcher::count_descendants() const {
    return std::ranges::count_if(processes_, [](const auto& entry) {
        return !entry.second.is_root && is_running(entry.second.pid);
    });
}

}  // namespace upc::process
