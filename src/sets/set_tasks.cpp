#include "set_tasks.hpp"

#include <algorithm>
#include <optional>
#include <tuple>

#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/process/launcher.hpp"
#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/process/processes.hpp"

namespace upc::sets {
namespace {

// Past this, threads are forgotten, which costs no more than storing their facts once again.
constexpr std::size_t max_remembered_threads = 10'000;

// One of the kernel's tables of recent tasks. Listing saved_tgids takes milliseconds, so it is
// read only when it is needed.
class SavedTasks {
public:
    explicit SavedTasks(std::string path) : path_(std::move(path)) {}

    const std::string& of(std::int32_t tid) {
        if (!table_) {
            const Result<std::string> listing = read_file(path_);
            table_ = tracefs::parse_saved_tasks(listing ? *listing : "");
        }
        return (*table_)[tid];
    }

private:
    std::string path_;
    std::optional<std::unordered_map<std::int32_t, std::string>> table_;
};

void add_mappings_if_changed(std::int32_t pid, std::uint64_t time_ns, KnownTasks& stored,
                             process::TaskFacts& facts) {
    const auto without_time = [](const model::Mapping& mapping) {
        return std::tie(mapping.begin, mapping.end, mapping.offset.value, mapping.path);
    };
    std::vector<model::Mapping> mappings = process::code_mappings_of(pid, time_ns);
    if (std::ranges::equal(mappings, stored.mappings[pid], {}, without_time, without_time)) return;
    facts.mappings.insert(facts.mappings.end(), mappings.begin(), mappings.end());
    stored.mappings[pid] = std::move(mappings);
}

}  // namespace

KnownTasks known_since(const recording::StoredFacts& facts, std::uint64_t time_ns) {
    KnownTasks known;
    for (const model::TaskFact& task : facts.tasks) {
        if (task.time_ns >= time_ns) known.tasks[task.tid] = task;
    }
    for (const model::Mapping& mapping : facts.mappings) {
        if (mapping.time_ns < time_ns) continue;
        std::vector<model::Mapping>& latest = known.mappings[mapping.pid];
        if (!latest.empty() && latest.back().time_ns != mapping.time_ns) latest.clear();
        latest.push_back(mapping);
    }
    return known;
}

// The kernel notes a thread when it next leaves its CPU; until then it is still there to be asked.
process::TaskFacts identify_threads(const tracefs::Tracefs& tracefs, const FirstRecords& threads,
                                    KnownTasks& stored) {
    if (stored.tasks.size() > max_remembered_threads) stored = {};
    process::TaskFacts facts;
    SavedTasks processes(tracefs.path("saved_tgids"));
    SavedTasks names(tracefs.path("saved_cmdlines"));
    const bool may_ask = process::in_initial_pid_namespace();
    std::map<std::int32_t, std::optional<std::int64_t>> ranks;
    for (const auto& [tid, time_ns] : threads) {
        model::TaskFact& last = stored.tasks[tid];
        const std::int32_t living = may_ask ? process_of(tid).value_or(0) : 0;
        const bool is_as_before = living != 0 && living == last.pid;
        const auto pid =
            is_as_before
                ? living
                : static_cast<std::int32_t>(parse_unsigned(processes.of(tid)).value_or(living));
        if (pid == 0) continue;
        const bool is_there = living == pid;
        if (is_there && !ranks.contains(pid)) {
            ranks[pid] = process::rank_of(pid);
            add_mappings_if_changed(pid, time_ns, stored, facts);
        }
        const model::TaskFact task = {time_ns, tid, pid,
                                      is_there ? thread_name(tid) : names.of(tid),
                                      is_there ? ranks[pid] : std::nullopt};
        if (std::tie(task.pid, task.comm, task.rank) == std::tie(last.pid, last.comm, last.rank))
            continue;
        last = task;
        facts.tasks.push_back(task);
    }
    return facts;
}

}  // namespace upc::sets
