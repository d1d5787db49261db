// The kernel's task events say who forked and who called exec, but not which rank a process is or
// what it has mapped. Only /proc knows, and only while the process lives. So a run looks there as
// soon as it sees an exec, and again at growing intervals for what the loader and dlopen add.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "uprobe-count/model/part.hpp"
#include "uprobe-count/process/semaphores.hpp"
#include "uprobe-count/recording/skimmer.hpp"

namespace upc::process {

struct TaskFacts {
    std::vector<model::TaskFact> tasks;
    std::vector<model::Mapping> mappings;
};

class TaskWatcher {
public:
    // Inside a pid namespace the ids in records mean nothing to /proc.
    TaskWatcher(std::vector<ShadowedSemaphore> semaphores, bool ids_are_ours);

    // A process that was there first: `id` as records have it, `pid` as /proc does.
    void add_root(std::int32_t id, std::int32_t pid, std::uint64_t now_ns);
    void note(const recording::EventRecord& record);
    // Looks at the processes whose turn it is, and gives what has been learned since the last call.
    TaskFacts look(std::uint64_t now_ns);

    // When a look is next due.
    [[nodiscard]] std::optional<std::uint64_t> next_look_ns() const;
    [[nodiscard]] std::uint64_t execs() const { return execs_; }
    // Those that still run, apart from the roots.
    [[nodiscard]] std::size_t count_descendants() const;

private:
    struct Process {
        std::int32_t pid = 0;
        bool is_root = false;
        std::uint64_t born_ns = 0;  // or its last exec
        std::set<std::pair<std::uint64_t, std::string>> known_mappings;
        std::uint64_t next_look_ns = 0;
    };

    void on_exec(const recording::EventRecord& record);
    void schedule(std::int32_t id, Process& process, std::uint64_t time_ns);
    bool look_at(std::int32_t id, Process& process, std::uint64_t now_ns);

    std::vector<ShadowedSemaphore> semaphores_;
    bool ids_are_ours_;
    std::uint64_t execs_ = 0;
    std::map<std::int32_t, Process> processes_;
    std::set<std::pair<std::uint64_t, std::int32_t>> agenda_;  // when, and whom
    TaskFacts learned_;
};

}  // namespace upc::process
