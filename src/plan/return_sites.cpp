#include "return_sites.hpp"

#include <algorithm>
#include <utility>

namespace upc::plan {
namespace {

// The caller's instructions that count as the call's. A load among them may miss the cache, which
// is less than the error in the cost of a single step. A store may well be a page's first touch.
constexpr MotionLimit limit_after_call{
    .max_instructions = 16, .may_pass_arrays = false, .max_loads = 4};

// Between the caller's instructions, the stack pointer is the callee's frame address.
FetchNeeds callees_frame(const machine::Machine& machine) {
    return {.frame = FrameAccess{FrameAccess::at_entry(machine).base}};
}

// The nops that align a loop cannot be probed.
NodeIndex past_padding(const Body& body, NodeIndex index) {
    for (;;) {
        const Node& node = body.nodes[index];
        const bool is_padding =
            node.instruction.role == Instruction::Role::filler && !node.instruction.may_be_probed();
        if (!is_padding || node.is_join() || !node.next) return index;
        index = *node.next;
    }
}

}  // namespace

std::vector<PlannedAction> ReturnSites::actions(model::RowIndex row, std::string reason) const {
    using Kind = model::Action::Kind;
    std::vector<PlannedAction> all;
    all.push_back({end, {.kind = Kind::leave, .reason = std::move(reason)}});
    for (const CandidateSite& bypass : bypasses) {
        all.push_back(
            {bypass, {.kind = Kind::bypass, .reason = "leads to a return point without the call"}});
    }
    for (PlannedAction& one : all) {
        one.action.row = row;
        one.action.return_point = point;
        one.has_frame = true;
    }
    return all;
}

FetchNeeds after_return(const machine::Machine& machine, std::vector<model::Fetch> fetches) {
    const machine::FrameRule at_return = machine.entry_frame();
    for (model::Fetch& fetch : fetches) {
        const bool is_on_stack =
            fetch.base == model::Fetch::Base::reg && fetch.reg == at_return.reg;
        if (is_on_stack && !fetch.offsets.empty())
            fetch.offsets.front() -= static_cast<std::int32_t>(at_return.offset);
    }
    return {std::move(fetches), callees_frame(machine).frame};
}

std::optional<ReturnSites> choose_return_sites(const Body& caller, NodeIndex call,
                                               const ReturnRequest& request) {
    const Node& node = caller.nodes[call];
    if (node.instruction.flow != Instruction::Flow::call || !node.next) return std::nullopt;
    const NodeIndex landing = request.at_any_cost ? past_padding(caller, *node.next) : *node.next;
    const Node& next = caller.nodes[landing];
    const bool is_case = request.at_any_cost && !caller.has_hidden_cases && !caller.shares_code &&
                         std::ranges::count(caller.cases, landing) != 0;
    if (next.is_entered_otherwise && !is_case) return std::nullopt;

    const machine::Machine& machine = *caller.machine;
    std::optional<CandidateSite> end =
        move_forward(caller, landing, after_return(machine, request.fetches),
                     request.must_stay ? MotionLimit() : limit_after_call);
    if (!end) return std::nullopt;
    ReturnSites sites{.point = {node.instruction.end()}, .end = *std::move(end)};
    if (request.has_other_callees) {
        sites.bypasses = cover_backward(caller, call, callees_frame(machine), std::nullopt);
        if (sites.bypasses.empty()) return std::nullopt;
        sites.bypasses_call = true;
    }
    for (const NodeIndex jump : next.jumps_in) {
        if (!caller.at(jump).may_be_probed()) return std::nullopt;
        sites.bypasses.push_back({caller.at(jump), callees_frame(machine)});
    }
    for (NodeIndex index = 0; is_case && index < caller.nodes.size(); ++index) {
        if (!caller.nodes[index].is_switch) continue;
        const auto ways = cover_backward(caller, index, callees_frame(machine), std::nullopt);
        if (ways.empty()) return std::nullopt;
        sites.bypasses.insert(sites.bypasses.end(), ways.begin(), ways.end());
    }
    sites.point.is_shared = !sites.bypasses.empty();
    return sites;
}

}  // namespace upc::plan
