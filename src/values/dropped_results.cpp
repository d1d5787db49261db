#include "dropped_results.hpp"

#include <algorithm>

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

}  // namespace

bool may_have_dropped_result(Program& program, const CompiledFunction& function,
                             std::string_view symbol, const model::Location& result) {
    if (!can_be_changed(function, symbol)) return false;
    const std::vector<machine::Reference> callers = program.branches_to(function.entry);
    const auto is_used = [&](model::Register reg) {
        return std::ranges::any_of(callers, [&](const machine::Reference& branch) {
            using code::RegisterUse;
            const RegisterUse use =
                branch.kind == machine::Reference::Kind::call
                    ? code::use_of_register(program.binary().code(), branch.end(), reg)
                    : RegisterUse::returned;
            return use == RegisterUse::read ||
                   (use == RegisterUse::returned && returns_something(program, branch.from, reg));
        });
    };
    // LLVM may also remove one half of a result, and return the other in the first register.
    return !callers.empty() && std::ranges::any_of(result, [&](const model::Fragment& fragment) {
        return fragment.term.base == model::Term::Base::reg &&
               (function.traits.is_llvm ||
                fragment.term.reg == program.machine().registers().result) &&
               !is_used(fragment.term.reg);
    });
}

}  // namespace upc::values
