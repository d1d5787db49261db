// Where a parameter is at a function's first instruction. A debugger never asks, because it stops
// after the prologue, and so DWARF often answers with a slot in a frame that does not exist yet.
// We want the entry: the probe is cheapest there, and the value is still the one that was passed.
//
// There are two sources, and each can be wrong. The calling convention knows nothing of what the
// optimiser did to a function whose callers it could all see. DWARF may name a slot that is yet to
// be filled, or a value that the function's first statement has already changed. So the convention
// is used where nothing suggests a change and DWARF does not contradict it; elsewhere DWARF is,
// with each slot traced back through the prologue to the register that will be stored there.
#include <algorithm>

#include "conventions.hpp"
#include "function.hpp"
#include "stack_slots.hpp"

namespace upc::values {
namespace {

using Language = dwarf::FunctionTraits::Language;
using model::Fragment;
using model::Gap;
using model::Location;
using model::Register;
using model::Term;
using model::Type;

struct Described {
    Location location;  // as DWARF has it, with the function's own frame traced back
    bool in_own_frame = false;
    bool is_stored_by_prologue = false;
    // What tells how it was passed: `location`, or else where it is once the prologue has run.
    Location evidence;
    bool is_passed = true;  // false where the callers may have stopped passing it
};

class FrameTracer {
public:
    FrameTracer(const machine::Machine& machine, Bytes code, bool is_go)
        : machine_(machine), code_(code), is_go_(is_go) {}

    Described trace(const Location& location, std::uint64_t size_bits) {
        touched_frame_ = false;
        Location traced;
        for (const Fragment& fragment : model::slice(location, 0, size_bits)) {
            model::append(traced, trace(fragment), fragment.offset_bits, fragment.size_bits);
        }
        return {std::move(traced), touched_frame_};
    }

private:
    [[nodiscard]] std::optional<std::int64_t> own_frame_offset(const Term& address) const {
        const machine::FrameRule frame = machine_.entry_frame();
        const auto offset = static_cast<std::int64_t>(address.addend);
        const bool on_stack = address.base == Term::Base::reg && address.reg == frame.reg;
        return on_stack && offset < frame.offset ? std::optional(offset) : std::nullopt;
    }

    Location slot(std::int64_t offset, std::uint64_t size_bytes) {
        touched_frame_ = true;
        if (!spills_) spills_ = machine_.spills_of(code_);
        return spills_->at(offset, size_bytes);
    }

    std::optional<Term> trace(Term term) {
        if (term.base == Term::Base::reg && !is_go_ &&
            machine_.registers().callee_saved.contains(term.reg)) {
            touched_frame_ = true;
            return std::nullopt;
        }
        if (term.base == Term::Base::load) {
            if (const auto offset = own_frame_offset(term.operands.front())) {
                const auto stored =
                    model::read_bits(slot(*offset, term.size_bytes), 0, term.size_bytes * 8ULL);
                return stored ? std::optional(stored->plus(term.addend)) : std::nullopt;
            }
        }
        for (Term& operand : term.operands) {
            const std::optional<Term> traced = trace(operand);
            if (!traced) return std::nullopt;
            operand = *traced;
        }
        return term;
    }

    Location trace(Fragment fragment) {
        fragment.offset_bits = 0;
        touched_frame_ |= fragment.gap == Gap::not_set_yet;
        if (const auto offset = own_frame_offset(fragment.term);
            offset && fragment.kind == Fragment::Kind::memory) {
            return model::slice(slot(*offset, (fragment.from_bit + fragment.size_bits + 7) / 8),
                                fragment.from_bit, fragment.size_bits);
        }
        const std::optional<Term> term = trace(fragment.term);
        if (!term) return model::missing(Gap::not_set_yet);
        fragment.term = *term;
        return {fragment};
    }

    const machine::Machine& machine_;
    Bytes code_;
    bool is_go_;
    std::optional<machine::Spills> spills_;
    bool touched_frame_ = false;
};

// Whether the fragment tells of something that a caller handed over.
bool comes_from_caller(const Fragment& fragment) {
    if (fragment.kind == Fragment::Kind::missing) {
        return fragment.gap == Gap::vector_register || fragment.gap == Gap::not_set_yet;
    }
    return fragment.kind != Fragment::Kind::implicit_pointer && !fragment.term.is_constant() &&
           fragment.term.base != Term::Base::load_bias;
}

// The one register that a value is computed from, if there is just one.
std::optional<Register> source_register(const Term& term) {
    if (term.base == Term::Base::reg) return term.reg;
    std::optional<Register> found;
    for (const Term& operand : term.operands) {
        if (operand.is_constant()) continue;
        if (found || term.base == Term::Base::load) return std::nullopt;
        found = source_register(operand);
        if (!found) return std::nullopt;
    }
    return found;
}

bool contradicts(const Fragment& described, const Location& conventional) {
    const Fragment expected = model::slice(conventional, described.offset_bits, 1).front();
    const bool is_padding =
        expected.kind == Fragment::Kind::missing && expected.gap == Gap::optimised_out;
    if (is_padding) return false;
    if (described.kind == Fragment::Kind::missing) {
        return described.gap == Gap::vector_register && expected.gap != Gap::vector_register;
    }
    if (described.kind == Fragment::Kind::memory && described.term.base == Term::Base::reg) {
        return expected.kind != Fragment::Kind::memory ||
               described.term.plus(described.from_bit / 8) !=
                   expected.term.plus(expected.from_bit / 8);
    }
    const std::optional<Register> reg = source_register(described.term);
    if (described.kind != Fragment::Kind::value || !reg) return false;
    return expected.kind != Fragment::Kind::value || expected.term.reg != *reg;
}

bool fits_layout(const CompiledFunction& function, std::span<const Described> described,
                 const machine::CallLayout& layout) {
    const dwarf::FunctionTraits& traits = function.traits;
    // gcc renames what it changes. LLVM changes local functions in place, and marks only some.
    const bool may_be_changed = traits.is_llvm && traits.is_optimised && function.is_local;

    for (std::size_t i = 0; i < described.size() && layout.parameters[i]; ++i) {
        const Described& parameter = described[i];
        if (may_be_changed &&
            (!parameter.is_passed || (parameter.in_own_frame && traits.clang_version < 15))) {
            return false;
        }
        // In optimised code, the first store to a slot may be an assignment, and so may the first
        // register that LLVM names. A slot among the arguments still shows a misjudged alignment.
        const bool may_be_assigned =
            parameter.in_own_frame || (traits.is_llvm && !model::address_of(parameter.evidence));
        if (may_be_assigned && traits.is_optimised && !may_be_changed) continue;
        if (std::ranges::any_of(parameter.evidence, [&](const Fragment& fragment) {
                return contradicts(fragment, *layout.parameters[i]);
            })) {
            return false;
        }
    }
    return true;
}

machine::RegisterSet parameter_registers(std::span<const Described> parameters) {
    machine::RegisterSet registers;
    for (const Described& parameter : parameters) {
        for (const Fragment& fragment : parameter.location) {
            const std::optional<Register> reg = source_register(fragment.term);
            if (reg && !parameter.in_own_frame && fragment.kind != Fragment::Kind::missing)
                registers.add(*reg);
        }
    }
    return registers;
}

bool is_in_stack(const machine::Machine& machine, const std::optional<Term>& address) {
    return address && *address == Term::of(machine.registers().stack_pointer).plus(address->addend);
}

// LLVM lets callers pass anything for what the function does not use.
Location without_unused(const resolve::Binary& binary, const CompiledFunction& function,
                        const Location& conventional, const Location& evidence, const Type& type) {
    const auto is_read = [&](const Fragment& fragment) {
        const bool is_indirect = fragment.term.base == Term::Base::load;
        const Term& source = is_indirect ? fragment.term.operands.front() : fragment.term;
        const machine::FrameRule frame = binary.machine().entry_frame();
        if (source.reg != frame.reg) return function.reads_incoming(binary, source.reg);
        return uses_stack_bytes(
            binary, function, static_cast<std::int64_t>(source.addend) - frame.offset,
            is_indirect ? 8 : std::min(type.size_bytes, fragment.size_bits / 8));
    };
    Location kept;
    for (const Fragment& fragment : conventional) {
        if (fragment.kind == Fragment::Kind::missing ||
            std::ranges::any_of(model::slice(evidence, fragment.offset_bits, fragment.size_bits),
                                comes_from_caller) ||
            is_read(fragment)) {
            kept.push_back(fragment);
        }
    }
    return kept;
}

bool has_gap(const Location& location, Gap gap) {
    return std::ranges::any_of(location, [&](const Fragment& fragment) {
        return fragment.kind == Fragment::Kind::missing && fragment.gap == gap;
    });
}

Bytes prologue_of(const CompiledFunction& function, Bytes code) {
    const model::LinkAddress end =
        std::max(function.traits.prologue_end.value_or(function.entry), function.entry);
    return code.first(std::min(code.size(), end - function.entry));
}

// Unoptimised C and Fortran store all their parameters in the prologue, and Rust's are checked
// where they are read. Of other code it has to be seen.
bool is_stored_by_prologue(const machine::Machine& machine, const CompiledFunction& function,
                           Bytes code, const Location& written, std::uint64_t size_bits) {
    const Bytes prologue = prologue_of(function, code);
    if (function.traits.is_optimised || prologue.empty()) return false;
    return function.traits.language == Language::c_family ||
           function.traits.language == Language::fortran ||
           function.traits.language == Language::rust ||
           has_gap(FrameTracer(machine, prologue, false).trace(written, size_bits).location,
                   Gap::vector_register);
}

// Under Microsoft's convention, the prologue stores the registers in the caller's frame.
void trace_home_slot(const machine::Machine& machine, const CompiledFunction& function, Bytes code,
                     std::uint64_t size_bytes, Described& parameter) {
    const std::optional<Term> address = model::address_of(parameter.location);
    if (function.traits.is_optimised || !is_in_stack(machine, address)) return;
    Location stored = machine.spills_of(prologue_of(function, code))
                          .at(static_cast<std::int64_t>(address->addend), size_bytes);
    if (stored.empty() || has_gap(stored, Gap::not_set_yet)) return;
    parameter.location = std::move(stored);
    parameter.in_own_frame = true;
}

Described describe(const resolve::Binary& binary, const CompiledFunction& function,
                   FrameTracer& tracer, dwarf::Viewpoint viewpoint, dwarf::DieRef die,
                   const Type& type) {
    const std::uint64_t size_bits = std::max<std::uint64_t>(type.size_bytes, 1) * 8;
    const Bytes code = binary.file().bytes_from(function.entry);
    const auto locate = [&] {
        return function.locate(binary, viewpoint, die, type, true).location;
    };
    Location written = locate();
    // LLVM begins its lists after a first instruction that only guards the function.
    const auto first = binary.code().instruction_at(function.entry);
    if (first && (first->marks_landing || first->role == machine::Instruction::Role::signing) &&
        written.size() == 1 && has_gap(written, Gap::optimised_out)) {
        viewpoint.address = first->end();
        written = locate();
    }
    Described parameter = tracer.trace(written, size_bits);
    // Where the size is not a constant, the first byte stood for all of it.
    if (const std::optional<Term> address = model::address_of(parameter.location);
        address && type.size_bytes == 0 && model::address_of(written))
        parameter.location = model::in_memory(*address);
    trace_home_slot(binary.machine(), function, code, type.size_bytes, parameter);
    parameter.is_stored_by_prologue =
        parameter.in_own_frame &&
        is_stored_by_prologue(binary.machine(), function, code, written, size_bits);
    parameter.evidence = parameter.location;
    // LLVM often begins a list only after the prologue.
    if (function.traits.is_llvm && function.traits.prologue_end &&
        std::ranges::none_of(parameter.location, comes_from_caller)) {
        viewpoint.address = *function.traits.prologue_end;
        const Location after_prologue = locate();
        const Described later = tracer.trace(after_prologue, size_bits);
        if (!later.in_own_frame) parameter.evidence = later.location;
        // Rust has no convention to fall back on.
        parameter.is_stored_by_prologue |=
            function.traits.language == Language::rust && !parameter.in_own_frame &&
            std::ranges::any_of(after_prologue, [](const Fragment& part) {
                return part.kind == Fragment::Kind::memory;
            });
        if (is_in_stack(binary.machine(), model::address_of(parameter.evidence)))
            parameter.location = parameter.evidence;
    }
    parameter.is_passed = type.has_members()
                              ? std::ranges::all_of(parameter.evidence, comes_from_caller)
                              : std::ranges::any_of(parameter.evidence, comes_from_caller);
    return parameter;
}

}  // namespace

Arrivals arrivals(Program& program, const CompiledFunction& function,
                  std::span<const dwarf::Variable> parameters,
                  const machine::Signature& signature) {
    const dwarf::FunctionTraits& traits = function.traits;
    const Bytes code = program.binary().file().bytes_from(function.entry);
    dwarf::Viewpoint viewpoint = function.viewpoint(program.binary(), function.entry);
    viewpoint.wants_earliest = true;
    FrameTracer tracer(program.machine(), code, traits.language == Language::go);
    std::vector<Described> described;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        described.push_back(describe(program.binary(), function, tracer, viewpoint,
                                     parameters[i].die, *signature.parameters[i]));
    }

    const machine::ConventionEvidence evidence{[&](const machine::CallLayout& layout) {
                                                   return !fits_layout(function, described, layout);
                                               },
                                               parameter_registers(described)};
    Arrivals found{.convention =
                       observed_convention(program.binary(), function, signature, evidence)};
    const machine::CallLayout layout = program.machine().lay_out_call(found.convention, signature);
    const bool is_trusted =
        !function.has_changed_signature() &&
        (traits.language == Language::c_family || traits.language == Language::go) &&
        fits_layout(function, described, layout);
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        Location location = is_trusted ? layout.parameters[i].value_or(described[i].location)
                                       : described[i].location;
        if (is_trusted && layout.parameters[i] && traits.is_llvm && traits.is_optimised) {
            location = without_unused(program.binary(), function, location, described[i].evidence,
                                      *signature.parameters[i]);
        }
        const bool is_incomplete =
            has_gap(location, Gap::not_set_yet) || has_gap(location, Gap::vector_register) ||
            (traits.language == Language::rust && has_gap(location, Gap::optimised_out));
        // gcc describes a vector variant with the scalar function's parameters.
        if (found.convention == machine::Convention::unknown &&
            traits.convention == dwarf::FunctionTraits::Convention::usual)
            location = model::missing(Gap::other, "one of several that a vector variant takes");
        found.parameters.push_back(
            {std::move(location), is_incomplete && described[i].is_stored_by_prologue});
    }
    return found;
}

}  // namespace upc::values
