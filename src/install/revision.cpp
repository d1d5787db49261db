#include "uprobe-count/install/revision.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::install {
namespace {

// Among 12,000 sites, defining this many takes about a fifth of a second. With fewer, there are
// more events, each of which takes a grace period to disable at the end.
constexpr std::size_t max_replaceable_sites = 512;

void append_in_groups(std::span<const model::SiteIndex> sites, std::size_t size,
                      SiteGroups& groups) {
    for (; !sites.empty(); sites = sites.subspan(std::min(size, sites.size()))) {
        const std::span<const model::SiteIndex> group = sites.first(std::min(size, sites.size()));
        groups.emplace_back(group.begin(), group.end());
    }
}

// For each site, the last that is enabled among those on its instruction that replace each other.
std::vector<std::optional<model::SiteIndex>> enabled_versions(const model::Part& part) {
    const std::vector<model::SiteIndex> originals = model::original_sites(part.plan);
    std::vector<std::optional<model::SiteIndex>> versions(originals.size());
    for (const model::Generation& generation : part.generations) {
        if (generation.disabled_ns) continue;
        for (const model::SiteIndex site : generation.sites) {
            versions[originals[site]] = std::max(versions[originals[site]], std::optional(site));
        }
    }
    for (std::size_t site = 0; site < originals.size(); ++site) {
        versions[site] = versions[originals[site]];
    }
    return versions;
}

}  // namespace

SiteGroups first_generations(const model::Plan& plan, bool may_stop_rows,
                             const ActionTest& may_retire) {
    std::vector<model::SiteIndex> sites = sites_from(plan, 0);
    // A function's sites are neighbours, and where it may be stopped they had better stay so.
    const auto retiring = std::ranges::stable_partition(sites, [&](model::SiteIndex index) {
        const model::Site& site = plan.sites[index];
        return may_stop_rows || !may_retire ||
               !std::ranges::all_of(site.actions, std::bind_front(may_retire, std::cref(site)));
    });
    const std::span<model::SiteIndex> staying(sites.begin(), retiring.begin());
    const auto on_return =
        std::ranges::find(staying, model::Site::Kind::returning,
                          [&](model::SiteIndex index) { return plan.sites[index].kind; });
    if (on_return != staying.end() && may_stop_rows && sites.size() > max_replaceable_sites) {
        std::rotate(staying.begin(), on_return, std::next(on_return));
    }
    SiteGroups groups;
    append_in_groups(staying, may_stop_rows ? max_replaceable_sites : sites.size(), groups);
    append_in_groups(retiring, 2 * max_replaceable_sites, groups);
    return groups;
}

std::vector<bool> needed_sites(const model::Part& part, const ActionTest& is_wanted) {
    const std::vector<bool> live = live_rows(part);
    std::vector<bool> needed;
    needed.reserve(part.plan.sites.size());
    for (const model::Site& site : part.plan.sites) {
        needed.push_back(std::ranges::any_of(site.actions, [&](const model::Action& action) {
            return live[action.row] && (!is_wanted || is_wanted(site, action));
        }));
    }
    return needed;
}

// A site that another replaces only adds a record to a hit, which is not worth a new generation.
std::vector<std::size_t> outdated_generations(const model::Part& part,
                                              const std::vector<bool>& needed) {
    const std::vector<std::optional<model::SiteIndex>> versions = enabled_versions(part);
    const auto traps_in_vain = [&](model::SiteIndex site) {
        return !needed[versions[site].value_or(site)];
    };
    std::vector<std::size_t> outdated;
    for (std::size_t index = 0; index < part.generations.size(); ++index) {
        const model::Generation& generation = part.generations[index];
        if (!generation.disabled_ns && std::ranges::any_of(generation.sites, traps_in_vain)) {
            outdated.push_back(index);
        }
    }
    return outdated;
}

Reviser::Reviser(const Session& session, model::Part& part, std::function<Result<>()> publish,
                 std::function<void()> keep_up)
    : session_(&session),
      part_(&part),
      publish_(std::move(publish)),
      keep_up_(std::move(keep_up)),
      files_(hold_files(part.plan)) {}

Result<> Reviser::enable(const std::vector<model::SiteIndex>& sites) {
    if (sites.empty()) return {};
    TRY_ASSIGN(Installation added, Installation::define(*session_, *part_, SiteGroups(1, sites),
                                                        {.keep_up = keep_up_}, files_));
    Result<> enabled = publish_();
    if (enabled) enabled = added.enable_while_recording();
    if (!enabled) (void)disable_generation(*session_, *part_, part_->generations.size() - 1);
    return enabled;
}

Result<> Reviser::enable_missing(const std::vector<bool>& needed) {
    const std::vector<std::optional<model::SiteIndex>> versions = enabled_versions(*part_);
    std::set<model::SiteIndex> missing;
    for (model::SiteIndex site = 0; site < needed.size(); ++site) {
        if (const auto replaced = part_->plan.sites[site].replaces) missing.erase(*replaced);
        if (needed[site] && versions[site] < site) missing.insert(site);
    }
    const Result<> enabled = enable({missing.begin(), missing.end()});
    TRY(publish_());
    return enabled;
}

Result<> Reviser::replace(std::span<const std::size_t> generations,
                          const std::vector<bool>& needed) {
    const std::vector<std::optional<model::SiteIndex>> versions = enabled_versions(*part_);
    std::set<model::SiteIndex> staying;
    for (const std::size_t index : generations) {
        std::ranges::copy_if(
            part_->generations[index].sites, std::inserter(staying, staying.end()),
            [&](model::SiteIndex site) { return needed[site] && versions[site] == site; });
    }
    TRY(enable({staying.begin(), staying.end()}));
    for (const std::size_t index : generations) TRY(disable_generation(*session_, *part_, index));
    return publish_();
}

Result<> Reviser::mark_stopped(std::span<const model::RowIndex> rows, const std::string& reason) {
    const std::uint64_t now_ns = process::kernel_now_ns();
    for (const model::RowIndex row : rows) part_->stopped.push_back({row, now_ns, reason});
    return publish_();
}

Result<> Reviser::stop(std::span<const model::RowIndex> rows, const std::string& reason) {
    TRY(mark_stopped(rows, reason));
    const std::vector<bool> needed = needed_sites(*part_);
    return replace(outdated_generations(*part_, needed), needed);
}

}  // namespace upc::install
