#include "result_location.hpp"

#include "uprobe-count/code/register_use.hpp"

namespace upc::values {
namespace {

// On a machine that has a register for it, LLVM may make the address an ordinary first argument of
// a local function, and leaves no mark of that.
std::optional<model::Register> register_for_address(Program& program,
                                                    const CompiledFunction& function,
                                                    machine::RegisterSet parameter_registers) {
    const model::Register usual = program.machine().registers().result_address;
    const model::Register first = program.machine().registers().first_argument;
    if (usual == first || !function.traits.is_llvm || !function.is_local ||
        parameter_registers.contains(first) || function.reads_incoming(program.binary(), usual))
        return usual;
    const code::Code& code = program.binary().code();
    if (code::is_never_used(code, function.entry, usual)) return first;
    const auto is_set_by_callers = [&](model::Register reg) {
        return !code::holders_in_callers(code, program.branches_to(function.entry), reg).empty();
    };
    const bool has_first = is_set_by_callers(first);
    if (has_first == is_set_by_callers(usual)) return std::nullopt;
    return has_first ? first : usual;
}

}  // namespace

std::optional<code::ResultAddress> find_result_address(Program& program,
                                                       const CompiledFunction& function,
                                                       machine::RegisterSet parameter_registers) {
    const auto passed_in = register_for_address(program, function, parameter_registers);
    if (!passed_in || parameter_registers.contains(*passed_in)) return std::nullopt;
    // An address that nothing uses may be no address at all.
    const bool is_moved = *passed_in != program.machine().registers().result_address;
    if (is_moved && code::is_never_used(program.binary().code(), function.entry, *passed_in))
        return std::nullopt;
    return code::follow_result_address(program.binary().code(), function.entry, *passed_in);
}

ResultLocation behind_result_address(Program& program, model::LinkAddress function,
                                     code::ResultAddress address) {
    if (address.returned_in) return {model::in_memory(model::Term::of(*address.returned_in))};
    if (address.holders.empty()) {
        address.holders = code::holders_in_callers(
            program.binary().code(), program.branches_to(function), address.passed_in);
    }
    if (address.holders.empty()) {
        return {model::missing(model::Gap::other,
                               "in memory whose address the function no longer has as it returns")};
    }
    return {model::in_memory(model::Term::of(program.machine().registers().result_address)),
            std::move(address.holders)};
}

}  // namespace upc::values
