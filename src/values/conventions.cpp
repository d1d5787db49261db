#include "conventions.hpp"

#include <algorithm>

#include "uprobe-count/dwarf/derived_symbols.hpp"
#include "uprobe-count/machine/result_use.hpp"

namespace upc::values {

using machine::Convention;

Convention declared_convention(const dwarf::FunctionTraits& traits, std::string_view symbol) {
    using Traits = dwarf::FunctionTraits;
    if (traits.language == Traits::Language::go) {
        const bool has_registers = traits.has_go_register_abi && !symbol.ends_with(".abi0");
        return has_registers ? Convention::go_registers : Convention::go_stack;
    }
    if (traits.language == Traits::Language::rust) return Convention::rust;
    if (!dwarf::scalar_of_vector_variant(symbol).empty()) return Convention::unknown;
    if (symbol.find(dwarf::regcall_prefix) != std::string_view::npos) return Convention::uncommon;
    switch (traits.convention) {
    case Traits::Convention::microsoft: return Convention::microsoft;
    case Traits::Convention::uncommon: return Convention::uncommon;
    case Traits::Convention::unknown: return Convention::unknown;
    case Traits::Convention::usual:
    case Traits::Convention::changed: break;
    }
    return traits.is_llvm && traits.clang_version < 18 ? Convention::system_v_old_clang
                                                       : Convention::system_v;
}

Convention observed_convention(const resolve::Binary& binary, const Function& function,
                               const machine::Signature& signature,
                               const ParameterEvidence& evidence) {
    using Traits = dwarf::FunctionTraits;
    const Traits& traits = function.traits;
    const Convention declared = function.convention;
    const bool is_system_v =
        declared == Convention::system_v || declared == Convention::system_v_old_clang;
    const bool is_named = traits.is_llvm && traits.convention != Traits::Convention::changed;
    const bool is_c = !function.die || traits.language == Traits::Language::c_family;
    if (!is_system_v || is_named || !is_c || evidence.has_system_v_register) return declared;

    const auto is_read = [&](model::Register reg) {
        return machine::reads_incoming(binary.file().bytes_from(function.entry), reg);
    };
    const bool reads_as_system_v = std::ranges::any_of(machine::system_v_only_arguments, is_read);
    if (function.has_changed_signature()) {
        // No layout fits what is left of the parameters, but the first register is still the first.
        return !reads_as_system_v && is_read(machine::first_microsoft_argument)
                   ? Convention::uncommon
                   : declared;
    }
    const machine::CallLayout usual = machine::lay_out_call(declared, signature);
    const machine::CallLayout microsoft = machine::lay_out_call(Convention::microsoft, signature);
    if (evidence.contradicts(microsoft)) return declared;
    if (evidence.contradicts(usual))
        return reads_as_system_v ? Convention::uncommon : Convention::microsoft;
    const bool reads_as_microsoft = std::ranges::any_of(microsoft.registers, [&](auto reg) {
        return usual.is_complete() && std::ranges::count(usual.registers, reg) == 0 && is_read(reg);
    });
    return reads_as_microsoft && !reads_as_system_v ? Convention::microsoft : declared;
}

}  // namespace upc::values
