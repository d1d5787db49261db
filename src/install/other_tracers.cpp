#include "uprobe-count/install/other_tracers.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/install/probed_file.hpp"
#include "uprobe-count/process/file_identity.hpp"

namespace upc::install {
namespace {

constexpr std::string_view other_tracer_warning = "another tracer also probes ";
// A tracer that comes and goes between two looks is missed, but each look keeps the reader from its
// pages.
constexpr std::uint64_t min_look_interval_ns = 1'000'000'000;
// So that looking takes half a percent of the reader's time at most.
constexpr std::uint64_t look_interval_factor = 200;

// The sites at each offset in a file. An entry is also listed at its function's first instruction,
// which is where most tracers put theirs.
using SitesByOffset = std::multimap<std::uint64_t, const model::Site*>;

struct ForeignEvent {
    std::uint64_t hits = 0;
    std::vector<const model::Site*> shared;
};

// Empty where there is nothing to warn of, or the warning has been given.
SitesByOffset sites_to_watch(const model::Part& part) {
    const auto is_given = [](const std::string& text) {
        return text.starts_with(other_tracer_warning);
    };
    if (std::ranges::any_of(part.warnings, is_given)) return {};
    SitesByOffset sites;
    bool has_times = false;
    for (const model::Site& site : part.plan.sites) {
        if (!site.actions.empty()) sites.emplace(site.offset.value, &site);
        for (const model::Action& action : site.actions) {
            has_times |= action.kind == model::Action::Kind::leave;
            if (action.kind != model::Action::Kind::enter) continue;
            sites.emplace(site.offset.value - (site.address - action.function), &site);
        }
    }
    const auto is_span = [](const model::Row& row) { return row.span.has_value(); };
    return has_times || std::ranges::any_of(part.plan.rows, is_span) ? sites : SitesByOffset();
}

// Not by reading other instances' set_event: one cannot be removed while a file of it is open.
std::map<std::string, ForeignEvent> find_foreign_events(const Session& session,
                                                        const model::Plan& plan,
                                                        const SitesByOffset& sites) {
    std::map<std::string, ForeignEvent> events;
    if (sites.empty()) return events;
    for (const tracefs::ListedSite& listed : session.tracefs().sites_outside(session.group())) {
        // That was a descriptor of its owner. Ours of the same number may well be our own copy.
        if (listed.path.starts_with("/proc/self/")) continue;
        const auto [first, last] = sites.equal_range(listed.offset);
        const auto file = first != last ? process::identity_at(listed.path) : std::nullopt;
        for (auto site = first; file && site != last; ++site) {
            const model::ProbedBinary& binary = plan.binaries[site->second->binary];
            if (!process::is_same_inode(*file, model::probed_identity(binary))) continue;
            events[listed.event].shared.push_back(site->second);
        }
    }
    if (events.empty()) return events;
    Result<tracefs::HitCounts> counts = session.tracefs().hit_counts("");
    if (!counts) return events;
    for (auto& [name, event] : events) {
        const std::vector<std::uint64_t>& hits = (*counts)[name.substr(name.find('/') + 1)];
        event.hits = std::accumulate(hits.begin(), hits.end(), std::uint64_t{0});
    }
    return events;
}

std::vector<const model::Site*> find_breakpoints(const model::Plan& plan,
                                                 const SitesByOffset& sites) {
    const std::string_view breakpoint = text_of(backends::machine_of(plan).breakpoint());
    std::vector<const model::Site*> found;
    for (std::uint32_t binary = 0; binary < plan.binaries.size() && !sites.empty(); ++binary) {
        const Result<ProbedFile> file = ProbedFile::open(plan.binaries[binary]);
        const std::string_view image = file ? text_of(file->image()) : "";
        for (const auto& [offset, site] : sites) {
            if (site->binary != binary || offset >= image.size()) continue;
            if (image.substr(offset).starts_with(breakpoint)) found.push_back(site);
        }
    }
    return found;
}

void warn_of_sharing(model::Part& part, std::span<const model::Site* const> shared) {
    std::set<model::RowIndex> rows;
    for (const model::Site* const site : shared) {
        for (const model::Action& action : site->actions) rows.insert(action.row);
    }
    if (rows.empty()) return;
    std::vector<std::string> names;
    for (const model::RowIndex row : rows) names.push_back(part.plan.rows[row].name);
    part.warnings.push_back(fmt::format("{}{}, so the times include its cost", other_tracer_warning,
                                        list_some(names, 1)));
}

}  // namespace

void OtherTracers::look_before_enabling(const Session& session, model::Part& part) {
    const SitesByOffset sites = sites_to_watch(part);
    for (const auto& [name, event] : find_foreign_events(session, part.plan, sites)) {
        earlier_hits_[name] = event.hits;
    }
    warn_of_sharing(part, find_breakpoints(part.plan, sites));
    next_look_ns_ = monotonic_ns() + min_look_interval_ns;
}

void OtherTracers::look(const Session& session, model::Part& part) const {
    std::vector<const model::Site*> shared;
    for (const auto& [name, event] :
         find_foreign_events(session, part.plan, sites_to_watch(part))) {
        const auto earlier = earlier_hits_.find(name);
        if (event.hits == (earlier == earlier_hits_.end() ? 0 : earlier->second)) continue;
        shared.insert(shared.end(), event.shared.begin(), event.shared.end());
    }
    warn_of_sharing(part, shared);
}

void OtherTracers::look_now_and_then(const Session& session, model::Part& part) {
    const std::uint64_t start_ns = monotonic_ns();
    if (start_ns < next_look_ns_) return;
    look(session, part);
    next_look_ns_ = start_ns + std::max(min_look_interval_ns,
                                        look_interval_factor * (monotonic_ns() - start_ns));
}

}  // namespace upc::install
