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
    RegisterUse use = RegisterUse::ignored;
    std::set<LinkAddress> seen;
    std::vector<LinkAddress> pending = {from};
    while (!pending.empty() && seen.size() < max_followed_instructions) {
        const LinkAddress at = pending.back();
        pending.pop_back();
        const auto instruction = seen.insert(at).second ? code.instruction_at(at) : std::nullopt;
        if (!instruction) continue;
        if (instruction->used.contains(reg)) return RegisterUse::read;
        const Flow flow = instruction->flow;
        if (flow == Flow::ret) use = RegisterUse::returned;
        if ((flow != Flow::next && !instruction->is_jump()) || instruction->written.contains(reg))
            continue;
        if (instruction->target) pending.push_back(*instruction->target);
        if (flow != Flow::jump) pending.push_back(instruction->end());
    }
    return use;
}

}  // namespace upc::code
