// The probes go into the caller, not into its callees. So a callee's other callers pay nothing, a
// library needs no probe, and no return address is replaced.
#include "call_rows.hpp"

#include <algorithm>

#include "context.hpp"
#include "exits.hpp"
#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/model/call_rows.hpp"

namespace upc::plan {
namespace {

// The kernel takes ten seconds or more to define the sites of this many.
constexpr std::size_t max_call_rows = 10'000;

}  // namespace

CallRowPlanner::CallRowPlanner(std::shared_ptr<resolve::Binary> binary,
                               std::shared_ptr<Bodies> bodies, const Request& request,
                               std::vector<model::Fetch> landmarks)
    : binary_(std::move(binary)),
      bodies_(std::move(bodies)),
      landmarks_(std::move(landmarks)),
      is_timed_(!request.count_only),
      can_grow_(request.hosts.known),
      drills_(request.drills),
      has_goroutines_(binary_->has_go_register_abi()) {}

Result<> CallRowPlanner::add(std::vector<Caller> callers, model::Plan& plan, SiteBuilder& sites) {
    Batch batch{plan, sites};
    for (Caller& caller : callers) {
        if (planned_.try_emplace(caller.address, caller.name).second) {
            batch.waiting.push_back(std::move(caller));
        }
    }
    while (!batch.waiting.empty()) {
        const Caller caller = std::move(batch.waiting.front());
        batch.waiting.pop_front();
        add_function(caller, batch);
        if (batch.rows.size() <= max_call_rows) continue;
        return error(
                   "these functions and their callees have more than {} calls, which is the limit",
                   format_count(max_call_rows))
            .hint("name fewer functions or levels, or let `uprobe-count drill` choose among them");
    }
    return {};
}

void CallRowPlanner::add_function(const Caller& caller, Batch& batch) {
    const Result<std::shared_ptr<const Body>> body = bodies_->at(caller.address);
    const std::string calls = "the calls that " + caller.name + " makes";
    if (!body) return batch.plan.skipped.push_back({calls, body.error().message});
    if ((*body)->has_hidden_cases) {
        batch.plan.skipped.push_back(
            {"some of " + calls, "they may lie behind an indirect jump that cannot be followed"});
    }
    for (const OutgoingCall& call : find_calls(*binary_, **body, caller.neighbours)) {
        add_call(caller, **body, call, batch);
    }
}

void CallRowPlanner::add_call(const Caller& caller, const Body& body, const OutgoingCall& call,
                              Batch& batch) {
    const Instruction& instruction = body.at(call.node);
    const std::optional<LinkAddress> callee = call.callee ? call.callee->function : std::nullopt;
    // A piece that the compiler split off, or the method behind a thunk, is the same function.
    const bool is_own_piece =
        callee && callee != caller.address && call.callee->name == caller.name;
    const bool needs_row = !is_own_piece || (caller.is_nested && !call.is_tail);
    const bool is_followed =
        callee && (is_own_piece || (caller.levels > 1 && !call.starts.empty()));
    if (is_followed && planned_.try_emplace(*callee, call.callee->name).second) {
        Caller next{*callee, call.callee->name, caller.definition, caller.levels - 1};
        if (is_own_piece)
            next = {*callee, caller.name, caller.definition, caller.levels, caller.is_nested};
        batch.waiting.insert(is_own_piece ? batch.waiting.begin() : batch.waiting.end(), next);
    }
    if (!needs_row) return;

    const model::RowIndex index = row_for(caller, call, instruction.address, batch);
    model::Row& row = batch.plan.rows[index];
    // Finding out takes a walk of the function, and only a drill cares.
    if (drills_) row.call->is_in_loop |= has_probe_in_loop(body, call);
    if (call.starts.empty()) {
        row.is_partial = true;
        return add_once(
            row.notes,
            fmt::format("the call at {:#x} is not counted: the instruction {}",
                        instruction.address.value, body.machine->obstacle(instruction.probing)));
    }
    const bool is_go = is_go_code(*binary_, caller.address);
    const bool lends_frame = bodies_->code().lends_frame(body.at(call.node));
    const bool is_timed = is_timed_ && (!is_go || has_goroutines_) && !lends_frame;
    if (is_timed_ && !is_timed) {
        row.untimed_reason = lends_frame ? "its caller has no frame to tell the two apart by"
                                         : "before Go 1.17 no return can be matched";
    }
    std::vector<PlannedAction> actions = starts_of(caller, call);
    if (is_timed) std::ranges::move(ends_of(body, call, row), std::back_inserter(actions));
    for (PlannedAction& action : actions) {
        if (!is_timed) action.action.kind = model::Action::Kind::hit;
        action.action.row = index;
        action.is_go = is_go && has_goroutines_;
        if (action.is_go && action.action.call)
            action.goroutine_id_offset = binary_->go_tables().goroutine_id_offset();
        batch.sites.add(std::move(action));
    }
}

model::RowIndex CallRowPlanner::row_for(const Caller& caller, const OutgoingCall& call,
                                        LinkAddress address, Batch& batch) const {
    const std::string location = resolve::outermost_location(*binary_, address);
    model::CallEdge edge{.from = caller.name,
                         .to = call.callee ? call.callee->name : std::string(model::unknown_callee),
                         .place = location.empty() ? fmt::format("{:#x}", address.value) : location,
                         .is_nested = caller.is_nested};
    const std::optional<LinkAddress> callee = call.callee ? call.callee->function : std::nullopt;
    // The user may have named it by another of its names.
    if (const auto named = callee ? planned_.find(*callee) : planned_.end();
        named != planned_.end())
        edge.to = named->second;
    if (call.callee) edge.symbol = call.callee->symbol;
    if (!call.callee) edge.levels_below = caller.levels - 1;

    const auto [known, is_new] =
        batch.rows.try_emplace(model::call_row_name(edge), batch.plan.rows.size());
    if (is_new) {
        model::Row row{.name = known->first,
                       .kind = model::Row::Kind::call,
                       .definition = caller.definition,
                       .location = location};
        if (edge.levels_below != 0 && !can_grow_) {
            row.notes.emplace_back("a probe set does not probe the calls of a pointer's target");
        }
        row.call = std::move(edge);
        batch.plan.rows.push_back(std::move(row));
    }
    std::vector<LinkAddress>& callees = batch.plan.rows[known->second].call->callees;
    if (callee && std::ranges::count(callees, *callee) == 0) callees.push_back(*callee);
    return known->second;
}

std::vector<PlannedAction> CallRowPlanner::starts_of(const Caller& caller,
                                                     const OutgoingCall& call) const {
    std::vector<PlannedAction> actions;
    for (const CandidateSite& start : call.starts) {
        PlannedAction& one = actions.emplace_back(PlannedAction{start});
        one.action = {.kind = model::Action::Kind::enter,
                      .call = call.site,
                      .function = caller.address,
                      .reason = describe_site(binary_->machine(), start,
                                              call.is_tail ? "the tail jump" : "the call", true)};
        one.has_frame = true;
        one.caller = call.is_tail ? start.needs.frame
                                  : FrameAccess::at(bodies_->code(), start.instruction.address);
        one.has_callers_return_address = caller.is_nested || call.is_tail;
        if (!start.needs.fetches.empty()) one.context = landmarks_;
        if (!call.is_tail || !call.callee || !call.callee->function) continue;
        const Result<Route> route = follow_tail_jumps(*bodies_, *call.callee->function);
        if (route) one.action.continues_in = route->functions();
    }
    return actions;
}

std::vector<PlannedAction> CallRowPlanner::ends_of(const Body& body, const OutgoingCall& call,
                                                   model::Row& row) const {
    if (call.is_tail && !row.call->is_nested) {
        row.untimed_reason = "tail calls of a call whose end was not seen";
    }
    if (call.is_tail || !body.nodes[call.node].next) return {};
    // A drill cannot afford a probe in a hot loop, and does not stay for long.
    if (!call.end || (drills_ && ends_in_other_loop(body, call))) {
        std::vector<PlannedAction> exits = exits_of(call);
        if (!exits.empty()) {
            add_once(row.notes,
                     "its calls end at probes in the callee, whose other callers pay too");
            return exits;
        }
    }
    if (call.end) {
        return call.end->actions(0, describe_site(binary_->machine(), call.end->end, "its return"));
    }
    row.untimed_reason = "the instruction that they return to cannot be probed safely";
    row.call->misses_ends = true;
    return {};
}

// None unless they see the end of every call.
std::vector<PlannedAction> CallRowPlanner::exits_of(const OutgoingCall& call) const {
    if (!call.callee || !call.callee->function) return {};
    const Result<Route> route = follow_tail_jumps(*bodies_, *call.callee->function);
    if (!route) return {};
    const Exits exits = choose_exits(*route, {}, std::nullopt);
    std::vector<PlannedAction> actions;
    if (!exits.missing.empty()) return actions;
    for (const Exit& exit : exits.found) {
        actions.push_back({.candidate = exit.candidate,
                           .action = {.kind = model::Action::Kind::leave,
                                      .reason = describe_site(binary_->machine(), exit.candidate,
                                                              "a ret of the callee", true)},
                           .has_frame = true,
                           .has_return_address = true,
                           .stage = route->stages.size()});
    }
    return actions;
}

}  // namespace upc::plan
