#include "conventions.hpp"

#include "uprobe-count/dwarf/derived_symbols.hpp"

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
    return traits.is_llvm && traits.clang_version < 18 ? Convention::standard_old_clang
                                                       : Convention::standard;
}

Convention observed_convention(const resolve::Binary& binary, const CompiledFunction& function,
                               const machine::Signature& signature,
                               machine::ConventionEvidence evidence) {
    using Traits = dwarf::FunctionTraits;
    const Traits& traits = function.traits;
    const Convention declared = function.convention;
    const bool is_standard =
        declared == Convention::standard || declared == Convention::standard_old_clang;
    const bool is_named = traits.is_llvm && traits.convention != Traits::Convention::changed;
    const bool is_c = !function.die || traits.language == Traits::Language::c_family;
    if (!is_standard || is_named || !is_c) return declared;

    evidence.reads = [&](model::Register reg) { return function.reads_incoming(binary, reg); };
    evidence.has_changed_signature = function.has_changed_signature();
    return binary.machine().infer_convention(declared, signature, evidence);
}

std::vector<model::Register> argument_registers(const machine::Machine& machine,
                                                Convention convention) {
    std::vector<model::Register> registers;
    for (;;) {
        const std::optional<model::Term> word =
            model::read_bits(machine.nth_integer_argument(convention, registers.size()), 0, 64);
        if (!word || word->base != model::Term::Base::reg) return registers;
        registers.push_back(word->reg);
    }
}

}  // namespace upc::values
