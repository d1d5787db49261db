#include "uprobe-count/model/plan.hpp"

#include <algorithm>
#include <array>
#include <iterator>
#include <set>
#include <utility>

#include "uprobe-count/base/text.hpp"

namespace upc::model {

void append(Plan& plan, Plan more) {
    const auto first_binary = static_cast<std::uint32_t>(plan.binaries.size());
    const auto first_row = static_cast<RowIndex>(plan.rows.size());
    for (Row& row : more.rows) {
        row.binary += first_binary;
        if (!row.span) continue;
        for (SpanEnd* end : {&row.span->from, &row.span->to}) {
            for (SpanProbe& probe : end->probes) probe.binary += first_binary;
        }
    }
    for (Site& site : more.sites) {
        site.binary += first_binary;
        for (Action& action : site.actions) action.row += first_row;
    }
    std::ranges::move(more.binaries, std::back_inserter(plan.binaries));
    std::ranges::move(more.rows, std::back_inserter(plan.rows));
    std::ranges::move(more.sites, std::back_inserter(plan.sites));
    std::ranges::move(more.skipped, std::back_inserter(plan.skipped));
    plan.machine = std::move(more.machine);
}

std::vector<SiteIndex> original_sites(const Plan& plan) {
    std::vector<SiteIndex> originals;
    originals.reserve(plan.sites.size());
    for (const Site& site : plan.sites) {
        originals.push_back(site.replaces ? originals[*site.replaces] : originals.size());
    }
    return originals;
}

bool row_matches(const Row& row, const std::string& pattern) {
    if (pattern == row.name || pattern == trim(row.definition)) return true;
    return std::ranges::any_of(std::array{"", "*::", "*."}, [&](const char* scopes) {
        return glob_matches(scopes + pattern, row.name) ||
               glob_matches(scopes + pattern + "(*", row.name);
    });
}

bool records_callers(const Plan& plan) {
    return std::ranges::any_of(plan.binaries,
                               [](const ProbedBinary& binary) { return binary.capture.callers; });
}

bool records_goroutines(const Plan& plan) {
    return std::ranges::any_of(plan.sites, [](const Site& site) {
        return std::ranges::any_of(site.actions, [](const Action& action) {
            return action.goroutine_id_field.has_value();
        });
    });
}

std::vector<bool> sites_under_return_probes(const Plan& plan) {
    std::set<std::pair<std::uint32_t, LinkAddress>> returning;
    for (const Site& site : plan.sites) {
        if (site.kind == Site::Kind::returning) returning.emplace(site.binary, site.address);
    }
    std::vector<bool> under;
    under.reserve(plan.sites.size());
    for (const Site& site : plan.sites) {
        under.push_back(site.kind != Site::Kind::returning &&
                        returning.contains({site.binary, site.address}));
    }
    return under;
}

}  // namespace upc::model
