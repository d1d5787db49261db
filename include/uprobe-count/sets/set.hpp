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

// A record is stamped a moment before it can be read, and that moment may hold an interrupt.
constexpr std::uint64_t stamp_margin_ns = 20'000'000;

struct Collected {
    recording::Snapshot snapshot;         // with only the facts that are new
    std::uint64_t complete_until_ns = 0;  // it has every record up to then
    bool starts_afresh = false;  // the first time, and after a `reset` or a new first `add`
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

    // Older records are folded afterwards, which takes nothing from the snapshot.
    Result<Collected> collect(bool with_all_facts = false);
    // See folding::remember().
    Result<> remember(recording::Checkpoint checkpoint);

    // These two are as of the last collect().
    [[nodiscard]] bool has_ended() const;
    // Empty unless a probed path leads to a file that has no probes. It changes as that file does.
    [[nodiscard]] std::string describe_new_files() const;

private:
    Result<> lock();
    Result<Collected> collect_locked(bool with_all_facts);

    SetAccess access_;
    std::unique_ptr<OpenSet> set_;
    std::optional<std::uint64_t> start_ns_;
    std::uint64_t facts_offset_ = 0;
    std::uint64_t facts_restated_ns_ = 0;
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
    // 0 for no limit. By default a new set gets a quarter of its file system.
    std::optional<std::uint64_t> keep_bytes;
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
