#include "passed_addresses.hpp"

#include <algorithm>

#include "uprobe-count/code/register_use.hpp"

namespace upc::values {
namespace {

using machine::Instruction;

bool may_overwrite(const code::Code& code, const Instruction& instruction, model::Register reg) {
    if (instruction.flow != Instruction::Flow::call) return instruction.written.contains(reg);
    if (code.machine().registers().callee_saved.contains(reg)) return false;
    const std::optional<model::LinkAddress> callee = code.destination_of(instruction).address;
    return !callee || !code::leaves_alone(code, *callee, reg);
}

// From another register, or from among the arguments on the stack.
bool may_copy_argument(const machine::Registers& roles, const Instruction& instruction,
                       model::Register reg) {
    const auto is_stack = [&](std::optional<model::Register> base) {
        return base == roles.stack_pointer || base == roles.frame_pointer;
    };
    if (std::ranges::count(instruction.loaded, reg) != 0)
        return instruction.memory && is_stack(instruction.memory->base);
    const std::optional<machine::Assignment> copy = instruction.assignment_to(reg);
    return copy && copy->source && copy->addend == 0 && !is_stack(copy->source);
}

}  // namespace

bool is_passed_by_address(const machine::Machine& machine, const model::Type& type) {
    const std::optional<model::Location> alone =
        machine.lay_out_call(machine::Convention::standard, {{&type}}).parameters.front();
    return alone &&
           model::address_of(*alone) == model::Term::of(machine.registers().first_argument);
}

bool holds_passed_address(const code::Code& code, model::LinkAddress function,
                          model::LinkAddress at, model::Register reg) {
    const machine::Registers& roles = code.machine().registers();
    const Result<std::shared_ptr<const code::Body>> found = code.body_at(function);
    const std::optional<code::NodeIndex> here = found ? (*found)->find(at) : std::nullopt;
    if (!here) return false;
    const code::Body& body = **found;
    std::size_t earlier_writes = 0;
    bool is_copied_earlier = false;
    bool is_copied_later = false;
    for (code::NodeIndex index = 0; index < body.nodes.size(); ++index) {
        if (!may_overwrite(code, body.at(index), reg)) continue;
        const bool is_earlier = body.reachable(body.successors(index))[*here];
        earlier_writes += is_earlier ? 1 : 0;
        (is_earlier ? is_copied_earlier : is_copied_later) |=
            may_copy_argument(roles, body.at(index), reg);
    }
    // No argument comes in a register that the callee saves.
    if (roles.callee_saved.contains(reg)) return earlier_writes == 1 && is_copied_earlier;
    return earlier_writes == 0 && !is_copied_later;
}

}  // namespace upc::values
