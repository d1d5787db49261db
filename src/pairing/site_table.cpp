#include "site_table.hpp"

#include <algorithm>

#include "uprobe-count/backends/backends.hpp"

namespace upc::pairing {
namespace {

using ActionKind = model::Action::Kind;

// A hit that was under way as its event was disabled may be stamped a moment later.
constexpr std::uint64_t disable_margin_ns = 1'000'000'000;

SiteRules rules_of(const model::Part& part, model::SiteIndex index) {
    const model::Site& site = part.plan.sites[index];
    SiteRules rules{.index = index,
                    .address = site.address,
                    .kind = site.kind,
                    .field_count = site.fields.size(),
                    .signature_mask = part.signature_mask};
    if (part.calibration) rules.cost = part.calibration->cost_of(site);
    for (std::uint32_t number = 0; number < site.actions.size(); ++number) {
        const model::Action& action = site.actions[number];
        const SiteAction step{action.kind,
                              action.row,
                              number,
                              action.condition,
                              action.frame.value_or(model::Frame()),
                              !action.values.empty() || action.goroutine_id_field,
                              action.cuts_short,
                              action.return_point,
                              action.call.has_value()};
        if (action.kind == ActionKind::leave) {
            (action.return_point ? rules.returns : rules.leaves).push_back(step);
        } else {
            (action.kind == ActionKind::bypass ? rules.bypasses : rules.openings).push_back(step);
        }
        if (step.frame.goroutine_field) rules.goroutine_field = step.frame.goroutine_field;
    }
    return rules;
}

std::vector<TagRules> tags_of(const model::Part& part, const std::vector<SiteRules>& sites) {
    std::vector<std::uint64_t> last_disabled_ns(sites.size());
    std::vector<std::uint64_t> shared_until_ns(sites.size());
    for (const model::Generation& generation : part.generations) {
        const std::uint64_t disabled_ns =
            generation.disabled_ns ? *generation.disabled_ns + disable_margin_ns : UINT64_MAX;
        for (const model::SiteIndex index : generation.sites) {
            const model::SiteIndex site = sites[index].original;
            shared_until_ns[site] = last_disabled_ns[site];
            last_disabled_ns[site] = std::max(last_disabled_ns[site], disabled_ns);
        }
    }
    std::vector<TagRules> tags;
    std::vector<bool> has_older(sites.size());
    for (std::uint32_t number = 0; number < part.generations.size(); ++number) {
        const model::Generation& generation = part.generations[number];
        std::size_t tag = generation.first_tag;
        tags.resize(std::max(tags.size(), tag + generation.sites.size()));
        const bool has_failed = generation.enabled_ns == 0 && generation.disabled_ns;
        for (const model::SiteIndex site : generation.sites) {
            const model::SiteIndex original = sites[site].original;
            tags[tag++] = {&sites[site], number, shared_until_ns[original],
                           has_failed && has_older[original]};
            has_older[original] = true;
        }
    }
    return tags;
}

}  // namespace

Result<> SiteTable::update(const model::Part& part) {
    const model::Plan& plan = part.plan;
    machine = &backends::machine_of(plan);
    for (std::size_t index = rows.size(); index < plan.rows.size(); ++index) {
        const model::Row& row = plan.rows[index];
        RowRules rules{.counts_returns = row.kind == model::Row::Kind::returns,
                       .is_call = row.call.has_value(),
                       .is_nested = row.call && row.call->is_nested};
        if (!row.filter.empty()) {
            TRY_ASSIGN(filter::Condition condition, filter::parse_text(row.filter));
            rules.filter = std::make_unique<CallExpression>(std::move(condition), plan, false);
        }
        rows.push_back(std::move(rules));
    }
    for (model::RowIndex index = 0; index < plan.rows.size(); ++index) {
        const std::optional<model::CallEdge>& edge = plan.rows[index].call;
        if (!edge || !edge->pointer_row) continue;
        for (const std::uint64_t pointer : edge->pointers) {
            rows[*edge->pointer_row].targets[pointer] = index;
        }
    }
    sites.clear();
    sites.reserve(plan.sites.size());
    for (const model::SiteIndex original : model::original_sites(plan)) {
        sites.emplace_back(rules_of(part, sites.size())).original = original;
    }
    for (const model::Generation& generation : part.generations) {
        // Its writer was killed before it could say when, if ever, all of it was enabled.
        if (generation.enabled_ns == 0) continue;
        for (const model::SiteIndex site : generation.sites) {
            sites[site].enabled_ns = std::min(sites[site].enabled_ns, generation.enabled_ns);
        }
    }
    for (const SiteRules& site : sites) {
        for (const SiteAction& step : site.openings) {
            if (step.kind == ActionKind::loop_back) rows[step.row].has_loop = true;
        }
        for (const SiteAction& step : site.returns) {
            if (step.return_point->is_shared || site.enabled_ns == UINT64_MAX) continue;
            rows[step.row].return_points.try_emplace(step.return_point->address, site.enabled_ns);
        }
    }
    const std::vector<std::uint64_t> renewed_ns = model::return_probes_renewed_ns(part);
    for (std::size_t row = 0; row < renewed_ns.size(); ++row)
        rows[row].return_probe_renewed_ns = renewed_ns[row];
    tags = tags_of(part, sites);
    cost_sampling = part.cost_sampling;
    update_stops(part);
    return {};
}

void SiteTable::update_stops(const model::Part& part) {
    for (const model::StoppedRow& stopped : part.stopped) {
        if (stopped.row >= rows.size()) continue;
        rows[stopped.row].stop_ns = std::min(rows[stopped.row].stop_ns, stopped.time_ns);
    }
    for (const model::StoppedRow& stopped : part.stopped_sharing) {
        if (stopped.row < rows.size()) rows[stopped.row].stop_sharing_ns = stopped.time_ns;
    }
}

}  // namespace upc::pairing
