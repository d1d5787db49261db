#include "result_exits.hpp"

#include <algorithm>

#include "uprobe-count/machine/kernel_text.hpp"

namespace upc::plan {
namespace {

// Nothing if the kernel could not do one of them from there.
std::optional<std::vector<model::Fetch>> fetches_at(const machine::Machine& machine,
                                                    const code::ResultHolder& holder,
                                                    std::vector<model::Fetch> fetches) {
    for (model::Fetch& fetch : fetches) {
        if (fetch.base != model::Fetch::Base::reg ||
            fetch.reg != machine.registers().result_address)
            continue;
        fetch.reg = holder.address.reg;
        // The address itself is recorded only to see that it is not null.
        if (!fetch.offsets.empty()) fetch.offsets.front() += holder.offset_in_caller.value_or(0);
        fetch.offsets.insert(fetch.offsets.begin(), holder.address.offsets.begin(),
                             holder.address.offsets.end());
        if (fetch.offsets.size() > model::max_fetch_loads ||
            machine::kernel_argument(machine, fetch, holder.at).size() > model::max_fetch_text)
            return std::nullopt;
    }
    return fetches;
}

std::optional<FetchNeeds> needs_at(const Route& route, const code::ResultHolder& holder,
                                   const std::vector<model::Fetch>& at_return) {
    const machine::Machine& machine = *route.stages.front().body->machine;
    std::optional<std::vector<model::Fetch>> fetches = fetches_at(machine, holder, at_return);
    if (!fetches) return std::nullopt;
    const std::optional<model::Fetch> return_address = machine.return_address(holder.frame);
    // Only exits that others share record it.
    if (!return_address && route.shares_exits()) return std::nullopt;
    return {{*std::move(fetches),
             FrameAccess{holder.frame.reg, static_cast<std::int32_t>(holder.frame.offset),
                         return_address.value_or(model::Fetch{})}}};
}

}  // namespace

Exits exits_at_holders(const Route& route, const values::Readings& readings, LinkAddress entry) {
    Exits exits{.missing = route.unresolved_tail_call};
    for (std::size_t stage = 0; stage < route.stages.size(); ++stage) {
        const Body& body = *route.stages[stage].body;
        for (const code::ResultHolder& holder : readings.result_holders) {
            const std::optional<NodeIndex> goal = body.find(holder.at);
            if (!goal) continue;
            const std::optional<FetchNeeds> needs = needs_at(route, holder, readings.fetches);
            const bool precedes_entry =
                holder.at >= route.stages.front().function && holder.at < entry;
            const std::vector<CandidateSite> candidates =
                needs && !precedes_entry ? cover_backward(body, *goal, *needs, entry)
                                         : std::vector<CandidateSite>();
            if (candidates.empty()) {
                exits.missing = fmt::format(
                    "calls that end at {:#x}, where no probe can read $retval", holder.ret.value);
            }
            for (const CandidateSite& candidate : candidates)
                exits.found.push_back({candidate, stage, holder.ret});
        }
    }
    return exits;
}

ReturnPoints return_points_at_holders(ReturnPointFinder& finder, const Route& route,
                                      const values::Readings& readings) {
    const Route::Stage& own = route.stages.front();
    ReturnPoints points{.may_have_other_callers = !finder.is_only_called(route)};
    for (const code::ResultHolder& holder : readings.result_holders) {
        const auto fetches = fetches_at(*own.body->machine, holder, readings.fetches);
        std::optional<ReturnSites> sites =
            fetches ? finder.at(holder.at, std::span(&own.function, 1), *fetches) : std::nullopt;
        points.may_have_other_callers |= !sites;
        if (sites) points.found.push_back(*std::move(sites));
    }
    return points;
}

}  // namespace upc::plan
