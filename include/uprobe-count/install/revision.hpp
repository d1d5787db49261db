// Changing the probes of a part while they are in use.
//
// A site cannot leave an enabled event, and deleting an event empties the buffer. So the sites that
// stay are enabled afresh in a new generation, and then the old one is disabled and left until the
// end. That takes time for each site that stays, which is why a large plan begins as many
// generations.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/install/probed_file.hpp"
#include "uprobe-count/install/session.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::install {

using ActionTest = std::function<bool(const model::Site&, const model::Action&)>;
using SiteGroups = std::vector<std::vector<model::SiteIndex>>;

// The sites of a plan's first generations. The first has each kind of probe that the plan has.
// `may_retire`, which may be empty, picks the actions that are likely to go by themselves.
SiteGroups first_generations(const model::Plan& plan, bool may_stop_rows,
                             const ActionTest& may_retire);

// For each site, whether it has an action of a row that still counts, and that passes `is_wanted`.
std::vector<bool> needed_sites(const model::Part& part, const ActionTest& is_wanted = {});
// The enabled generations that have a site which is not needed.
std::vector<std::size_t> outdated_generations(const model::Part& part,
                                              const std::vector<bool>& needed);

// The session and the part must outlive it.
class Reviser {
public:
    // `publish` is called whenever the part has changed in a way that its readers must know before
    // they get more pages. `keep_up` may read pages; it is called now and then during slow work.
    Reviser(const Session& session, model::Part& part, std::function<Result<>()> publish,
            std::function<void()> keep_up = {});

    Result<> publish() const { return publish_(); }
    // Enables the needed sites that are not enabled.
    Result<> enable_missing(const std::vector<bool>& needed);
    // Replaces generations by one that has the needed sites of them all.
    Result<> replace(std::span<const std::size_t> generations, const std::vector<bool>& needed);
    // Makes rows count no more from now on. Their probes stay until they are replaced.
    Result<> mark_stopped(std::span<const model::RowIndex> rows, const std::string& reason);
    // That, and takes their probes out. If it fails, the rows still read as stopped.
    Result<> stop(std::span<const model::RowIndex> rows, const std::string& reason);

private:
    Result<> enable(const std::vector<model::SiteIndex>& sites);

    const Session* session_;
    model::Part* part_;
    std::function<Result<>()> publish_;
    std::function<void()> keep_up_;
    HeldFiles files_;
};

}  // namespace upc::install
