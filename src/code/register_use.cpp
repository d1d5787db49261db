// This follows jumps from one known instruction, and does not need the function's body. A callee
// may have thousands of callers, and only the few instructions after each call matter.
#include "uprobe-count/code/register_use.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "uprobe-count/base/unique.hpp"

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
    // Past this the answer is no. A lower limit gives that answer for more registers that are in
    // fact unused, and a higher one follows calls through more of the program for each question.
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

bool leaves_alone(const Code& code, LinkAddress function, model::Register reg) {
    // Past this the answer is no. A lower limit gives that answer for more functions that do leave
    // the register alone, and a higher one decodes more of the program for each question.
    constexpr std::size_t max_functions = 64;
    std::vector<LinkAddress> reached = {function};
    const auto follow = [&](const Destination& callee) {
        if (callee.address) add_once(reached, *callee.address);
        return callee.address && reached.size() <= max_functions;
    };
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read
    for (std::size_t next = 0; next < reached.size(); ++next) {
        const auto body = code.body_at(reached[next]);
        if (!body || (*body)->has_hidden_cases) return false;
        for (const Node& node : (*body)->nodes) {
            const Instruction& one = node.instruction;
            if (one.written.contains(reg) || one.role == Instruction::Role::system_call)
                return false;
            if (one.flow == Instruction::Flow::call && !follow(code.destination_of(one)))
                return false;
        }
        if (!std::ranges::all_of((*body)->tail_jumps, follow, &TailJump::to)) return false;
    }
    return true;
}

}  // namespace upc::code
