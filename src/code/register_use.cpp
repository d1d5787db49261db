// This follows jumps from one known instruction, and does not need the function's body. A callee
// may have thousands of callers, and only the few instructions after each call matter.
#include "uprobe-count/code/register_use.hpp"

#include <set>
#include <vector>

namespace upc::code {

RegisterUse use_of_register(const Code& code, LinkAddress from, model::Register reg) {
    using Flow = Instruction::Flow;
    // A value that is used is moved or tested at once, since the next call would overwrite it.
    constexpr std::size_t max_followed_instructions = 128;
    // Where a result comes back in the first argument's register, it may go straight to a callee.
    const machine::Registers& roles = code.machine().registers();
    const bool may_be_passed_on = reg == roles.result && reg == roles.first_argument;
    RegisterUse use = RegisterUse::ignored;
    std::set<LinkAddress> seen;
    std::vector<std::pair<LinkAddress, bool>> pending = {{from, false}};
    while (!pending.empty() && seen.size() < max_followed_instructions) {
        const auto [at, is_in_callee] = pending.back();
        pending.pop_back();
        const auto instruction = seen.insert(at).second ? code.instruction_at(at) : std::nullopt;
        if (!instruction) continue;
        if (instruction->used.contains(reg)) return RegisterUse::read;
        const Flow flow = instruction->flow;
        if (flow == Flow::ret && !is_in_callee) use = RegisterUse::returned;
        if (flow == Flow::call && may_be_passed_on && instruction->target)
            pending.emplace_back(*instruction->target, true);
        if ((flow != Flow::next && !instruction->is_jump()) || instruction->written.contains(reg))
            continue;
        if (instruction->target) pending.emplace_back(*instruction->target, is_in_callee);
        if (flow != Flow::jump) pending.emplace_back(instruction->end(), is_in_callee);
    }
    return use;
}

bool is_never_used(const Code& code, LinkAddress from, model::Register reg) {
    using Flow = Instruction::Flow;
    constexpr std::size_t max_followed_instructions = 1024;
    std::set<LinkAddress> seen;
    for (std::vector<LinkAddress> pending = {from}; !pending.empty();) {
        const LinkAddress at = pending.back();
        pending.pop_back();
        if (!seen.insert(at).second) continue;
        const std::optional<Instruction> one = code.instruction_at(at);
        if (!one || one->used.contains(reg) || seen.size() > max_followed_instructions)
            return false;
        if (one->written.contains(reg) || one->flow == Flow::ret || one->flow == Flow::stop)
            continue;
        if (one->flow != Flow::next) {
            const auto to = one->target ? one->target : code.destination_of(*one).address;
            if (!to) return false;
            pending.push_back(*to);
        }
        if (one->flow == Flow::next || one->flow == Flow::conditional_jump)
            pending.push_back(one->end());
    }
    return true;
}

}  // namespace upc::code
