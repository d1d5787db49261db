#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/control/lease.hpp"
#include "uprobe-count/control/set.hpp"
#include "uprobe-count/control/set_store.hpp"
#include "uprobe-count/control/signals.hpp"
#include "uprobe-count/recording/writer.hpp"

namespace upc::control {

// A probe set while one command works on it: its folder, its part, and what it has in the kernel.
class OpenSet {
public:
    // Null if there is no such set, unless it is to be made.
    static Result<std::unique_ptr<OpenSet>> open(const std::string& name, bool make);
    OpenSet(std::string name, SetStore store) : name_(std::move(name)), store_(std::move(store)) {}

    // From `add` until `del --all`.
    [[nodiscard]] bool is_active() const { return ledger_.has_value(); }
    [[nodiscard]] bool has_figures() const { return writer_ != nullptr; }
    // Why there is a recording but no figures.
    [[nodiscard]] const Result<>& readability() const { return readability_; }
    [[nodiscard]] const model::Part& part() const { return part_; }
    [[nodiscard]] SetStore& store() { return store_; }
    [[nodiscard]] SetView view(std::vector<model::RowIndex> rows = {}) const;

    // Moves what the kernel holds into the recording, and notes what has gone wrong meanwhile.
    Result<> collect();

    Result<> begin(model::Plan plan, std::optional<std::uint64_t> buffer_bytes);
    Result<> join(model::Plan plan);
    Result<> watch_scheduler();
    Result<> stop(std::span<const model::RowIndex> rows, const std::string& reason);
    Result<> reset();
    Result<> end();

private:
    Result<> load();
    Result<> install_first(model::Plan plan, std::optional<std::uint64_t> buffer_bytes);
    Result<> install_more(std::size_t first_site);
    Result<> remove_strays();
    Result<> drain();
    Result<> move_pages();
    Result<std::vector<std::uint64_t>> kernel_hits(std::size_t first_generation = 0) const;
    Result<> update_counts();
    Result<> inspect();
    void inspect_semaphores();
    Result<> give_up_exact_hits();
    [[nodiscard]] Diagnostic lost_its_probes() const;

    std::string name_;
    SetStore store_;
    HeldSignals held_signals_;
    std::optional<Ledger> ledger_;
    model::Part part_;
    std::unique_ptr<recording::Writer> writer_;
    Result<> readability_;
    std::optional<tracefs::Tracefs> tracefs_;
    std::optional<Lease> lease_;  // absent if somebody removed all of it
    std::vector<Diagnostic> warnings_;
};

}  // namespace upc::control
