#include "entry.hpp"

#include <algorithm>
#include <utility>

namespace upc::plan {
namespace {

using Flow = Instruction::Flow;

// What a timed call may have done before its clock starts. A dozen simple instructions take a few
// nanoseconds, far below what a probe can resolve.
constexpr std::uint32_t max_untimed_instructions = 12;
constexpr std::uint32_t max_counted_instructions = 32;

Diagnostic no_equivalent_site(const Body& body, NodeIndex node) {
    const Instruction& instruction = body.at(node);
    return error(
        "the instruction at {:#x} {}, and no other runs exactly as often with the same values",
        instruction.address.value, body.machine->obstacle(instruction.probing));
}

// A Go function begins by checking its stack, and starts again from the top once that has grown.
// So its call begins where the last check falls through.
struct StackCheck {
    NodeIndex last_check = 0;
    NodeIndex restart = 0;
};

std::optional<StackCheck> find_stack_check(const Code& code, const Body& body) {
    for (const NodeIndex restart : body.nodes[body.entry].jumps_in) {
        bool grows_stack = false;
        std::optional<NodeIndex> index = restart;
        for (; index; index = body.nodes[*index].previous) {
            const Instruction& instruction = body.at(*index);
            grows_stack |= instruction.flow == Flow::call &&
                           code.destination_of(instruction).name.starts_with("runtime.morestack");
            if (!body.nodes[*index].jumps_in.empty()) break;
        }
        if (index && grows_stack) return {{std::ranges::max(body.nodes[*index].jumps_in), restart}};
    }
    return std::nullopt;
}

std::optional<CandidateSite> candidate_on_stack_check(const Body& body, NodeIndex check,
                                                      FetchNeeds needs) {
    std::uint32_t distance = 0;
    for (NodeIndex index = body.entry; index != check; ++distance) {
        std::optional<FetchNeeds> moved =
            needs_after(*body.machine, body.at(index), std::move(needs), {});
        const std::optional<NodeIndex> next = body.nodes[index].next;
        if (!moved || !next || body.nodes[*next].is_join()) return std::nullopt;
        needs = std::move(*moved);
        index = *next;
    }
    const Instruction& jump = body.at(check);
    if (jump.flow != Flow::conditional_jump || !jump.may_be_probed()) return std::nullopt;
    return CandidateSite{jump, std::move(needs), jump.condition.negated(), distance};
}

bool follows_straight(const Body& body, NodeIndex from, NodeIndex to) {
    for (NodeIndex index = from; index != to;) {
        const std::optional<NodeIndex> next = body.sole_successor(index);
        if (!next) return false;
        index = *next;
    }
    return true;
}

Result<EntrySite> entry_from(const Body& body, NodeIndex start, const FetchNeeds& needs,
                             MotionLimit limit) {
    if (std::optional<CandidateSite> candidate = move_forward(body, start, needs, limit))
        return EntrySite{*candidate};
    limit.ignore_stores = true;
    if (std::optional<CandidateSite> candidate = move_forward(body, start, needs, limit)) {
        return EntrySite{.candidate = *candidate, .is_after_effect = true};
    }
    return no_equivalent_site(body, start);
}

Result<EntrySite> entry_after_prologue(const Code& code, const Body& body, NodeIndex first,
                                       const EntryRequest& request, const MotionLimit& limit) {
    const LinkAddress address = request.read_at.value_or(LinkAddress());
    const std::optional<NodeIndex> start = body.find(address);
    const FetchNeeds needs{request.fetches, FrameAccess::at(code, address)};
    if (request.keep_stack || !start || !needs.frame ||
        (!follows_straight(body, first, *start) &&
         (request.is_go || !body.runs_once_per_call(*start)))) {
        return error("its values can be read only after a prologue that not every call runs once");
    }
    return entry_from(body, *start, needs, limit);
}

}  // namespace

std::optional<CandidateSite> candidate_on_jump(const Instruction& jump, FetchNeeds needs) {
    if (!jump.may_be_probed()) return std::nullopt;
    CandidateSite candidate{jump, std::move(needs)};
    if (jump.flow == Flow::conditional_jump) candidate.condition = jump.condition;
    return candidate;
}

Result<EntrySite> choose_entry(const Code& code, const Body& body, const EntryRequest& request) {
    const Node& first = body.nodes[body.entry];
    if (first.previous) return error("its own code runs on into its first instruction");
    const FetchNeeds needs{request.fetches, FrameAccess::at_entry(code.machine())};
    // A call that crashes on its argument is the one that somebody who asks for values wants to
    // see, and in Go such a fault is an ordinary panic.
    const MotionLimit limit{
        .max_instructions = request.is_timed ? max_untimed_instructions : max_counted_instructions,
        .at_entry = !request.read_at,
        .keep_stack = request.keep_stack,
        .leaves_return = request.is_timed,
        .may_pass_faults = request.fetches.empty() && !request.is_go};
    std::optional<StackCheck> check = request.is_go ? find_stack_check(code, body) : std::nullopt;

    EntrySite entry;
    if (request.read_at) {
        const NodeIndex start = check ? body.nodes[check->last_check].next.value_or(0) : body.entry;
        TRY_ASSIGN(entry, entry_after_prologue(code, body, start, request, limit));
    } else if (const auto candidate = check
                                          ? candidate_on_stack_check(body, check->last_check, needs)
                                          : std::nullopt) {
        entry.candidate = *candidate;
        if (request.unconditional) {
            const NodeIndex start = body.nodes[check->last_check].next.value_or(0);
            TRY_ASSIGN(entry, entry_from(body, start, candidate->needs, limit));
        }
    } else {
        check.reset();
        TRY_ASSIGN(entry, entry_from(body, body.entry, needs, limit));
    }
    for (const NodeIndex jump : first.jumps_in) {
        if (check && jump == check->restart) continue;
        const std::optional<CandidateSite> candidate =
            candidate_on_jump(body.at(jump), {{}, needs.frame});
        if (!candidate)
            return error("it loops back to its first instruction by a jump that cannot be probed");
        entry.loop_backs.push_back(*candidate);
    }
    return entry;
}

Result<Hit> choose_hit(const Body& body, NodeIndex node, const FetchNeeds& needs,
                       const MotionLimit& limit) {
    if (std::optional<CandidateSite> candidate = move_forward(body, node, needs, limit))
        return Hit{{*candidate}};
    if (std::vector<CandidateSite> earlier = cover_backward(body, node, needs, std::nullopt);
        !earlier.empty()) {
        return Hit{.candidates = std::move(earlier), .is_earlier = true};
    }
    TRY_ASSIGN(EntrySite later, entry_from(body, node, needs, limit));
    return Hit{{std::move(later.candidate)}, true};
}

}  // namespace upc::plan
