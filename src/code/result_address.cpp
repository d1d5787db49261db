// Some conventions have the function hand the address back, but not all, and LLVM drops that duty
// from a function whose callers it can all see. So nothing is assumed: the copies of the address
// are followed along every path, through registers and the slots of the stack. Where they all end
// too soon, the same is done in each caller, which mostly passes a place in its own frame.
// The copies of an address that any other register brings are found in the same way.
#include "uprobe-count/code/result_address.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/code/entry_copies.hpp"

namespace upc::code {
namespace {

using model::Register;

// A constant away from something that is fixed throughout a call.
struct TrackedPointer {
    enum class Origin : std::uint8_t { result, entry_stack, realigned_stack };

    Origin origin = Origin::result;
    std::int64_t offset = 0;

    auto operator<=>(const TrackedPointer&) const = default;
    [[nodiscard]] TrackedPointer plus(std::int64_t bytes) const {
        return {origin, static_cast<std::int64_t>(static_cast<std::uint64_t>(offset) + bytes)};
    }
};

constexpr TrackedPointer result_pointer;

// What is certain as one instruction is about to run.
struct TrackedState {
    std::map<Register, TrackedPointer> registers;
    std::set<TrackedPointer> slots;  // of the stack, which hold the result's address
    bool is_in_first_block = false;

    [[nodiscard]] std::optional<TrackedPointer> in(std::optional<Register> reg) const {
        const auto found = reg ? registers.find(*reg) : registers.end();
        return found != registers.end() ? std::optional(found->second) : std::nullopt;
    }

    [[nodiscard]] std::optional<TrackedPointer> accessed_by(const Instruction& instruction) const {
        const auto base = instruction.memory ? in(instruction.memory->base) : std::nullopt;
        return base ? std::optional(base->plus(instruction.memory->displacement)) : std::nullopt;
    }

    // Keeps what holds in both, and tells whether that is less than before.
    bool meet(const TrackedState& other) {
        const auto differs = [&](const auto& entry) {
            return other.in(entry.first) != entry.second;
        };
        const auto is_absent = [&](TrackedPointer slot) { return !other.slots.contains(slot); };
        return std::erase_if(registers, differs) + std::erase_if(slots, is_absent) > 0;
    }
};

// A later copy may be a variable, which a callee could change unseen. Those of the first block are
// the compiler's own.
void track_store(const Instruction& instruction, TrackedPointer to, TrackedState& state) {
    const machine::MemoryOperand& memory = *instruction.memory;
    std::erase_if(state.slots, [&](TrackedPointer slot) {
        return slot > to.plus(-8) && slot < to.plus(memory.size_bytes);
    });
    const bool copies_address = std::ranges::any_of(state.registers, [&](const auto& entry) {
        return entry.second == result_pointer && instruction.used.contains(entry.first);
    });
    if (copies_address && state.is_in_first_block && !memory.read && memory.size_bytes == 8)
        state.slots.insert(to);
}

TrackedState state_after(const machine::Registers& roles, const Instruction& instruction,
                         const TrackedState& before) {
    using Origin = TrackedPointer::Origin;
    TrackedState after = before;
    after.is_in_first_block &= instruction.flow == Instruction::Flow::next;
    std::erase_if(after.registers, [&](const auto& entry) {
        if (instruction.flow != Instruction::Flow::call)
            return instruction.written.contains(entry.first);
        return entry.first != roles.stack_pointer && !roles.callee_saved.contains(entry.first);
    });
    if (instruction.flow == Instruction::Flow::call) return after;
    for (const machine::Assignment& copy : instruction.assignments()) {
        if (const auto source = before.in(copy.source))
            after.registers[copy.destination] = source->plus(copy.addend);
    }
    const bool had_entry_stack =
        before.in(roles.stack_pointer).value_or(result_pointer).origin == Origin::entry_stack;
    if (before.is_in_first_block && had_entry_stack)
        after.registers.try_emplace(roles.stack_pointer, TrackedPointer{Origin::realigned_stack});

    const std::optional<TrackedPointer> accessed = before.accessed_by(instruction);
    if (!accessed || accessed->origin == Origin::result || instruction.memory->indexed)
        return after;
    if (instruction.memory->written) track_store(instruction, *accessed, after);
    TrackedPointer word = *accessed;
    for (const std::optional<Register> loaded : instruction.loaded) {
        if (loaded && before.slots.contains(word)) after.registers[*loaded] = result_pointer;
        word = word.plus(8);
    }
    return after;
}

// Nothing for an instruction that no path reaches.
std::vector<std::optional<TrackedState>> track_through(const Body& body, Register followed) {
    const machine::Registers& roles = body.machine->registers();
    std::vector<std::optional<TrackedState>> states(body.nodes.size());
    std::set<NodeIndex> pending;
    const auto merge = [](std::optional<TrackedState>& known, const TrackedState& state) {
        if (known) return known->meet(state);
        known = state;
        return true;
    };
    const auto reach = [&](NodeIndex index, TrackedState state) {
        state.is_in_first_block &= index == body.entry || !body.nodes[index].is_join();
        if (merge(states[index], state)) pending.insert(index);
    };
    // Any call may throw to any landing pad.
    std::vector<NodeIndex> pads;
    std::optional<TrackedState> after_calls;
    for (NodeIndex index = 0; index < body.nodes.size(); ++index) {
        if (body.nodes[index].is_entered_otherwise && index != body.entry &&
            std::ranges::count(body.cases, index) == 0)
            pads.push_back(index);
    }
    reach(body.entry, {.registers = {{followed, result_pointer},
                                     {roles.stack_pointer, {TrackedPointer::Origin::entry_stack}}},
                       .is_in_first_block = true});
    while (!pending.empty()) {
        const NodeIndex index = pending.extract(pending.begin()).value();
        const TrackedState after = state_after(roles, body.at(index), *states[index]);
        for (const NodeIndex next : body.successors(index)) reach(next, after);
        if (body.at(index).flow != Instruction::Flow::call || !merge(after_calls, after)) continue;
        for (const NodeIndex pad : pads) reach(pad, *after_calls);
    }
    return states;
}

std::optional<model::Fetch> fetch_of_address(const machine::Registers& roles,
                                             const TrackedState& state) {
    if (state.in(roles.result) == result_pointer) return model::Fetch::of(roles.result);
    for (const auto& [reg, pointer] : state.registers) {
        if (pointer == result_pointer) return model::Fetch::of(reg);
    }
    const std::optional<TrackedPointer> top = state.in(roles.stack_pointer);
    const auto slot = top ? state.slots.lower_bound(*top) : state.slots.end();
    if (slot == state.slots.end() || *slot >= top->plus(INT32_MAX)) return std::nullopt;
    return model::Fetch::of(roles.stack_pointer,
                            {static_cast<std::int32_t>(slot->offset - top->offset)});
}

std::optional<machine::FrameRule> tracked_frame(const machine::Machine& machine,
                                                const TrackedState& state) {
    for (const Register reg :
         {machine.registers().stack_pointer, machine.registers().frame_pointer}) {
        const std::optional<TrackedPointer> pointer = state.in(reg);
        if (pointer && pointer->origin == TrackedPointer::Origin::entry_stack)
            return {{.reg = reg,
                     .offset = machine.entry_frame().offset - pointer->offset,
                     .hides_return_address = true}};
    }
    return std::nullopt;
}

// Goes back from a return for as long as the code can be no more than an epilogue.
std::optional<ResultHolder> holder_before(const Body& body, NodeIndex ret,
                                          const std::vector<std::optional<TrackedState>>& states) {
    for (NodeIndex index = ret; states[index];) {
        const auto address = fetch_of_address(body.machine->registers(), *states[index]);
        const auto frame = index == ret ? body.machine->entry_frame()
                                        : tracked_frame(*body.machine, *states[index]);
        if (address && frame)
            return {{body.at(ret).address, body.at(index).address, *address, *frame}};
        if (body.nodes[index].is_join()) break;
        index = *body.nodes[index].previous;
        const Instruction& passed = body.at(index);
        if (passed.flow != Instruction::Flow::next || passed.writes_unnamed_memory ||
            (passed.memory && passed.memory->written))
            break;
    }
    return std::nullopt;
}

// False if some way out of the body has lost the address.
bool add_holders(const Body& body, ResultAddress& found) {
    const std::vector<std::optional<TrackedState>> states = track_through(body, found.passed_in);
    bool is_complete = !body.has_hidden_cases && !body.shares_code;
    for (NodeIndex index = 0; index < body.nodes.size(); ++index) {
        const Instruction& instruction = body.at(index);
        const auto accessed =
            states[index] ? states[index]->accessed_by(instruction) : std::nullopt;
        found.is_stored_through |=
            accessed && accessed->origin == result_pointer.origin && instruction.memory->written;
        if (instruction.flow != Instruction::Flow::ret) continue;
        const std::optional<ResultHolder> holder = holder_before(body, index, states);
        if (holder) found.holders.push_back(*holder);
        is_complete &= holder.has_value();
    }
    return is_complete && std::ranges::all_of(body.tail_jumps, [&](const TailJump& jump) {
               const std::optional<TrackedState>& state = states[jump.from];
               return !jump.to.address || (state && state->in(found.passed_in) == result_pointer);
           });
}

std::optional<ResultHolder> holder_after_call(const Body& caller, NodeIndex call,
                                              Register passed_in, const TrackedState& before) {
    const machine::Registers& roles = caller.machine->registers();
    const std::optional<TrackedPointer> passed = before.in(passed_in);
    if (!passed || caller.has_hidden_cases || caller.shares_code) return std::nullopt;
    const TrackedState after = state_after(roles, caller.at(call), before);
    for (const auto& [reg, pointer] : after.registers) {
        std::int64_t offset = passed->plus(-pointer.offset).offset;
        if (reg == roles.stack_pointer) offset += caller.machine->entry_frame().offset;
        if (pointer.origin != passed->origin || std::abs(offset) > INT32_MAX / 2) continue;
        const LinkAddress point = caller.at(call).end();
        return {{point, point, model::Fetch::of(reg), {}, static_cast<std::int32_t>(offset)}};
    }
    return std::nullopt;
}

}  // namespace

std::vector<ResultHolder> holders_in_callers(const Code& code,
                                             std::span<const machine::Reference> branches,
                                             Register passed_in) {
    // Each is a site, and its caller has to be decoded.
    constexpr std::size_t max_calls = 64;
    if (branches.size() > max_calls) return {};
    std::vector<ResultHolder> holders;
    for (const machine::Reference& branch : branches) {
        std::optional<ResultHolder> holder;
        for (const LinkAddress caller : code.functions_around(branch.from)) {
            const auto body = code.body_at(caller);
            const auto call = body ? (*body)->ending_at(branch.end()) : std::nullopt;
            if (!call || (*body)->at(*call).flow != Instruction::Flow::call) continue;
            if (const std::optional<TrackedState> before = track_through(**body, passed_in)[*call])
                holder = holder_after_call(**body, *call, passed_in, *before);
            break;
        }
        if (!holder) return {};
        holders.push_back(*std::move(holder));
    }
    return holders;
}

EntryCopies find_entry_copies(const Body& body, Register reg, LinkAddress address) {
    const std::optional<NodeIndex> index = body.find(address);
    if (!index || body.has_hidden_cases || body.shares_code) return {};
    const TrackedState state = track_through(body, reg)[*index].value_or(TrackedState());
    EntryCopies copies;
    for (const auto& [holder, pointer] : state.registers) {
        if (pointer == result_pointer) copies.registers.push_back(holder);
    }
    const std::optional<TrackedPointer> top = state.in(body.machine->registers().stack_pointer);
    for (const TrackedPointer slot : state.slots) {
        if (slot.origin == TrackedPointer::Origin::entry_stack && slot >= top)
            copies.slots.push_back(slot.offset - body.machine->entry_frame().offset);
    }
    return copies;
}

ResultAddress follow_result_address(const Code& code, LinkAddress function, Register passed_in) {
    // Past this many tail targets, no register is known to hold the address. A lower limit loses
    // the result of a long chain, and a higher one decodes more functions for each row.
    constexpr std::size_t max_functions = 32;
    ResultAddress found{passed_in};
    bool may_end_elsewhere = false;
    std::vector<LinkAddress> reached = {function};
    for (std::size_t next = 0; next < reached.size(); ++next) {
        const auto body = code.body_at(reached[next]);
        if (!body || next == max_functions || !add_holders(**body, found))
            return {.passed_in = found.passed_in, .is_stored_through = found.is_stored_through};
        for (const TailJump& jump : (*body)->tail_jumps) {
            if (jump.to.address) add_once(reached, *jump.to.address);
            may_end_elsewhere |= !jump.to.address;
        }
    }
    const auto is_like_first = [&](const ResultHolder& holder) {
        return holder.at == holder.ret && holder.address.offsets.empty() &&
               holder.address.reg == found.holders.front().address.reg;
    };
    if (!found.holders.empty() && !may_end_elsewhere &&
        std::ranges::all_of(found.holders, is_like_first))
        found.returned_in = found.holders.front().address.reg;
    return found;
}

}  // namespace upc::code
