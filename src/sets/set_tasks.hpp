// Learning who made a probe set's records. A set has no task events, so it asks when it is read.
#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "uprobe-count/process/task_watcher.hpp"
#include "uprobe-count/recording/reader.hpp"
#include "uprobe-count/tracefs/tracefs.hpp"

namespace upc::sets {

// For each thread, the time of its first record among those just read.
using FirstRecords = std::map<std::int32_t, std::uint64_t>;

// The latest facts that are stored, so that each reading stores only changes.
struct KnownTasks {
    std::unordered_map<std::int32_t, model::TaskFact> tasks;                 // by thread
    std::unordered_map<std::int32_t, std::vector<model::Mapping>> mappings;  // by process
};

KnownTasks known_since(const recording::StoredFacts& facts, std::uint64_t time_ns);

// Gives what `stored` lacks about these threads, and adds it there.
process::TaskFacts identify_threads(const tracefs::Tracefs& tracefs, const FirstRecords& threads,
                                    KnownTasks& stored);

}  // namespace upc::sets
