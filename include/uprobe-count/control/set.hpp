// A probe set lives in the kernel between commands, with no process behind it. Each function here
// locks the set and first moves what the kernel holds into the set's recording.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::control {

// The value of --set, else UPROBE_COUNT_SET, else "default".
Result<std::string> choose_set_name(const std::string& option);

struct Collected {
    std::string folder;  // the set's recording
    Descriptor lock;     // keeps other commands off the set until it is closed
    std::vector<Diagnostic> warnings;
};

// Between two calls pages are only appended, unless Origin::start_ns has changed.
Result<Collected> collect_set(const std::string& name);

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
Result<SetView> add_to_set(const std::string& name, model::Plan plan, const SetSettings& settings);
// An empty, inactive view where there is no such set.
Result<SetView> inspect_set(const std::string& name);
Result<SetView> delete_from_set(const std::string& name, std::span<const std::string> patterns);
// Leaves nothing in the kernel, and keeps the recording.
Result<SetView> end_set(const std::string& name);
Result<SetView> reset_set(const std::string& name);

}  // namespace upc::control
