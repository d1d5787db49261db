#include "function.hpp"

#include <algorithm>

#include "conventions.hpp"
#include "go_values.hpp"
#include "passed_addresses.hpp"
#include "rust_parameters.hpp"
#include "stack_slots.hpp"
#include "uprobe-count/code/register_use.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"

namespace upc::values {
namespace {

using Language = dwarf::FunctionTraits::Language;
using machine::FrameRule;
using model::LinkAddress;
using model::Register;
using model::Term;

// The rule for the function's body. Where the prologue was put off until after an early return, its
// marked end does not show that rule, and the one that covers the most code is taken.
FrameRule body_rule(const CompiledFunction& function, const resolve::Binary& binary) {
    const dwarf::Frames& frames = binary.frames();
    const FrameRule rule_at_entry = binary.machine().entry_frame();
    // Fewer could give the vote to the rule of a short stretch. Each costs a look-up in the call
    // frame information.
    constexpr std::uint64_t samples = 256;
    const auto marked = frames.rule_at(function.traits.prologue_end.value_or(function.entry));
    const auto extent = frames.extent_at(function.entry);
    if (!extent || (marked && *marked != rule_at_entry)) return marked.value_or(rule_at_entry);
    std::map<std::int64_t, int> votes = {{rule_at_entry.offset, 0}};
    for (std::uint64_t at = 0; at < extent->size(); at += extent->size() / samples + 1) {
        const FrameRule rule = frames.rule_at(extent->begin + at).value_or(rule_at_entry);
        if (rule.reg != rule_at_entry.reg) return rule;
        if (rule != rule_at_entry) ++votes[rule.offset];
    }
    return {rule_at_entry.reg,
            std::ranges::max_element(votes, {}, [](auto& vote) { return vote.second; })->first};
}

// LLVM gives places in the frame from the stack or frame pointer as they are in the body, whatever
// the address.
void use_body_frame(dwarf::Viewpoint& viewpoint, FrameRule here, FrameRule body) {
    const Term in_body = viewpoint.frame_address->plus(-body.offset);
    const Register stack_pointer = viewpoint.machine->registers().stack_pointer;
    if (body.reg == viewpoint.machine->registers().frame_pointer) {
        viewpoint.single[body.reg] = in_body;
        if (here != body) viewpoint.single[stack_pointer] = std::nullopt;
        viewpoint.listed = viewpoint.single;
    } else if (body.reg == stack_pointer) {
        viewpoint.single = {{stack_pointer, in_body}};
        const bool is_pushing_arguments = here.offset > body.offset;
        if (!is_pushing_arguments) viewpoint.listed[stack_pointer] = in_body;
    }
}

bool is_written_in(const code::Code& code, LinkAddress function, model::AddressRange range,
                   Register reg) {
    if (range.begin >= range.end) return false;
    const Result<std::shared_ptr<const code::Body>> body = code.body_at(function);
    return !body ||
           std::ranges::any_of(
               (*body)->instructions_in(range), [&](const machine::Instruction& one) {
                   return one.written.contains(reg) && one.flow == machine::Instruction::Flow::next;
               });
}

// gcc tracks a 16-byte value in two adjacent registers by the first, and overlooks a write to the
// second. For one that the function never uses, it may name the two that it came in and track
// neither.
void drop_overwritten_halves(const code::Code& code, LinkAddress function,
                             model::AddressRange range, dwarf::Description& description) {
    model::Location& halves = description.location;
    const auto is_register = [](const model::Fragment& half) {
        return half.kind == model::Fragment::Kind::value && half.term == Term::of(half.term.reg);
    };
    if (halves.size() != 2 || halves.back().offset_bits != 64 ||
        !std::ranges::all_of(halves, is_register))
        return;
    const auto next = static_cast<Register>(static_cast<int>(halves.front().term.reg) + 1);
    std::erase_if(halves, [&](const model::Fragment& half) {
        return (description.holds_throughout || half.term.reg == next) &&
               is_written_in(code, function, range, half.term.reg);
    });
}

// LLVM may leave out the load of a spilled register that it goes on to compute with.
bool computes_with_frame(const machine::Machine& machine, const Term& term) {
    if (term.base == Term::Base::reg) return term.reg == machine.registers().stack_pointer;
    return term.base == Term::Base::operation &&
           std::ranges::any_of(term.operands, [&](const Term& operand) {
               return computes_with_frame(machine, operand);
           });
}

}  // namespace

CompiledFunction::CompiledFunction(const resolve::Binary& binary, const resolve::Place& place)
    : entry(place.function),
      is_clone(place.is_part || dwarf::read_suffix(place.symbol).may_change_parameters) {
    if (binary.debug() != nullptr && place.scope) die = binary.debug()->function_at(place.address);
    if (die) {
        traits = dwarf::traits_of(die, entry);
    } else if (binary.file().is_go()) {
        traits = {.language = Language::go, .has_go_register_abi = binary.has_go_register_abi()};
    }
    if (traits.language == Language::go) is_clone = false;
    convention = declared_convention(traits, place.symbol);

    const auto symbols =
        std::ranges::equal_range(binary.symbols(), entry, {}, &elf::Symbol::address);
    is_local = std::ranges::all_of(symbols, &elf::Symbol::is_local);
}

bool CompiledFunction::is_in_prologue(LinkAddress address) const {
    return address == entry || (address > entry && address < traits.prologue_end);
}

bool CompiledFunction::has_plain_prologue(const resolve::Binary& binary) const {
    const std::optional<model::AddressRange> extent = binary.frames().extent_at(entry);
    if (!extent || !traits.prologue_end) return false;
    const Result<std::shared_ptr<const code::Body>> body = binary.code().body_at(entry);
    if (body && traits.language == Language::fortran) {
        const std::optional<code::NodeIndex> end = (*body)->find(*traits.prologue_end);
        return end && (*body)->runs_once_per_call(*end);
    }
    return body && std::ranges::none_of((*body)->instructions_in({entry, extent->end}),
                                        [&](const machine::Instruction& one) {
                                            return one.is_jump() &&
                                                   (one.address < *traits.prologue_end ||
                                                    one.target == traits.prologue_end);
                                        });
}

std::vector<LinkAddress> CompiledFunction::quiet_start(const resolve::Binary& binary) const {
    constexpr std::size_t max_instructions = 48;  // each is a place to plan all the values for
    const Result<std::shared_ptr<const code::Body>> body = binary.code().body_at(entry);
    std::vector<LinkAddress> addresses;
    if (!body || !(*body)->nodes[(*body)->entry].jumps_in.empty()) return addresses;
    for (code::NodeIndex index = (*body)->entry; addresses.size() < max_instructions;) {
        const machine::Instruction& one = (*body)->at(index);
        const std::optional<FrameRule> rule = binary.frames().rule_at(one.address);
        const bool stores_outside = one.memory && one.memory->written &&
                                    (!rule || one.memory->base != rule->reg) &&
                                    one.memory->base != binary.machine().registers().stack_pointer;
        const std::optional<code::NodeIndex> next = (*body)->sole_successor(index);
        if (!next || one.flow != machine::Instruction::Flow::next || stores_outside ||
            one.writes_unnamed_memory)
            break;
        index = *next;
        addresses.push_back((*body)->at(index).address);
    }
    return addresses;
}

bool CompiledFunction::reads_incoming(const resolve::Binary& binary, Register reg) const {
    return code::use_of_register(binary.code(), entry, reg) == code::RegisterUse::read;
}

dwarf::Viewpoint CompiledFunction::viewpoint(const resolve::Binary& binary,
                                             LinkAddress address) const {
    const machine::Machine& machine = binary.machine();
    dwarf::Viewpoint viewpoint{
        .machine = &machine, .address = address, .function = die, .at_entry = address == entry};
    if (is_in_prologue(address)) {
        viewpoint.single = {{machine.registers().stack_pointer, std::nullopt},
                            {machine.registers().frame_pointer, std::nullopt}};
    }
    const std::optional<FrameRule> here =
        viewpoint.at_entry ? machine.entry_frame() : binary.frames().rule_at(address);
    if (!here) return viewpoint;
    const Term sum = Term::of(here->reg).plus(here->offset);
    viewpoint.frame_address = here->indirect ? Term::load(sum) : sum;
    if (traits.is_llvm) use_body_frame(viewpoint, *here, body_rule(*this, binary));
    return viewpoint;
}

dwarf::Description CompiledFunction::locate(const resolve::Binary& binary,
                                            const dwarf::Viewpoint& viewpoint,
                                            dwarf::DieRef variable, const model::Type& type,
                                            bool is_own_parameter) const {
    dwarf::Description description = dwarf::locate(variable, viewpoint);
    model::Location& location = description.location;
    if (traits.language == Language::go) {
        if (type.has_members()) location = whole_go_value(viewpoint, variable, type, description);
    } else if (traits.language == Language::rust && is_own_parameter) {
        location = checked_rust_parameter(binary, *this, viewpoint, variable, type, location);
    } else if (description.holds_throughout || (viewpoint.at_entry && is_own_parameter)) {
        location = checked_against_code(binary, *this, viewpoint, location, type, is_own_parameter);
    }
    if (traits.is_llvm && type.size_bytes != 0 && type.size_bytes < 8) {
        std::erase_if(location, [&](const model::Fragment& part) {
            return part.kind == model::Fragment::Kind::value &&
                   computes_with_frame(binary.machine(), part.term);
        });
    }
    // Where flang's argument arrives in the stack, the slot is described even if it holds the
    // address.
    if (traits.language == Language::fortran && traits.is_llvm &&
        frame_offset_of(location, viewpoint) >= 0) {
        location =
            type.kind == model::Type::Kind::array || type.kind == model::Type::Kind::opaque
                ? model::in_memory(Term::load(*model::address_of(location)))
                : model::missing(model::Gap::other,
                                 "in the stack, where flang does not tell it from its address");
    }
    if (traits.language == Language::c_family && !traits.is_llvm && traits.is_optimised &&
        (description.holds_from || is_own_parameter)) {
        drop_overwritten_halves(binary.code(), entry,
                                {description.holds_from.value_or(entry), viewpoint.address},
                                description);
    }
    const std::optional<Term> address = model::address_of(location);
    if (traits.language == Language::c_family && !traits.is_llvm && is_own_parameter &&
        description.holds_throughout && address && *address == Term::of(address->reg) &&
        !frame_offset_of(location, viewpoint) && is_passed_by_address(binary.machine(), type) &&
        !holds_passed_address(binary.code(), entry, viewpoint.address, address->reg)) {
        location = viewpoint.at_entry ? model::missing(model::Gap::not_set_yet) : model::Location();
    }
    return description;
}

}  // namespace upc::values
