#include "dropped_results.hpp"

#include <algorithm>
#include <set>
#include <vector>

#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/code/register_use.hpp"
#include "uprobe-count/dwarf/derived_symbols.hpp"

namespace upc::values {
namespace {

bool can_be_changed(const CompiledFunction& function, std::string_view symbol) {
    const dwarf::FunctionTraits& traits = function.traits;
    if (!traits.is_llvm) return function.is_clone && dwarf::read_suffix(symbol).may_drop_result;
    // Since version 15, clang marks the functions that it changes. rustc does not even say whether
    // it optimised, but unoptimised code that ignores a result mostly stores it all the same.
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

// gcc lets a caller keep a value of its own in a register that a callee leaves alone, and reading
// that looks like a use of the result.
bool leaves_alone(const code::Code& code, model::LinkAddress function, model::Register reg) {
    using machine::Instruction;
    constexpr std::size_t max_functions = 64;
    std::vector<model::LinkAddress> reached = {function};
    const auto follow = [&](const code::Destination& callee) {
        if (callee.address) add_once(reached, *callee.address);
        return callee.address && reached.size() <= max_functions;
    };
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows as it is read
    for (std::size_t next = 0; next < reached.size(); ++next) {
        const auto body = code.body_at(reached[next]);
        if (!body || (*body)->has_hidden_cases) return false;
        for (const code::Node& node : (*body)->nodes) {
            const Instruction& one = node.instruction;
            if (one.written.contains(reg) || one.role == Instruction::Role::system_call)
                return false;
            if (one.flow == Instruction::Flow::call && !follow(code.destination_of(one)))
                return false;
        }
        if (!std::ranges::all_of((*body)->tail_jumps, follow, &code::TailJump::to)) return false;
    }
    return true;
}

// A caller that only passes the result on may have lost its own, so its callers are asked in turn.
bool is_used(Program& program, model::LinkAddress function, model::Register reg) {
    using code::RegisterUse;
    const code::FileCode& code = program.binary().code();
    std::set<model::LinkAddress> seen = {function};
    for (std::vector<model::LinkAddress> pending = {function}; !pending.empty();) {
        const model::LinkAddress callee = pending.back();
        pending.pop_back();
        bool has_callers = false;
        for (const machine::Reference& branch : program.branches_to(callee)) {
            const RegisterUse use = branch.kind == machine::Reference::Kind::call
                                        ? code::use_of_register(code, branch.end(), reg)
                                        : RegisterUse::returned;
            if (use == RegisterUse::read) return true;
            const std::vector<model::LinkAddress> callers = code.functions_around(branch.from);
            has_callers |= std::ranges::count(callers, callee) == 0;
            if (use != RegisterUse::returned || !returns_something(program, branch.from, reg))
                continue;
            for (const model::LinkAddress caller : callers) {
                if (seen.insert(caller).second) pending.push_back(caller);
            }
        }
        // It is exported or called through a pointer, so the optimiser had to keep its result.
        if (!has_callers) return true;
    }
    return false;
}

}  // namespace

bool may_have_dropped_result(Program& program, const CompiledFunction& function,
                             std::string_view symbol, const model::Location& result) {
    if (!can_be_changed(function, symbol)) return false;
    return std::ranges::any_of(result, [&](const model::Fragment& fragment) {
        if (fragment.term.base != model::Term::Base::reg) return false;
        const model::Register reg = fragment.term.reg;
        // LLVM may also remove one half of a result, and return the other in the first register.
        if (function.traits.is_llvm) return !is_used(program, function.entry, reg);
        return reg == program.machine().registers().result &&
               (!is_used(program, function.entry, reg) ||
                leaves_alone(program.binary().code(), function.entry, reg));
    });
}

}  // namespace upc::values
