#include "uprobe-count/plan/entry.hpp"

#include <algorithm>
#include <utility>

namespace upc::plan {
namespace {

using model::Fetch;
using Flow = Instruction::Flow;

// What a timed call may have done before its clock starts. A dozen simple instructions take a few
// nanoseconds, far below what a probe can resolve.
constexpr std::uint32_t max_untimed_instructions = 12;
constexpr std::uint32_t max_counted_instructions = 32;

Diagnostic no_equivalent_site(const Instruction& instruction) {
    return error(
        "the instruction at {:#x} {}, and no other runs exactly as often with the same values",
        instruction.address.value, arch::obstacle(instruction.probing));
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

std::optional<Spot> spot_on_stack_check(const Body& body, NodeIndex check, Needs needs) {
    std::uint32_t distance = 0;
    for (NodeIndex index = body.entry; index != check; ++distance) {
        std::optional<Needs> moved = needs_after(body.at(index), std::move(needs), {});
        const std::optional<NodeIndex> next = body.nodes[index].next;
        if (!moved || !next || body.nodes[*next].is_join()) return std::nullopt;
        needs = std::move(*moved);
        index = *next;
    }
    const Instruction& jump = body.at(check);
    if (jump.flow != Flow::conditional_jump || !jump.may_be_probed()) return std::nullopt;
    return Spot{jump, std::move(needs), jump.condition ^ 1U, distance};
}

bool follows_straight(const Body& body, NodeIndex from, NodeIndex to) {
    for (NodeIndex index = from; index != to;) {
        const std::optional<NodeIndex> next = body.sole_successor(index);
        if (!next) return false;
        index = *next;
    }
    return true;
}

Result<Entry> entry_from(const Body& body, NodeIndex start, const Needs& needs, Stride stride) {
    if (std::optional<Spot> spot = move_forward(body, start, needs, stride)) return Entry{*spot};
    stride.ignore_stores = true;
    if (std::optional<Spot> spot = move_forward(body, start, needs, stride)) {
        return Entry{.spot = *spot, .is_after_effect = true};
    }
    return no_equivalent_site(body.at(start));
}

Result<Entry> entry_after_prologue(const Code& code, const Body& body, NodeIndex first,
                                   const EntryWish& wish, const Stride& stride) {
    const LinkAddress address = wish.read_at.value_or(LinkAddress());
    const std::optional<NodeIndex> start = body.find(address);
    const Needs needs{wish.fetches, return_slot_at(code, address)};
    if (wish.keep_stack || !start || !needs.return_slot || !follows_straight(body, first, *start)) {
        return error("its values can be read only after a prologue that not every call runs once");
    }
    return entry_from(body, *start, needs, stride);
}

}  // namespace

std::optional<Fetch> return_slot_at(const Code& code, LinkAddress address) {
    const std::optional<dwarf::FrameRule> rule = code.rule_at(address);
    if (!rule || rule->indirect || rule->offset < 0 || !std::in_range<std::int32_t>(rule->offset)) {
        return std::nullopt;
    }
    return Fetch::of(rule->reg, {static_cast<std::int32_t>(rule->offset - 8)});
}

std::optional<Spot> spot_on_jump(const Instruction& jump, Needs needs) {
    if (!jump.may_be_probed()) return std::nullopt;
    Spot spot{jump, std::move(needs)};
    if (jump.flow == Flow::conditional_jump) spot.condition = jump.condition;
    return spot;
}

Result<Entry> choose_entry(const Code& code, const Body& body, const EntryWish& wish) {
    const Node& first = body.nodes[body.entry];
    if (first.previous) return error("its own code runs on into its first instruction");
    const Needs needs{wish.fetches, Fetch::of(Register::sp, {0})};
    // A call that crashes on its argument is the one that somebody who asks for values wants to
    // see, and in Go such a fault is an ordinary panic.
    const Stride stride{
        .max_instructions = wish.is_timed ? max_untimed_instructions : max_counted_instructions,
        .at_entry = !wish.read_at,
        .keep_stack = wish.keep_stack,
        .may_pass_faults = wish.fetches.empty() && !wish.is_go};
    std::optional<StackCheck> check = wish.is_go ? find_stack_check(code, body) : std::nullopt;

    Entry entry;
    if (wish.read_at) {
        const NodeIndex start = check ? body.nodes[check->last_check].next.value_or(0) : body.entry;
        TRY_ASSIGN(entry, entry_after_prologue(code, body, start, wish, stride));
    } else if (const auto spot =
                   check ? spot_on_stack_check(body, check->last_check, needs) : std::nullopt) {
        entry.spot = *spot;
        if (wish.unconditional) {
            const NodeIndex start = body.nodes[check->last_check].next.value_or(0);
            TRY_ASSIGN(entry, entry_from(body, start, spot->needs, stride));
        }
    } else {
        check.reset();
        TRY_ASSIGN(entry, entry_from(body, body.entry, needs, stride));
    }
    for (const NodeIndex jump : first.jumps_in) {
        if (check && jump == check->restart) continue;
        const std::optional<Spot> spot = spot_on_jump(body.at(jump), {{}, needs.return_slot});
        if (!spot)
            return error("it loops back to its first instruction by a jump that cannot be probed");
        entry.loop_backs.push_back(*spot);
    }
    return entry;
}

Result<Hit> choose_hit(const Body& body, NodeIndex node, const Needs& needs, const Stride& stride) {
    if (std::optional<Spot> spot = move_forward(body, node, needs, stride)) return Hit{{*spot}};
    if (std::vector<Spot> earlier = cover_backward(body, node, needs, std::nullopt);
        !earlier.empty()) {
        return Hit{.spots = std::move(earlier), .is_earlier = true};
    }
    TRY_ASSIGN(Entry later, entry_from(body, node, needs, stride));
    return Hit{{std::move(later.spot)}, true};
}

}  // namespace upc::plan
