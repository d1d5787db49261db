#include "uprobe-count/dwarf/frames.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>
#include <utility>

#include "exception_tables.hpp"

namespace upc::dwarf {

namespace {

using machine::FrameRule;
using machine::Registers;
using model::LinkAddress;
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
UnwindValue unwind_value(const Registers& registers, std::span<const Dwarf_Op> steps,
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
    return count == 0 ? std::nullopt : std::optional(unwind_value(registers, {steps, count}, true));
}

}  // namespace

struct Frames::Contents {
    using Frame = std::unique_ptr<Dwarf_Frame, decltype(&std::free)>;

    const elf::File& file;
    const DebugInfo* debug;
    Dwarf_CFI* eh_frame;
    std::optional<std::vector<FrameEntry>> entries;  // read on first use

    [[nodiscard]] Frame frame_at(LinkAddress address) const {
        Dwarf_Frame* frame = nullptr;
        const auto found_in = [&](Dwarf_CFI* table) {
            return table != nullptr && dwarf_cfi_addrframe(table, address.value, &frame) == 0;
        };
        const bool found =
            found_in(eh_frame) || (debug != nullptr && found_in(dwarf_getcfi(debug->handle())));
        return {found ? frame : nullptr, &std::free};
    }

    const FrameEntry* entry_at(LinkAddress address) {
        if (!entries) entries = read_frame_entries(file);
        const auto after = std::ranges::upper_bound(
            *entries, address, {}, [](const FrameEntry& entry) { return entry.code.begin; });
        if (after == entries->begin() || !std::prev(after)->code.contains(address)) return nullptr;
        return &*std::prev(after);
    }
};

Frames::Frames(const elf::File& file, const DebugInfo* debug)
    : contents_(new Contents{file, debug, dwarf_getcfi_elf(file.handle())}) {}

Frames::~Frames() {
    if (contents_->eh_frame != nullptr) dwarf_cfi_end(contents_->eh_frame);
}

std::optional<FrameRule> Frames::rule_at(LinkAddress address) const {
    const Contents::Frame frame = contents_->frame_at(address);
    Dwarf_Op* steps = nullptr;
    std::size_t count = 0;
    if (!frame || dwarf_frame_cfa(frame.get(), &steps, &count) != 0 || count == 0) {
        return std::nullopt;
    }
    const bool indirect = count == 2 && steps[1].atom == DW_OP_deref;
    if (count > 1 && !indirect) return std::nullopt;
    const Dwarf_Op& step = steps[0];
    const bool extended = step.atom == DW_OP_bregx;
    const Dwarf_Word number = extended ? step.number : Dwarf_Word{step.atom} - DW_OP_breg0;
    const Registers& registers = contents_->file.machine().registers();
    if (number >= registers.dwarf_count ||
        number == static_cast<Dwarf_Word>(registers.program_counter))
        return std::nullopt;
    FrameRule rule{.reg = static_cast<model::Register>(number),
                   .offset = static_cast<std::int64_t>(extended ? step.number2 : step.number),
                   .indirect = indirect};
    if (const auto saved = saved_value(registers, frame.get(), registers.return_address)) {
        rule.hides_return_address = saved->base != Base::frame_address || !saved->is_stored;
        if (!rule.hides_return_address) rule.return_slot = saved->offset;
    }
    return rule;
}

std::optional<model::UnwindRule> Frames::unwind_rule_at(LinkAddress address) const {
    const Contents::Frame frame = contents_->frame_at(address);
    if (!frame) return std::nullopt;
    const Registers& registers = contents_->file.machine().registers();
    model::UnwindRule rule;
    dwarf_frame_info(frame.get(), nullptr, nullptr, &rule.is_signal_frame);
    Dwarf_Op* steps = nullptr;
    std::size_t count = 0;
    if (dwarf_frame_cfa(frame.get(), &steps, &count) == 0) {
        rule.frame_address = unwind_value(registers, {steps, count}, false);
    }
    const std::optional<UnwindValue> return_address =
        saved_value(registers, frame.get(), registers.return_address);
    const bool has_link_register = registers.return_address != registers.program_counter;
    rule.is_outermost = !return_address && (!has_link_register || is_outermost(address));
    if (!rule.is_outermost)
        rule.return_address = return_address.value_or(UnwindValue{Base::link_register});
    rule.frame_pointer =
        saved_value(registers, frame.get(), registers.frame_pointer).value_or(rule.frame_pointer);
    rule.base_pointer =
        saved_value(registers, frame.get(), registers.base_pointer).value_or(rule.base_pointer);
    return rule;
}

bool Frames::is_outermost(LinkAddress address) const {
    const Contents::Frame frame = contents_->frame_at(address);
    std::array<Dwarf_Op, 3> room{};
    Dwarf_Op* steps = nullptr;
    std::size_t count = 0;
    const int return_address =
        static_cast<int>(contents_->file.machine().registers().return_address);
    // libdw's way of saying "undefined": no steps, but a place for them.
    return frame &&
           dwarf_frame_register(frame.get(), return_address, room.data(), &steps, &count) == 0 &&
           count == 0 && steps != nullptr;
}

std::optional<model::AddressRange> Frames::extent_at(LinkAddress address) const {
    const FrameEntry* entry = contents_->entry_at(address);
    return entry == nullptr ? std::nullopt : std::optional(entry->code);
}

std::optional<std::vector<LinkAddress>> Frames::landing_pads(LinkAddress address) const {
    const FrameEntry* entry = contents_->entry_at(address);
    if (entry == nullptr) return std::vector<LinkAddress>();
    return read_landing_pads(contents_->file, *entry);
}

}  // namespace upc::dwarf
