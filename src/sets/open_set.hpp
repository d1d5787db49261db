#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "set_lock.hpp"
#include "set_tasks.hpp"
#include "uprobe-count/install/probed_file.hpp"
#include "uprobe-count/install/session.hpp"
#include "uprobe-count/recording/skimmer.hpp"
#include "uprobe-count/recording/writer.hpp"
#include "uprobe-count/sets/set.hpp"
#include "uprobe-count/sets/set_store.hpp"
#include "uprobe-count/stacks/target_namer.hpp"
#include "uprobe-count/stacks/tracker.hpp"

namespace upc::sets {

// A command for a hint. It always names the set, since UPROBE_COUNT_SET may choose another.
std::string command_on_set(std::string_view words, const std::string& name);

// A probe set while one command works on it: its directory, its part, and what it has in the
// kernel.
class OpenSet {
public:
    // Null if there is no such set, unless it is to be made.
    static Result<std::unique_ptr<OpenSet>> open(const std::string& name, bool make,
                                                 const SetLock::OnWait& on_wait);
    OpenSet(std::string name, SetStore store) : name_(std::move(name)), store_(std::move(store)) {}

    // Lets other commands in. Nothing but lock_again() may follow.
    void unlock();
    // False, and still unlocked, if another command has used the set since: open it anew.
    Result<bool> lock_again(const SetLock::OnWait& on_wait);

    // From `add` until `del --all`.
    [[nodiscard]] bool is_active() const { return metadata_.has_value(); }
    [[nodiscard]] bool has_part() const { return writer_ != nullptr; }
    // Why the recording could not be read.
    [[nodiscard]] const Result<>& readability() const { return readability_; }
    [[nodiscard]] const model::Part& part() const { return part_; }
    [[nodiscard]] const std::string& part_directory() const { return writer_->part_directory(); }
    std::vector<Diagnostic> take_warnings() { return std::exchange(warnings_, {}); }
    [[nodiscard]] SetView view(std::vector<model::RowIndex> rows = {}) const;

    // Moves what the kernel holds into the recording, and notes what has gone wrong meanwhile.
    // Even if it fails, part() says all that its statistics lack.
    Result<> collect();

    // Keeps the pages to their limit, folding no record after `until_ns`. Gives whether it made
    // room. A failure is only a warning.
    bool fold(std::optional<std::uint64_t> until_ns = {});
    Result<> set_limit(std::uint64_t keep_bytes);
    Result<> remember(recording::Checkpoint checkpoint);

    Result<> begin(model::Plan plan, const SetSettings& settings);
    Result<> join(model::Plan plan);
    Result<> watch_scheduler();
    Result<> stop(std::span<const model::RowIndex> rows, const std::string& reason);
    Result<> reset();
    Result<> end();

private:
    // What one reading took from one CPU's buffer.
    struct Intake {
        std::uint64_t bytes = 0;
        std::uint64_t first_ns = UINT64_MAX;
        std::uint64_t last_ns = 0;
    };

    // What each site adds to the manifest and the metadata, at most.
    static constexpr std::uint64_t bytes_per_site = 32;

    Result<> load();
    Result<> load_metadata();
    Result<> save();
    void disable_probes();
    void obey_stop_note();
    bool has_its_probes();
    [[nodiscard]] bool would_reset_make_room() const;
    [[nodiscard]] std::uint64_t full_reserve_bytes() const;
    [[nodiscard]] Result<> check_room() const;
    Result<> store_last_records();
    Result<> install_first(model::Plan plan, const SetSettings& settings);
    Result<> install_more(std::size_t first_site);
    Result<> remove_strays();
    Result<> drain();
    Result<> drain_making_room();
    Result<> forget_old_facts(std::uint64_t now_ns);
    void note_pace(const std::map<std::uint32_t, Intake>& intakes);
    Result<> move_pages();
    Result<> store_pages(std::uint32_t cpu, Bytes pages);
    Result<> update_counts();
    Result<> inspect();
    void inspect_semaphores();
    Result<> give_up_exact_hits();
    [[nodiscard]] std::string how_to_start_afresh() const;
    [[nodiscard]] Diagnostic lost_its_probes() const;

    std::string name_;
    SetStore store_;
    std::unique_ptr<SetLock> lock_;
    Descriptor token_;     // a file that each command removes when it opens the set
    Descriptor manifest_;  // as it was when the set was unlocked
    std::optional<SetMetadata> metadata_;
    model::Part part_;
    std::unique_ptr<recording::Writer> writer_;
    Result<> readability_;
    // Kept from one collect() to the next, so that following a set repeats little work.
    std::optional<KnownTasks> known_tasks_;
    std::optional<recording::Skimmer> skimmer_;
    std::optional<stacks::CodeSaver> code_saver_;
    std::optional<stacks::TargetNamer> targets_;

    std::optional<tracefs::Tracefs> tracefs_;
    std::optional<install::Session> session_;  // absent if somebody removed all of it
    std::map<std::uint32_t, install::FileChecker> checkers_;  // by binary
    bool has_obeyed_stop_note_ = false;                       // since the part was last saved
    std::vector<Diagnostic> warnings_;
};

}  // namespace upc::sets
