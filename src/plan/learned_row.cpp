#include "learned_row.hpp"

#include <algorithm>

namespace upc::plan {
namespace {

double hit_cost_ns(const CandidateSite& site, const model::Calibration& calibration) {
    using Kind = model::Site::Kind;
    const model::Site like{.kind = site.is_cheap() ? Kind::emulated : Kind::stepped};
    return static_cast<double>(calibration.cost_of(like).total_ns());
}

}  // namespace

bool LearnedRow::has(LinkAddress function) const {
    return std::ranges::count(row_.functions, function, &MovableFunction::address) != 0;
}

bool LearnedRow::has_callers_elsewhere() const {
    return callers_.contains(0) ||
           std::ranges::any_of(row_.functions, [this](const MovableFunction& function) {
               return file_->importers->want(function.address);
           });
}

void LearnedRow::note_planned(const model::Action& action) {
    is_cut_short_ |= action.cuts_short;
    if (action.return_point) probed_.insert(action.return_point->address);
}

void LearnedRow::count_call(LinkAddress function, LinkAddress returns_to) {
    ++recent_calls;
    auto known = callers_.find(returns_to.value);
    if (known == callers_.end()) {
        if (!file_->binary->file().is_code(returns_to)) returns_to = {};
        const auto called = std::ranges::find(row_.functions, function, &MovableFunction::address);
        const Caller first{.function = static_cast<std::size_t>(called - row_.functions.begin()),
                           .is_new = !probed_.contains(returns_to)};
        known = callers_.try_emplace(returns_to.value, first).first;
    }
    ++known->second.calls;
    new_calls_ += known->second.is_new ? 1 : 0;
}

const std::optional<ReturnSites>& LearnedRow::sites_of(LinkAddress return_point, Caller& caller) {
    if (!std::exchange(caller.is_planned, true) && return_point.value != 0) {
        const MovableFunction& called = row_.functions[caller.function];
        caller.sites =
            file_->callers->at(return_point, std::span(&called.address, 1), called.fetches);
    }
    return caller.sites;
}

std::optional<double> LearnedRow::cost_in_callers_ns(const model::Calibration& calibration) {
    double sum_ns = 0;
    std::uint64_t calls = 0;
    for (auto& [address, caller] : callers_) {
        calls += caller.calls;
        if (probed_.contains({address})) continue;
        const std::optional<ReturnSites>& sites = sites_of({address}, caller);
        if (!sites) return std::nullopt;
        double call_ns = hit_cost_ns(sites->end, calibration);
        if (sites->bypasses_call) call_ns += hit_cost_ns(sites->bypasses.front(), calibration);
        sum_ns += call_ns * static_cast<double>(caller.calls);
    }
    return sum_ns / static_cast<double>(std::max<std::uint64_t>(calls, 1));
}

void LearnedRow::place(const ReturnSites& found, const MovableFunction& function,
                       SiteBuilder& sites) {
    if (!probed_.insert(found.point.address).second) return;
    learned_.insert(found.point.address);
    std::vector<PlannedAction> actions = found.actions(row_.index, "learned while the program ran");
    actions.front().action.values = function.values;
    for (PlannedAction& action : actions) sites.add(std::move(action));
}

std::set<LinkAddress> LearnedRow::place_new_callers(SiteBuilder& sites, bool may_share) {
    std::set<LinkAddress> shared;
    for (auto& [address, caller] : callers_) {
        caller.is_new = false;
        if (probed_.contains({address})) continue;
        const std::optional<ReturnSites>& found = sites_of({address}, caller);
        if (!found || (found->point.is_shared && !may_share)) continue;
        place(*found, row_.functions[caller.function], sites);
        if (found->point.is_shared) shared.insert({address});
    }
    new_calls_ = 0;
    has_shared_points |= !shared.empty();
    return shared;
}

void LearnedRow::place_direct_callers(SiteBuilder& sites) {
    if (is_cut_short_) return;  // the planner has
    for (const MovableFunction& function : row_.functions) {
        for (const ReturnSites& found :
             file_->callers->of_direct_calls(function.address, function.fetches)) {
            place(found, function, sites);
        }
    }
}

}  // namespace upc::plan
