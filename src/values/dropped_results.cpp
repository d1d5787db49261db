#include "dropped_results.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "uprobe-count/code/register_use.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"

namespace upc::values {
namespace {

bool can_be_changed(const CompiledFunction& function, std::string_view symbol) {
    const dwarf::FunctionTraits& traits = function.traits;
    if (!traits.is_llvm) return function.is_clone && dwarf::read_suffix(symbol).may_drop_result;
    // Since version 15, clang marks the functions that it changes. rustc does not even say whether
    // it optimised.
    if (traits.clang_version >= 15)
        return traits.convention == dwarf::FunctionTraits::Convention::changed;
    return function.is_local &&
           (traits.is_optimised || traits.language == dwarf::FunctionTraits::Language::rust);
}

bool returns_something(Program& program, model::LinkAddress address, model::Register reg) {
    const dwarf::DebugInfo* debug = program.binary().debug();
    const dwarf::DieRef function = debug != nullptr ? debug->function_at(address) : dwarf::DieRef{};
    return function && program.type_of(function).size_bytes >
                           (reg == program.machine().registers().result ? 0U : 8U);
}

// In rising order of evidence that the function returns something in the register.
enum class ResultUse : std::uint8_t { none, by_unseen_callers, read };

// A caller that only passes the result on may have lost its own, so its callers are asked in turn.
ResultUse use_of_result(Program& program, model::LinkAddress function, model::Register reg) {
    using code::RegisterUse;
    const code::FileCode& code = program.binary().code();
    std::set<model::LinkAddress> seen = {function};
    ResultUse found = ResultUse::none;
    for (std::vector<model::LinkAddress> pending = {function}; !pending.empty();) {
        const model::LinkAddress callee = pending.back();
        pending.pop_back();
        bool has_callers = false;
        for (const machine::Reference& branch : program.branches_to(callee)) {
            const RegisterUse use = branch.kind == machine::Reference::Kind::call
                                        ? code::use_of_register(code, branch.end(), reg)
                                        : RegisterUse::returned;
            if (use == RegisterUse::read) return ResultUse::read;
            const std::vector<model::LinkAddress> callers = code.functions_around(branch.from);
            has_callers |= std::ranges::count(callers, callee) == 0;
            if (use != RegisterUse::returned || !returns_something(program, branch.from, reg))
                continue;
            for (const model::LinkAddress caller : callers) {
                if (seen.insert(caller).second) pending.push_back(caller);
            }
        }
        // It is exported or called through a pointer, so the optimiser had to keep its result.
        if (!has_callers) found = ResultUse::by_unseen_callers;
    }
    return found;
}

// Whether it sets the register for the register's sake, and not as a side effect or for the flags.
bool sets_for_itself(const machine::Machine& machine, const machine::Instruction& instruction,
                     model::Register reg, bool flags_may_matter) {
    const machine::Registers& registers = machine.registers();
    for (std::uint32_t number = 0; number < registers.dwarf_count; ++number) {
        const auto other = static_cast<model::Register>(number);
        if (other != reg && other != registers.program_counter &&
            instruction.written.contains(other))
            return false;
    }
    // A volatile or atomic access stays though its value is not wanted, and takes the first free
    // register.
    const std::optional<machine::MemoryOperand>& memory = instruction.memory;
    if (reg == registers.result && memory && memory->read &&
        memory->base != registers.stack_pointer)
        return false;
    return instruction.role == machine::Instruction::Role::ordinary &&
           !(flags_may_matter && instruction.used.contains(reg));
}

// Whether the function puts something into the register that nothing but its return can be for.
bool is_set_for_return(const code::Body& body, model::Register reg) {
    using machine::Instruction;
    // The search can go round a loop, so it needs an end. With an earlier one, a result that is set
    // before a long epilogue would be taken for dropped; a later one only costs time.
    constexpr std::size_t max_followed_instructions = 256;
    // Each is an instruction that leads straight to a return, and whether any on that way computes.
    std::vector<std::pair<code::NodeIndex, bool>> pending;
    for (code::NodeIndex index = 0; index < body.nodes.size(); ++index) {
        if (body.at(index).flow == Instruction::Flow::ret) pending.emplace_back(index, false);
    }
    for (std::size_t next = 0; next < std::min(pending.size(), max_followed_instructions); ++next) {
        const auto [index, computes] = pending[next];
        std::vector<code::NodeIndex> earlier = body.nodes[index].jumps_in;
        if (body.nodes[index].previous) earlier.push_back(*body.nodes[index].previous);
        for (const code::NodeIndex from : earlier) {
            const Instruction& one = body.at(from);
            if (one.flow != Instruction::Flow::next && one.flow != Instruction::Flow::jump)
                continue;
            if (one.written.contains(reg) && sets_for_itself(*body.machine, one, reg, computes))
                return true;
            if (one.written.contains(reg) || one.used.contains(reg)) continue;
            const bool only_moves =
                one.is_jump() || one.loaded.front() || !one.assignments().empty();
            pending.emplace_back(from, computes || !only_moves);
        }
    }
    return false;
}

}  // namespace

bool is_seen_to_return(Program& program, const CompiledFunction& function, model::Register reg) {
    const auto body = program.binary().code().body_at(function.entry);
    return (body && is_set_for_return(**body, reg)) ||
           use_of_result(program, function.entry, reg) == ResultUse::read;
}

bool may_have_dropped_result(Program& program, const CompiledFunction& function,
                             std::string_view symbol, const model::Location& result) {
    if (!can_be_changed(function, symbol)) return false;
    const auto is_used = [&](model::Register reg) {
        return use_of_result(program, function.entry, reg) != ResultUse::none;
    };
    if (function.convention == machine::Convention::rust) {
        // What remains of a result moves up, so the last register is the one to tell.
        const auto last =
            std::find_if(result.rbegin(), result.rend(), [](const model::Fragment& one) {
                return one.kind == model::Fragment::Kind::value &&
                       one.term.base == model::Term::Base::reg;
            });
        return last != result.rend() && !is_seen_to_return(program, function, last->term.reg) &&
               !is_used(last->term.reg);
    }
    return std::ranges::any_of(result, [&](const model::Fragment& fragment) {
        if (fragment.term.base != model::Term::Base::reg) return false;
        const model::Register reg = fragment.term.reg;
        // No caller looks for an address in any other, and the function was seen to store there.
        if (fragment.kind == model::Fragment::Kind::memory &&
            reg != program.machine().registers().result)
            return false;
        // LLVM may also remove one half of a result, and return the other in the first register.
        if (function.traits.is_llvm) return !is_used(reg);
        // A caller's own value, which it keeps there, looks like a use of the result.
        return reg == program.machine().registers().result &&
               (!is_used(reg) || code::leaves_alone(program.binary().code(), function.entry, reg));
    });
}

}  // namespace upc::values
