#include "uprobe-count/dwarf/unwinding.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <span>

#include "uprobe-count/model/fetch.hpp"

namespace upc::dwarf {
namespace {

using machine::Registers;
using model::Register;
using model::UnwindValue;
using Base = UnwindValue::Base;

Base base_of(const Registers& registers, Dwarf_Word number) {
    const auto is = [number](Register reg) { return number == static_cast<Dwarf_Word>(reg); };
    if (is(registers.stack_pointer)) return Base::stack_pointer;
    if (is(registers.frame_pointer)) return Base::frame_pointer;
    return is(registers.base_pointer) ? Base::base_pointer : Base::unknown;
}

// libdw states every rule as an expression. That of a register gives a place, unless it says not.
UnwindValue evaluate(const Registers& registers, std::span<const Dwarf_Op> steps,
                     bool gives_place) {
    UnwindValue value;
    for (const Dwarf_Op& step : steps) {
        const auto operand = static_cast<std::int64_t>(step.number);
        if (step.atom == DW_OP_call_frame_cfa) {
            value = {Base::frame_address};
        } else if (step.atom >= DW_OP_breg0 && step.atom <= DW_OP_breg31) {
            value = {base_of(registers, step.atom - DW_OP_breg0), operand};
        } else if (step.atom == DW_OP_bregx) {
            value = {base_of(registers, step.number), static_cast<std::int64_t>(step.number2)};
        } else if (step.atom == DW_OP_regx) {
            return {base_of(registers, step.number)};
        } else if (step.atom == DW_OP_plus_uconst && value.offset == 0 && !value.is_stored) {
            value.offset = operand;
        } else if (step.atom == DW_OP_deref && !value.is_stored) {
            value.is_stored = true;
        } else if (step.atom == DW_OP_stack_value) {
            gives_place = false;
        } else {
            return {};
        }
    }
    if (gives_place && std::exchange(value.is_stored, true)) return {};
    return value;
}

// Nothing where the frame has no rule for it.
std::optional<UnwindValue> saved_value(const Registers& registers, Dwarf_Frame* frame,
                                       Register reg) {
    std::array<Dwarf_Op, 3> room{};
    Dwarf_Op* steps = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_register(frame, static_cast<int>(reg), room.data(), &steps, &count) != 0) {
        return UnwindValue();
    }
    return count == 0 ? std::nullopt : std::optional(evaluate(registers, {steps, count}, true));
}

}  // namespace

Unwinding::Unwinding(const elf::File& file, const DebugInfo* debug)
    : registers_(&file.machine().registers()),
      eh_frame_(dwarf_getcfi_elf(file.handle())),
      debug_frame_(debug != nullptr ? dwarf_getcfi(debug->handle()) : nullptr) {}

Unwinding::~Unwinding() {
    if (eh_frame_ != nullptr) dwarf_cfi_end(eh_frame_);
}

std::optional<model::UnwindRule> Unwinding::rule_at(model::LinkAddress address) const {
    Dwarf_Frame* frame = nullptr;
    const auto found_in = [&](Dwarf_CFI* table) {
        return table != nullptr && dwarf_cfi_addrframe(table, address.value, &frame) == 0;
    };
    if (!found_in(eh_frame_) && !found_in(debug_frame_)) return std::nullopt;
    const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> owner(frame, &std::free);

    model::UnwindRule rule;
    dwarf_frame_info(frame, nullptr, nullptr, &rule.is_signal_frame);
    Dwarf_Op* steps = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_cfa(frame, &steps, &count) == 0) {
        rule.frame_address = evaluate(*registers_, {steps, count}, false);
    }
    const std::optional<UnwindValue> return_address =
        saved_value(*registers_, frame, registers_->return_address);
    rule.is_outermost = !return_address;
    rule.return_address = return_address.value_or(UnwindValue());
    rule.frame_pointer =
        saved_value(*registers_, frame, registers_->frame_pointer).value_or(rule.frame_pointer);
    rule.base_pointer =
        saved_value(*registers_, frame, registers_->base_pointer).value_or(rule.base_pointer);
    return rule;
}

}  // namespace upc::dwarf
