// What $retval means in a scope.
#include <algorithm>

#include "dropped_results.hpp"
#include "fortran_scope.hpp"
#include "go_results.hpp"
#include "rust_results.hpp"
#include "scope.hpp"
#include "thunk_calls.hpp"
#include "uprobe-count/dwarf/fortran.hpp"

namespace upc::values {

using model::Gap;
using model::Location;
using model::Term;
using model::Type;
using resolve::Place;

ResultLocation VariableScope::locate_result() const {
    const Type& type = *signature_.results.front();
    const auto unknown = [&](std::string_view why) -> ResultLocation {
        return {model::missing(Gap::other, fmt::format("of the type {}, and {}", type.name, why))};
    };
    machine::RegisterSet parameter_registers;
    for (const Local& local : locals_) {
        for (const model::Fragment& part : local.arrival.value_or(Arrival{}).location) {
            if (part.term.base == Term::Base::reg) parameter_registers.add(part.term.reg);
        }
    }
    if (function_.convention == machine::Convention::rust) {
        if (type.kind == Type::Kind::opaque) return unknown("the layout of that is unknown");
        return rust_result(program_, function_, type, parameter_registers)
            .value_or(unknown("the code does not show how that is returned; the optimiser may "
                              "have removed what no caller uses"));
    }
    const machine::Machine& machine = program_.machine();
    const machine::CallLayout layout = machine.lay_out_call(function_.convention, signature_);
    const std::optional<Location>& location = layout.results.front();
    const machine::Registers& roles = machine.registers();
    const bool takes_address = std::ranges::count(layout.registers, roles.result_address) != 0 &&
                               (location ? model::address_of(*location).has_value()
                                         : roles.result_address != roles.first_argument);
    // LLVM may free a local function of the duty to return that address.
    const bool may_drop_address = takes_address && function_.traits.is_llvm &&
                                  function_.traits.is_optimised && function_.is_local &&
                                  function_.convention != machine::Convention::microsoft;
    if (location && !may_drop_address)
        return {unadjusted_result(program_.binary(), function_.entry, *location)};
    if (takes_address) {
        const auto address = find_result_address(program_, function_, parameter_registers);
        if (!address) return unknown("the code does not show which register brings its address");
        if (address->is_stored_through || !function_.has_changed_signature())
            return behind_result_address(program_, function_.entry, *address);
        return unknown("the optimiser may have removed it, since the code stores none");
    }
    const bool is_unusual = function_.convention == machine::Convention::uncommon ||
                            function_.convention == machine::Convention::unknown;
    return unknown(is_unusual ? "how this function's calling convention returns that is not known"
                              : "how that is returned is not known");
}

Result<Object> VariableScope::result(std::vector<code::ResultHolder>* holders) const {
    if (place_.kind == Place::Kind::inlined)
        return error("an inlined copy does not return, so it has no $retval");
    if (!is_described_) {
        return Object{.name = "$retval",
                      .type = &program_.types().integer(8, false),
                      .location = model::as_value(Term::of(program_.machine().registers().result)),
                      .hexadecimal = true};
    }
    if (function_.die && function_.traits.language == dwarf::FunctionTraits::Language::go)
        return go_results(*this);
    if (dwarf::is_fortran(source_)) TRY(check_fortran_result(*this));
    if (signature_.results.empty()) {
        return error("{} returns nothing", program_.binary().function_name(function_.entry))
            .hint("leave $retval out; FUNC%return counts the returns by itself");
    }
    ResultLocation found = locate_result();
    Object result{"$retval", signature_.results.front(), std::move(found.location)};
    if (!found.holders.empty()) {
        if (holders != nullptr) *holders = std::move(found.holders);
        if (holders == nullptr)
            result.location = model::missing(
                Gap::other, "in memory whose address is gone by the return instruction");
        return result;
    }
    if (!result.gap() &&
        may_have_dropped_result(program_, function_, place_.symbol, result.location)) {
        result.location = model::missing(
            Gap::other, "used by no caller, or only in part, so the optimiser may have removed it");
    }
    return result;
}

}  // namespace upc::values
