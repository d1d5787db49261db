// The top level of tracefs, which every tracer on the machine shares. Nothing here truncates a
// file: opening uprobe_events with O_TRUNC deletes everybody's events.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/tracefs/listings.hpp"

namespace upc::tracefs {

// Where tracefs is mounted. Root mounts it if need be.
Result<std::string> locate();

class Tracefs {
public:
    // Fails, with the fix, unless this process may define uprobe events.
    static Result<Tracefs> open();

    [[nodiscard]] const std::string& root() const { return root_; }
    [[nodiscard]] std::string path(std::string_view file) const;
    // Fails, naming them, where the kernel lacks features that runs and probe sets need.
    Result<> check_features() const;

    // Adds one site. Nothing but remove_event takes it away again, not even the end of the process.
    Result<> define(std::string_view line) const;
    // Empties the buffer of each instance where the event was ever enabled. One that is gone
    // already is no error.
    Result<> remove_event(std::string_view group, std::string_view event) const;

    [[nodiscard]] std::vector<std::string> groups(std::string_view prefix) const;
    [[nodiscard]] std::vector<std::string> events(std::string_view group) const;
    [[nodiscard]] std::vector<std::string> instances(std::string_view prefix) const;
    [[nodiscard]] std::optional<LoggedError> logged_error(std::string_view line) const;
    // Those of every other group. None if they cannot be read.
    [[nodiscard]] std::vector<ListedSite> sites_outside(std::string_view group) const;
    Result<HitCounts> hit_counts(std::string_view event_prefix) const;

    // Takes the machine-wide lock of this name, or gives a closed descriptor if it is held. It is
    // one byte of uprobe_events, the only file that all tracers share whatever their namespaces and
    // users, and it goes when the descriptor is closed or the process dies.
    Result<Descriptor> try_lock(std::string_view name) const;

private:
    Tracefs(std::string root, Descriptor definitions)
        : root_(std::move(root)), definitions_(std::move(definitions)) {}

    std::string root_;
    Descriptor definitions_;
};

}  // namespace upc::tracefs
