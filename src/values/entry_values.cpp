#include "entry_values.hpp"

#include <algorithm>

#include "uprobe-count/code/entry_copies.hpp"

namespace upc::values {
namespace {

using model::Operation;
using model::Register;
using model::Term;

// Each makes the condition longer.
constexpr std::size_t max_calls_compared = 16;

std::optional<Term> return_address_at(const resolve::Binary& binary, model::LinkAddress address) {
    const std::optional<machine::FrameRule> rule = binary.frames().rule_at(address);
    const auto fetch =
        rule && !rule->indirect ? binary.machine().return_address(*rule) : std::nullopt;
    if (!fetch) return std::nullopt;
    Term term = Term::of(fetch->reg);
    for (const std::int32_t offset : fetch->offsets) term = Term::load(term.plus(offset));
    return term;
}

// The upper bits of a return address may be its signature.
Term is_same_code(const Term& left, const Term& right) {
    constexpr std::uint32_t address_bits = 39;
    return Term::apply(Operation::equal, {left.extended_from(address_bits, false),
                                          right.extended_from(address_bits, false)});
}

}  // namespace

dwarf::Viewpoint viewpoint_in_frame(const machine::Machine& machine, dwarf::DieRef function,
                                    std::optional<Term> frame_address) {
    dwarf::Viewpoint viewpoint{
        .machine = &machine, .function = function, .frame_address = std::move(frame_address)};
    for (std::uint32_t number = 0; number < machine.registers().dwarf_count; ++number)
        viewpoint.single[static_cast<Register>(number)] = std::nullopt;
    viewpoint.listed = viewpoint.single;
    return viewpoint;
}

std::optional<Term> EntryValues::copy_of(Register reg) const {
    const auto body = program_.binary().code().body_at(function_.entry);
    if (!body) return std::nullopt;
    const code::EntryCopies copies = code::find_entry_copies(**body, reg, viewpoint_.address);
    if (!copies.registers.empty()) return Term::of(copies.registers.front());
    if (copies.slots.empty() || !viewpoint_.frame_address) return std::nullopt;
    return Term::load(viewpoint_.frame_address->plus(copies.slots.front()));
}

// One fetch has to serve all the calls, so this takes what most of the callers agree on.
std::optional<EntryValues::Found> EntryValues::passed_in(Register reg) const {
    const resolve::Binary& binary = program_.binary();
    const std::optional<Term> returns_to = return_address_at(binary, viewpoint_.address);
    const auto body = binary.code().body_at(function_.entry);
    if (!returns_to || !viewpoint_.frame_address || !body || program_.wants_typed_fields())
        return std::nullopt;
    // Tail calls that lead back to the function change its arguments, and not its return address.
    const code::References& references = program_.references_to(function_.entry);
    if (!(*body)->nodes[(*body)->entry].jumps_in.empty() ||
        (!(*body)->tail_jumps.empty() &&
         (references.is_exported || references.is_pointed_at || !references.jumps.empty() ||
          !binary.code().short_jumps_to(function_.entry).empty())))
        return std::nullopt;

    // A caller's registers are those that the function has to preserve, and our frame address is
    // its stack pointer.
    const machine::Registers& roles = binary.machine().registers();
    dwarf::Viewpoint there = viewpoint_in_frame(binary.machine(), {}, std::nullopt);
    for (auto& [saved, value] : there.single) {
        if (roles.callee_saved.contains(saved)) value = copy_of(saved);
    }
    there.single[roles.stack_pointer] = viewpoint_.frame_address;

    std::vector<Found> calls;
    for (const machine::Reference& call : references.calls) {
        there.function = binary.debug()->function_at(call.from);
        const std::optional<machine::FrameRule> rule = binary.frames().rule_at(call.from);
        if (!there.function || !rule || calls.size() == max_calls_compared) continue;
        const std::optional<Term> base = rule->indirect ? std::nullopt : there.single[rule->reg];
        there.frame_address = base ? std::optional(base->plus(rule->offset)) : std::nullopt;
        there.address = call.end();
        // A 0 would be taken for an argument that no caller passes.
        if (std::optional<Term> value = dwarf::value_passed(reg, there); value && *value != Term())
            calls.push_back({*std::move(value), is_same_code(*returns_to, Term::of(call.end()))});
    }
    const auto commonest = std::ranges::max_element(calls, {}, [&](const Found& one) {
        return std::ranges::count(calls, one.value, &Found::value);
    });
    if (commonest == calls.end()) return std::nullopt;
    Found found{commonest->value, Term()};
    for (const Found& one : calls) {
        if (one.value == found.value)
            found.condition = Term::apply(Operation::add, {found.condition, one.condition});
    }
    return found;
}

std::optional<Term> EntryValues::find(Register reg) {
    const auto [entry, is_new] = known_.try_emplace(reg);
    std::optional<Found>& found = entry->second;
    if (is_new) {
        const std::optional<Term> copy = copy_of(reg);
        found = copy ? Found{*copy} : passed_in(reg);
    }
    if (!found) return std::nullopt;
    if (!found->condition.is_constant() &&
        std::ranges::count(conditions_, found->condition, &FollowedPointer::term) == 0) {
        conditions_.push_back(
            {.term = found->condition,
             .reason = "optimised out after the function's entry, for this caller"});
    }
    return found->value;
}

}  // namespace upc::values
