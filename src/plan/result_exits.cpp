#include "result_exits.hpp"

#include <algorithm>

#include "uprobe-count/machine/kernel_text.hpp"

namespace upc::plan {
namespace {

// Nothing if the kernel could not do one of the fetches from there.
std::optional<FetchNeeds> needs_at(const Route& route, const code::ResultHolder& holder,
                                   std::vector<model::Fetch> fetches) {
    const machine::Machine& machine = *route.stages.front().body->machine;
    for (model::Fetch& fetch : fetches) {
        if (fetch.base != model::Fetch::Base::reg ||
            fetch.reg != machine.registers().result_address)
            continue;
        fetch.reg = holder.address.reg;
        fetch.offsets.insert(fetch.offsets.begin(), holder.address.offsets.begin(),
                             holder.address.offsets.end());
        if (fetch.offsets.size() > model::max_fetch_loads ||
            machine::kernel_argument(machine, fetch, holder.at).size() > model::max_fetch_text)
            return std::nullopt;
    }
    const std::optional<model::Fetch> return_address = machine.return_address(holder.frame);
    // Only exits that others share record it.
    if (!return_address && route.shares_exits()) return std::nullopt;
    return {{std::move(fetches),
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

}  // namespace upc::plan
