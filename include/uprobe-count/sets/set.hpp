// A probe set lives in the kernel between commands, with no process behind it. Each function here
// locks the set and first moves what the kernel holds into the set's recording.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/model/part.hpp"
#include "uprobe-count/recording/reader.hpp"

namespace upc::sets {

// The value of --set, else UPROBE_COUNT_SET, else "default".
Result<std::string> choose_set_name(const std::string& option);

// A set, and how to tell the user that another command is keeping it locked.
struct SetAccess {
    std::string name;
    std::function<void(const Diagnostic&)> on_wait;
};

struct Collected {
    recording::Snapshot snapshot;  // with only the facts that are new
    bool starts_afresh = false;    // the first time, and after a `reset` or a new first `add`
    std::vector<Diagnostic> warnings;
};

class OpenSet;

// Reads a set once, or again and again. It holds the lock only during collect(), and loads the set
// again only if another command has used it since.
class SetReader {
public:
    explicit SetReader(SetAccess access);
    SetReader(const SetReader&) = delete;
    SetReader& operator=(const SetReader&) = delete;
    ~SetReader();

    Result<Collected> collect();

private:
    Result<Collected> collect_locked();

    SetAccess access_;
    std::unique_ptr<OpenSet> set_;
    std::optional<std::uint64_t> start_ns_;
    std::uint64_t facts_offset_ = 0;
};

// A set as a command left it.
struct SetView {
    model::Part part;
    bool active = false;                // false after `del --all`
    std::vector<model::RowIndex> rows;  // those that the command added or stopped
    std::vector<Diagnostic> warnings;
};

struct SetSettings {
    std::optional<std::uint64_t> buffer_bytes;
    bool scheduler_events = false;  // of the whole machine, since a set has no pid filter
};

// If it fails, the set and the kernel are as they were.
Result<SetView> add_to_set(const SetAccess& access, model::Plan plan, const SetSettings& settings);
// An empty, inactive view where there is no such set.
Result<SetView> inspect_set(const SetAccess& access);
Result<SetView> delete_from_set(const SetAccess& access, std::span<const std::string> patterns);
// Leaves nothing in the kernel, and keeps the recording. If the disk has no room for the last
// records, the first call only disables the probes and fails, and a second gives the records up.
Result<SetView> end_set(const SetAccess& access);
Result<SetView> reset_set(const SetAccess& access);

}  // namespace upc::sets
