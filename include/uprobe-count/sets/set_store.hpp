// What a probe set keeps on disk: STATE/sets/NAME/ holds its recording, and its metadata and a
// reserve of disk space for as long as it may have something in the kernel.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/file.hpp"

namespace upc::sets {

struct SetMetadata {
    // Written before anything of that name is made, so that a command that is killed leaves nothing
    // that the next one cannot find.
    std::string owner;
    // Whether uprobe_profile, less the baseline, is the number of each site's hits.
    bool hits_are_exact = true;
    std::vector<std::uint64_t> baseline;  // by site; the kernel's counters cannot be zeroed
    // The kernel's count of records read, when the last of them had been stored. If it has moved
    // since, a reader was killed with pages in hand, or somebody else has taken some.
    std::uint64_t stored_events = 0;
};

std::string format_metadata(const SetMetadata& metadata);
std::optional<SetMetadata> parse_metadata(std::string_view text);

// Says that a command of ours has disabled all of a set's probes, or is about to, where the set's
// manifest could not say so.
struct StopNote {
    std::uint64_t time_ns = 0;
    std::string reason;  // a few words, as for model::StoppedRow
};

// UPROBE_COUNT_STATE, or its default for this user.
std::string state_directory();

bool is_disk_full(const Diagnostic& failure);

// A set's directory. Hold a SetLock on it before writing.
class SetStore {
public:
    // Nothing if there is no such set, unless it is to be made. Refuses directories that another
    // user could have prepared.
    static Result<std::optional<SetStore>> open(const std::string& name, bool make);

    [[nodiscard]] const std::string& directory() const { return directory_; }
    [[nodiscard]] std::string recording_directory() const { return directory_ + "/recording"; }
    [[nodiscard]] bool has_recording() const;
    // 0 if it has no limit, or does not say.
    [[nodiscard]] std::uint64_t file_system_bytes() const;

    // The reserve is a file that only takes up space, so that a set whose disk has filled up can
    // still store the pages that it has in hand, and say what is missing. This grows it as far as
    // the disk allows, and fails if that is less than `bytes`.
    Result<> reserve(std::uint64_t bytes) const;
    [[nodiscard]] std::uint64_t reserved_bytes() const;
    // If `attempt` finds the disk full, it is tried again with the reserve's space.
    Result<> write(const std::function<Result<>()>& attempt) const;

    Result<std::optional<SetMetadata>> load_metadata() const;
    Result<> save_metadata(const SetMetadata& metadata) const;
    // The reserve and any stop note go with it.
    void remove_metadata() const;

    // These need neither the lock nor, on most file systems, a free block.
    void leave_stop_note(const std::string& reason) const;
    [[nodiscard]] std::optional<StopNote> stop_note() const;
    void remove_stop_note() const;

private:
    [[nodiscard]] std::string stop_note_path() const { return directory_ + "/stopped"; }
    [[nodiscard]] std::string reserve_path() const { return directory_ + "/reserve"; }

    std::string directory_;
};

struct KnownSet {
    std::string name;
    std::string owner;
};

// This user's sets that have something in the kernel. Takes no locks.
std::vector<KnownSet> known_sets();

}  // namespace upc::sets
