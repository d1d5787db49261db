#include "exits.hpp"

#include <algorithm>
#include <set>

#include "entry.hpp"
#include "uprobe-count/base/unique.hpp"

namespace upc::plan {
namespace {

// Every caller of a tail target pays for the probes on its exits, so tail jumps are not followed
// through a whole library.
constexpr std::size_t max_stages = 32;

std::string follow(Bodies& bodies, const Destination& to, Route& route) {
    if (!to.is_known()) return "calls that leave by a jump through a pointer";
    const std::string_view name = to.name.empty() ? "an unnamed function" : to.name;
    if (!to.address) {
        return fmt::format("calls that leave by a jump to {}, whose code is elsewhere", name);
    }
    if (std::ranges::count(route.stages, *to.address, &Route::Stage::function) != 0) return {};
    if (route.stages.size() == max_stages) {
        return fmt::format(
            "calls that end beyond the first {} functions that its tail jumps lead to", max_stages);
    }
    const Result<std::shared_ptr<const Body>> body = bodies.at(*to.address);
    if (!body) {
        return fmt::format("calls that leave by a jump to {}, which cannot be probed", name);
    }
    route.stages.push_back({*to.address, *body});
    return {};
}

std::string calls_ending_at(const Instruction& ret) {
    return fmt::format("calls that end at {:#x}, which cannot be probed", ret.address.value);
}

void add_exits(const Route& route, std::size_t stage, const FetchNeeds& needs,
               std::optional<LinkAddress> entry, std::set<LinkAddress>& seen, Exits& exits) {
    const Body& body = *route.stages[stage].body;
    if (body.has_hidden_cases)
        exits.missing = "calls that end behind a jump that cannot be followed";
    for (NodeIndex index = 0; index < body.nodes.size(); ++index) {
        const Instruction& ret = body.at(index);
        if (ret.flow != Instruction::Flow::ret) continue;
        // Code that two stages share has other ways in, which each of them sees only in part.
        std::vector<CandidateSite> candidates;
        if (!body.shares_code) {
            candidates = cover_backward(body, index, needs, entry);
        } else if (!seen.insert(ret.address).second) {
            continue;
        } else if (ret.may_be_probed()) {
            candidates = {{ret, needs}};
        }
        if (candidates.empty()) exits.missing = calls_ending_at(ret);
        for (CandidateSite& candidate : candidates)
            exits.found.push_back({std::move(candidate), stage, ret.address});
    }
}

}  // namespace

std::vector<LinkAddress> Route::functions() const {
    std::vector<LinkAddress> addresses;
    addresses.reserve(stages.size());
    for (const Stage& stage : stages) addresses.push_back(stage.function);
    std::ranges::sort(addresses);
    return addresses;
}

std::vector<LinkAddress> Route::at_same_frame(const code::Code& code) const {
    std::vector<LinkAddress> addresses = functions();
    for (const Stage& stage : stages) {
        for (const code::Node& node : stage.body->nodes) {
            if (!code.lends_frame(node.instruction)) continue;
            if (const auto callee = code.destination_of(node.instruction).address)
                add_once(addresses, *callee);
        }
    }
    std::ranges::sort(addresses);
    return addresses;
}

bool Route::shares_exits() const {
    return stages.size() > 1 || stages.front().body->shares_code;
}

bool Route::returns_into_exclusive_sequence() const {
    return std::ranges::any_of(stages, [](const Stage& stage) {
        return std::ranges::any_of(stage.body->nodes, [](const Node& node) {
            return node.instruction.flow == Instruction::Flow::ret &&
                   node.instruction.probing == machine::Probing::in_exclusive_sequence;
        });
    });
}

Result<Route> follow_tail_jumps(Bodies& bodies, LinkAddress function,
                                const std::set<LinkAddress>& cut_off) {
    TRY_ASSIGN(std::shared_ptr<const Body> own, bodies.at(function));
    Route route{{{function, std::move(own)}}};
    for (std::size_t stage = 0; stage < route.stages.size(); ++stage) {
        const std::shared_ptr<const Body> body = route.stages[stage].body;
        for (const TailJump& jump : body->tail_jumps) {
            const LinkAddress target = jump.to.address.value_or(LinkAddress());
            const bool may_be_case = body->nodes[jump.from].is_switch &&
                                     (body->has_hidden_cases || !body->cases.empty());
            if (cut_off.contains(target) && !may_be_case) {
                route.cuts.push_back({stage, jump.from, target});
                continue;
            }
            std::string problem = follow(bodies, jump.to, route);
            if (route.unresolved_tail_call.empty()) route.unresolved_tail_call = std::move(problem);
        }
    }
    return route;
}

bool Exits::are_cheap() const {
    return std::ranges::all_of(found, [](const Exit& exit) { return exit.candidate.is_cheap(); });
}

bool Exits::are_cheap_returns(const Route& route) const {
    return !found.empty() && are_ideal(route) && std::ranges::all_of(found, [](const Exit& exit) {
        return exit.candidate.instruction.flow == Instruction::Flow::ret;
    });
}

bool Exits::are_ideal(const Route& route) const {
    const auto is_conditional = [](const Exit& exit) {
        return exit.candidate.condition.has_value();
    };
    const auto is_at_first = [this](const Exit& exit) {
        return exit.candidate.instruction.address == found[0].candidate.instruction.address;
    };
    return missing.empty() && !route.shares_exits() && route.cuts.empty() && are_cheap() &&
           (std::ranges::none_of(found, is_conditional) || std::ranges::all_of(found, is_at_first));
}

Exits choose_exits(const Route& route, const std::vector<model::Fetch>& fetches,
                   std::optional<LinkAddress> entry) {
    const FetchNeeds needs{fetches, FrameAccess::at_entry(*route.stages.front().body->machine)};
    Exits exits{.missing = route.unresolved_tail_call};
    std::set<LinkAddress> seen;
    for (std::size_t stage = 0; stage < route.stages.size(); ++stage) {
        add_exits(route, stage, needs, entry, seen, exits);
    }
    for (const auto& [stage, index, target] : route.cuts) {
        const Instruction& jump = route.stages[stage].body->at(index);
        // Code may also run on into the next function.
        const auto candidate = jump.is_jump() ? candidate_on_jump(jump, needs) : std::nullopt;
        if (candidate) exits.found.push_back({*candidate, stage, jump.address, target});
        if (!candidate) exits.missing = calls_ending_at(jump);
    }
    // If the entry's own jump stood in for every exit, there would be nothing between to time.
    const auto stands_in = [&](const Exit& exit) {
        return exit.candidate.instruction.address == entry && exit.ret != entry;
    };
    if (std::ranges::all_of(exits.found, stands_in)) {
        for (Exit& exit : exits.found) {
            const Body& body = *route.stages[exit.stage].body;
            const Instruction& ret = body.at(body.find(exit.ret).value_or(0));
            if (ret.may_be_probed()) exit.candidate = {ret, needs};
        }
        const auto repeats = std::ranges::unique(exits.found, [](const Exit& a, const Exit& b) {
            return a.candidate.instruction.address == a.ret && a.ret == b.ret;
        });
        exits.found.erase(repeats.begin(), repeats.end());
    }
    return exits;
}

Exits plain_exits(const Route& route, const std::vector<model::Fetch>& fetches) {
    const Body& body = *route.stages.front().body;
    Exits exits;
    if (!body.tail_jumps.empty()) exits.missing = "calls that leave by a tail jump";
    for (const Node& node : body.nodes) {
        const Instruction& ret = node.instruction;
        if (ret.flow != Instruction::Flow::ret) continue;
        if (!ret.may_be_probed()) {
            exits.missing = calls_ending_at(ret);
            continue;
        }
        exits.found.push_back(
            {{ret, {fetches, FrameAccess::at_entry(*body.machine)}}, 0, ret.address});
    }
    return exits;
}

}  // namespace upc::plan
