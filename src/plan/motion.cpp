// The kernel emulates a few instructions and single-steps the rest, which takes a second trap, and
// some it cannot probe at all. So a probe rarely stays where it was asked for. It may move to
// any instruction that runs exactly as often, provided that each fetch can be rewritten to read
// the same there. Only copies and constant additions are followed through registers: that covers
// prologues and epilogues, and anything cleverer would have to be undone when printing.
#include "motion.hpp"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <utility>

#include "uprobe-count/machine/kernel_text.hpp"

namespace upc::plan {
namespace {

using machine::Assignment;
using machine::Machine;
using model::Fetch;
using Flow = Instruction::Flow;
using Role = Instruction::Role;

// How much of a call's end may go untimed. Work on registers and the stack takes a few nanoseconds
// in all; an access to other memory may miss the cache.
constexpr std::uint32_t max_epilogue_instructions = 24;
constexpr std::uint32_t max_epilogue_accesses = 4;
// A conditional jump fires on calls that do not leave by it too. Past this many, a call that meets
// them all pays about as much as for one stepped `ret`.
constexpr std::size_t max_conditional_sites = 5;

// A register's value before the instruction, in terms of the registers after it.
std::optional<Assignment> value_before(const Instruction& instruction, Register reg) {
    const std::optional<Assignment> assignment = instruction.assignment_to(reg);
    if (!assignment || assignment->source != reg) return std::nullopt;
    return {{reg, reg, -assignment->addend}};
}

// And its value after the instruction, in terms of those before.
std::optional<Assignment> value_after(const Instruction& instruction, Register reg) {
    return instruction.assignment_to(reg);
}

using Substitution = decltype(&value_after);

bool add_to_offset(std::int32_t& offset, std::int64_t addend) {
    constexpr std::int64_t limit = std::numeric_limits<std::int32_t>::max() / 2;
    if (addend == 0) return true;
    if (addend > limit || addend < -limit || std::abs(offset + addend) > limit) return false;
    offset += static_cast<std::int32_t>(addend);
    return true;
}

bool rewrite(const Machine& machine, const Instruction& instruction, Substitution substitute,
             Fetch& fetch) {
    if (fetch.base == Fetch::Base::verbatim) return fetch.text == "$comm";
    if (fetch.base != Fetch::Base::reg || !instruction.written.contains(fetch.reg)) return true;
    const std::optional<Assignment> value = substitute(instruction, fetch.reg);
    if (!value) return false;
    if (!value->source) {
        fetch.base = Fetch::Base::constant;
        fetch.number = value->addend;
        return fetch.offsets.empty();
    }
    fetch.reg = *value->source;
    if (fetch.offsets.empty()) return value->addend == 0;
    return add_to_offset(fetch.offsets.front(), value->addend) &&
           kernel_argument(machine, fetch, {}).size() <= model::max_fetch_text;
}

bool rewrite(const Machine& machine, const Instruction& instruction, Substitution substitute,
             FrameAccess& frame) {
    if (instruction.written.contains(frame.base)) {
        const std::optional<Assignment> value = substitute(instruction, frame.base);
        if (!value || !value->source || !add_to_offset(frame.offset, value->addend)) return false;
        frame.base = *value->source;
    }
    // Readers take the signature off.
    return instruction.role == Role::signing ||
           rewrite(machine, instruction, substitute, frame.return_address);
}

bool rewrite(const Machine& machine, const Instruction& instruction, Substitution substitute,
             FetchNeeds& needs) {
    return (!needs.frame || rewrite(machine, instruction, substitute, *needs.frame)) &&
           std::ranges::all_of(needs.fetches, [&](Fetch& fetch) {
               return rewrite(machine, instruction, substitute, fetch);
           });
}

// Whether the store goes below what the call pushed, into a frame that nothing points at yet.
bool fills_new_frame(const Machine& machine, const machine::MemoryOperand& store,
                     const FetchNeeds& needs) {
    const std::optional<FrameAccess>& frame = needs.frame;
    return frame && !store.indexed && store.base == frame->base &&
           store.displacement + store.size_bytes <= frame->offset - machine.entry_frame().offset;
}

bool may_change(const Machine& machine, const Instruction& instruction, const Fetch& fetch) {
    if (fetch.offsets.empty()) return false;
    if (instruction.writes_unnamed_memory) return true;
    if (instruction.role == Role::push) {
        return fetch.base == Fetch::Base::reg && fetch.reg == machine.registers().stack_pointer &&
               fetch.offsets.front() < 0;
    }
    if (!instruction.memory || !instruction.memory->written) return false;
    const machine::MemoryOperand& store = *instruction.memory;
    const bool same_base = fetch.base == Fetch::Base::global
                               ? !store.base
                               : fetch.base == Fetch::Base::reg && store.base == fetch.reg;
    if (!same_base || store.indexed || fetch.offsets.size() > 1) return true;
    const auto base =
        static_cast<std::int64_t>(fetch.base == Fetch::Base::global ? fetch.number : 0);
    const std::int64_t begin = base + fetch.offsets.front();
    return store.displacement < begin + fetch.size_bytes &&
           begin < store.displacement + store.size_bytes;
}

bool changes_any(const Machine& machine, const Instruction& instruction, const FetchNeeds& needs) {
    return std::ranges::any_of(
        needs.fetches, [&](const Fetch& fetch) { return may_change(machine, instruction, fetch); });
}

// The fetch as it reads before an instruction that loads its register: it makes that load itself.
std::optional<Fetch> repeating_load(const Machine& machine, const Instruction& instruction,
                                    Fetch fetch) {
    constexpr std::size_t spare_characters = 8;  // for a distance that grows as the probe moves on
    const auto loaded = std::ranges::find(instruction.loaded, fetch.reg);
    if (fetch.base != Fetch::Base::reg || loaded == instruction.loaded.end() ||
        instruction.memory->indexed) {
        return std::nullopt;
    }
    const machine::MemoryOperand& memory = *instruction.memory;
    const std::int64_t displacement =
        memory.displacement + 8 * (loaded - instruction.loaded.begin());
    fetch.base = memory.base ? Fetch::Base::reg : Fetch::Base::global;
    fetch.reg = memory.base.value_or(Register());
    fetch.number = memory.base ? 0 : displacement;
    fetch.offsets.insert(fetch.offsets.begin(),
                         memory.base ? static_cast<std::int32_t>(displacement) : 0);
    const bool fits =
        fetch.offsets.size() <= model::max_fetch_loads &&
        kernel_argument(machine, fetch, instruction.address).size() + spare_characters <=
            model::max_fetch_text;
    return fits ? std::optional(std::move(fetch)) : std::nullopt;
}

// A return address always follows the load that restores it, which is from the stack.
std::optional<FetchNeeds> needs_before(const Machine& machine, const Instruction& instruction,
                                       FetchNeeds needs, bool follows_loads) {
    std::vector<std::pair<Fetch*, Fetch>> loaded;
    const auto set_aside = [&](Fetch& fetch) {
        if (!instruction.loaded[0] && !instruction.loaded[1]) return;
        std::optional<Fetch> earlier = repeating_load(machine, instruction, fetch);
        if (earlier) loaded.emplace_back(&(fetch = {}), *std::move(earlier));
    };
    if (needs.frame) set_aside(needs.frame->return_address);
    if (follows_loads) std::ranges::for_each(needs.fetches, set_aside);
    if (changes_any(machine, instruction, needs) ||
        !rewrite(machine, instruction, value_after, needs) ||
        changes_any(machine, instruction, needs)) {
        return std::nullopt;
    }
    for (auto& [place, earlier] : loaded) *place = std::move(earlier);
    return needs;
}

// An r: replaces the return address where the call put it, so nothing may have taken it from there.
bool suits_return_probe(const Machine& machine, const Instruction& passed,
                        const FetchNeeds& needs) {
    if (!needs.frame || !needs.frame->is_as_at_entry(machine)) return false;
    const Fetch& address = needs.frame->return_address;
    return !address.offsets.empty() ||
           (!passed.used.contains(address.reg) && !passed.written.contains(address.reg));
}

bool may_fault(const Machine& machine, const Instruction& instruction) {
    const std::optional<machine::MemoryOperand>& memory = instruction.memory;
    return memory && (memory->read || memory->written) && memory->base &&
           memory->base != machine.registers().stack_pointer;
}

bool reaches_beyond_stack(const Machine& machine, const Instruction& instruction) {
    const std::optional<machine::MemoryOperand>& memory = instruction.memory;
    return instruction.writes_unnamed_memory || (memory && (memory->read || memory->written) &&
                                                 memory->base != machine.registers().stack_pointer);
}

bool may_pass_access(const Machine& machine, const Instruction& instruction,
                     const MotionLimit& limit) {
    return (limit.may_pass_faults || !may_fault(machine, instruction)) &&
           (limit.may_pass_arrays || !instruction.memory || !instruction.memory->indexed ||
            !reaches_beyond_stack(machine, instruction));
}

// Counts accesses beyond the stack, from the last one backward. Those to the first members of one
// object share a cache line or two, and count once.
class Accesses {
public:
    void add(const Machine& machine, const Instruction& instruction) {
        std::erase_if(objects_, [&](Register base) { return instruction.written.contains(base); });
        if (!reaches_beyond_stack(machine, instruction)) return;
        // A larger size would let a probe pass more cache misses untimed, and a smaller one would
        // stop it among the members of one struct.
        constexpr std::int64_t small_object_bytes = 128;
        const std::optional<machine::MemoryOperand>& memory = instruction.memory;
        if (memory && memory->base && !memory->indexed && memory->displacement >= 0 &&
            memory->displacement < small_object_bytes) {
            if (std::ranges::count(objects_, *memory->base) != 0) return;
            objects_.push_back(*memory->base);
        }
        ++count_;
    }
    [[nodiscard]] std::uint32_t count() const { return count_; }

private:
    std::vector<Register> objects_;
    std::uint32_t count_ = 0;
};

class BackwardCover {
public:
    BackwardCover(const Body& body, std::optional<LinkAddress> barrier, const CoverOptions& options)
        : body_(body), barrier_(barrier), options_(options) {}

    // `candidate` is the node's own; `accesses` are those that lie after it.
    [[nodiscard]] std::vector<CandidateSite> cover(NodeIndex index, const CandidateSite& candidate,
                                                   const Accesses& accesses) const {
        const bool may_stay = candidate.instruction.may_be_probed();
        std::vector<CandidateSite> earlier = cover_edges(index, candidate, accesses);
        const auto conditional = std::ranges::count_if(
            earlier, [](const CandidateSite& s) { return s.condition.has_value(); });
        const bool gains = std::ranges::any_of(earlier, &CandidateSite::is_cheap) &&
                           static_cast<std::size_t>(conditional) <= max_conditional_sites;
        if (may_stay && (candidate.is_cheap() || !gains)) return {candidate};
        return earlier;
    }

private:
    [[nodiscard]] std::vector<CandidateSite> cover_edges(NodeIndex index,
                                                         const CandidateSite& candidate,
                                                         const Accesses& accesses) const {
        const Node& node = body_.nodes[index];
        if (node.is_entered_otherwise || node.instruction.address == barrier_) return {};
        std::vector<CandidateSite> candidates;
        const auto add = [&](NodeIndex from, bool taken) {
            std::vector<CandidateSite> found = cover_edge(from, taken, candidate, accesses);
            candidates.insert(candidates.end(), found.begin(), found.end());
            return !found.empty();
        };
        if (node.previous && !add(*node.previous, false)) return {};
        for (const NodeIndex jump : node.jumps_in) {
            if (!add(jump, true)) return {};
        }
        return candidates;
    }

    [[nodiscard]] std::vector<CandidateSite> cover_edge(NodeIndex from, bool taken,
                                                        const CandidateSite& after,
                                                        Accesses accesses) const {
        const Machine& machine = *body_.machine;
        const Instruction& instruction = body_.at(from);
        accesses.add(machine, instruction);
        if (instruction.flow == Flow::call || !is_quick(instruction) ||
            accesses.count() > max_epilogue_accesses ||
            after.distance >= max_epilogue_instructions) {
            return {};
        }
        std::optional<FetchNeeds> needs =
            needs_before(machine, instruction, after.needs, options_.follows_loads);
        if (!needs) return {};
        CandidateSite candidate{instruction, std::move(*needs), std::nullopt, after.distance + 1};
        if (instruction.flow != Flow::conditional_jump) return cover(from, candidate, accesses);
        // In a loop it would fire on every round.
        if (!candidate.is_cheap() ||
            (instruction.address != options_.probed_jump && body_.is_in_loop(from)))
            return {};
        candidate.condition = taken ? instruction.condition : instruction.condition.negated();
        return {candidate};
    }

    const Body& body_;
    std::optional<LinkAddress> barrier_;
    CoverOptions options_;
};

}  // namespace

bool is_quick(const Instruction& instruction) {
    return instruction.role != Role::slow && instruction.role != Role::system_call &&
           instruction.role != Role::load_exclusive && instruction.role != Role::store_exclusive;
}

FrameAccess FrameAccess::at_entry(const Machine& machine) {
    const machine::FrameRule rule = machine.entry_frame();
    return {rule.reg, static_cast<std::int32_t>(rule.offset), machine.return_address(rule).value()};
}

std::optional<FrameAccess> FrameAccess::at(const Code& code, LinkAddress address) {
    const std::optional<machine::FrameRule> rule = code.rule_at(address);
    if (!rule || rule->indirect || rule->offset < 0 || !std::in_range<std::int32_t>(rule->offset)) {
        return std::nullopt;
    }
    const std::optional<Fetch> return_address = code.machine().return_address(*rule);
    if (!return_address) return std::nullopt;
    return {{rule->reg, static_cast<std::int32_t>(rule->offset), *return_address}};
}

std::optional<FetchNeeds> needs_after(const Machine& machine, const Instruction& instruction,
                                      FetchNeeds needs, const MotionLimit& limit) {
    const bool is_harmless =
        limit.ignore_stores || (limit.at_entry && instruction.memory &&
                                fills_new_frame(machine, *instruction.memory, needs));
    if (!is_harmless && changes_any(machine, instruction, needs)) return std::nullopt;
    if (!rewrite(machine, instruction, value_before, needs)) return std::nullopt;
    return needs;
}

std::optional<CandidateSite> move_forward(const Body& body, NodeIndex start,
                                          const FetchNeeds& needs, const MotionLimit& limit) {
    const Machine& machine = *body.machine;
    std::optional<CandidateSite> first_possible;
    CandidateSite here{body.at(start), needs};
    std::uint32_t work = 0;  // the instructions passed, without the padding for a patch
    std::uint32_t loads = 0;
    for (NodeIndex index = start;;) {
        const Instruction& instruction = here.instruction;
        if (first_possible && limit.leaves_return && instruction.flow == Flow::ret) break;
        if (here.is_cheap()) return here;
        if (!first_possible && instruction.may_be_probed()) first_possible = here;

        const std::optional<NodeIndex> next = body.sole_successor(index);
        if (!next || instruction.flow == Flow::call || instruction.role == Role::system_call) break;
        const bool is_worth_passing = work < limit.max_instructions && is_quick(instruction) &&
                                      (may_pass_access(machine, instruction, limit) ||
                                       (instruction.memory->read && loads++ < limit.max_loads));
        if (first_possible && !is_worth_passing) break;
        std::optional<FetchNeeds> moved = needs_after(machine, instruction, here.needs, limit);
        if (!moved || (limit.keep_stack && !suits_return_probe(machine, instruction, *moved)))
            break;
        if (instruction.probing != machine::Probing::rewritten) ++work;
        index = *next;
        here = {body.at(index), std::move(*moved), std::nullopt, here.distance + 1};
    }
    return first_possible;
}

std::vector<CandidateSite> cover_backward(const Body& body, NodeIndex goal, const FetchNeeds& needs,
                                          std::optional<LinkAddress> barrier,
                                          const CoverOptions& options) {
    return BackwardCover(body, barrier, options).cover(goal, {body.at(goal), needs}, {});
}

}  // namespace upc::plan
