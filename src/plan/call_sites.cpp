#include "call_sites.hpp"

#include <algorithm>

#include "entry.hpp"

namespace upc::plan {
namespace {

using model::Fetch;

// The kernel cannot index a table, so a record takes its first entries whole. Each costs a load.
constexpr std::uint32_t table_head_bytes = 16 * sizeof(std::uint64_t);
// How far the end of a call moves to share a probe, which saves a single step.
constexpr std::uint32_t max_instructions_to_share = 8;

// As in CallSite. None where the pointer cannot be read, as in thread-local storage.
std::vector<Fetch> pointer_fetches(const Instruction& transfer, model::CallSite& site) {
    if (transfer.target_register) return {Fetch::of(*transfer.target_register)};
    if (!transfer.memory) return {};
    const machine::MemoryOperand& memory = *transfer.memory;
    Fetch entry{.base = Fetch::Base::global,
                .number = static_cast<std::uint64_t>(memory.displacement),
                .offsets = {0}};
    if (memory.base)
        entry = Fetch::of(*memory.base, {static_cast<std::int32_t>(memory.displacement)});
    if (!memory.indexed) return {entry};
    if (!memory.index) return {};

    site.table_offset = memory.displacement;
    site.table_scale = memory.scale;
    std::vector<Fetch> fetches = {Fetch::of(*memory.index),
                                  memory.base ? Fetch::of(*memory.base) : Fetch()};
    entry.size_bytes = table_head_bytes;
    if (memory.scale == sizeof(std::uint64_t)) fetches.push_back(entry);
    return fetches;
}

// A call of a retpoline is a call through the register that it jumps by.
Instruction seen_through_thunk(const Code& code, Instruction call) {
    if (!call.target) return call;
    const auto thunk = code.machine().branch_thunk_at(code.bytes_from(*call.target));
    if (!thunk || !thunk->target_register) return call;
    call.target.reset();
    call.target_register = thunk->target_register;
    return call;
}

void choose_starts(const Body& body, const Instruction& transfer, std::optional<LinkAddress> entry,
                   OutgoingCall& call) {
    FetchNeeds needs = call.is_tail ? FetchNeeds{.frame = FrameAccess::at_entry(*body.machine)}
                                    : after_return(*body.machine, {});
    if (!call.callee) needs.fetches = pointer_fetches(transfer, call.site);
    if (transfer.flow == Instruction::Flow::conditional_jump) {
        if (const auto taken = candidate_on_jump(transfer, needs)) call.starts = {*taken};
        return;
    }
    CoverOptions options{.follows_loads = true};
    if (call.end) options.probed_jump = call.end->end.instruction.address;
    call.starts = cover_backward(body, call.node, needs, entry, options);
}

void share_end(const Body& body, const std::set<LinkAddress>& probed, CandidateSite& end) {
    CandidateSite here = end;
    std::optional<NodeIndex> index = body.find(end.instruction.address);
    while (index && !probed.contains(here.instruction.address)) {
        const Instruction& passed = here.instruction;
        const auto needs = needs_after(*body.machine, passed, here.needs, {});
        index = body.sole_successor(*index);
        if (!index || !needs || here.distance >= max_instructions_to_share ||
            passed.flow == Instruction::Flow::call || !is_quick(passed)) {
            return;
        }
        here = {body.at(*index), *needs, std::nullopt, here.distance + 1};
    }
    end = std::move(here);
}

}  // namespace

std::vector<OutgoingCall> find_calls(resolve::Binary& binary, const Body& body,
                                     Neighbours neighbours) {
    std::vector<OutgoingCall> calls;
    for (NodeIndex index = 0; index < body.nodes.size(); ++index) {
        const Instruction& instruction = body.at(index);
        // Go grows its stack before a function's call has begun, as rows count it.
        if (instruction.flow == Instruction::Flow::call &&
            !binary.code().destination_of(instruction).name.starts_with("runtime.morestack")) {
            calls.push_back({.node = index, .site = {.returns_to = instruction.end()}});
        }
    }
    for (const TailJump& jump : body.tail_jumps) {
        // Beside code that nothing is seen to reach, it is more likely a switch.
        const Node& node = body.nodes[jump.from];
        if (node.instruction.is_jump() && !(node.is_switch && body.has_hidden_cases)) {
            calls.push_back({.node = jump.from, .is_tail = true});
        }
    }
    std::ranges::sort(calls, {}, &OutgoingCall::node);

    for (OutgoingCall& call : calls) {
        const Instruction transfer = seen_through_thunk(binary.code(), body.at(call.node));
        call.callee = resolve::callee_of(binary, transfer);
        call.end = choose_return_sites(body, call.node,
                                       {.must_stay = neighbours.has_hits, .at_any_cost = true});
        choose_starts(body, transfer, neighbours.entry, call);
        for (const CandidateSite& start : call.starts) {
            neighbours.probed.insert(start.instruction.address);
        }
    }
    for (OutgoingCall& call : calls) {
        if (call.end && !call.end->end.is_cheap() && !neighbours.has_hits) {
            share_end(body, neighbours.probed, call.end->end);
        }
    }
    return calls;
}

bool has_probe_in_loop(const Body& body, const OutgoingCall& call) {
    const auto is_in_loop = [&](const CandidateSite& site) {
        const std::optional<NodeIndex> node = body.find(site.instruction.address);
        return node && body.is_in_loop(*node);
    };
    if (std::ranges::any_of(call.starts, is_in_loop)) return true;
    return call.end &&
           (is_in_loop(call.end->end) || std::ranges::any_of(call.end->bypasses, is_in_loop));
}

bool ends_in_other_loop(const Body& body, const OutgoingCall& call) {
    if (!call.end) return false;
    return std::ranges::any_of(call.end->bypasses, [&](const CandidateSite& bypass) {
        const NodeIndex node = body.find(bypass.instruction.address).value_or(0);
        return body.reachable(body.successors(node), std::span(&call.node, 1))[node];
    });
}

}  // namespace upc::plan
