// What a probe set keeps on disk: STATE/sets/NAME/ holds its recording, and a ledger for as long
// as it may have something in the kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/file.hpp"

namespace upc::control {

struct Ledger {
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

std::string format_ledger(const Ledger& ledger);
std::optional<Ledger> parse_ledger(std::string_view text);

// UPROBE_COUNT_STATE, or its default for this user.
std::string state_folder();

// A set's folder, locked against other commands.
class SetStore {
public:
    // Waits for the lock. Nothing if there is no such set, unless it is to be made. Refuses folders
    // that another user could have prepared.
    static Result<std::optional<SetStore>> open(const std::string& name, bool make);

    [[nodiscard]] std::string recording_folder() const { return folder_ + "/recording"; }
    [[nodiscard]] bool has_recording() const;
    // Whether the disk has this much room.
    [[nodiscard]] bool has_room(std::uint64_t bytes) const;

    Result<std::optional<Ledger>> load_ledger() const;
    Result<> save_ledger(const Ledger& ledger) const;
    void remove_ledger() const;

    Descriptor take_lock() { return std::move(lock_); }

private:
    std::string folder_;
    Descriptor lock_;
};

struct KnownSet {
    std::string name;
    std::string owner;
};

// This user's sets that have something in the kernel. Takes no locks.
std::vector<KnownSet> known_sets();

}  // namespace upc::control
