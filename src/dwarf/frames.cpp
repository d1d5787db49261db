#include "uprobe-count/dwarf/frames.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "exception_tables.hpp"

namespace upc::dwarf {

using machine::FrameRule;
using model::LinkAddress;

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
    const machine::Registers& registers = contents_->file.machine().registers();
    if (number >= registers.dwarf_count ||
        number == static_cast<Dwarf_Word>(registers.program_counter))
        return std::nullopt;
    return FrameRule{.reg = static_cast<model::Register>(number),
                     .offset = static_cast<std::int64_t>(extended ? step.number2 : step.number),
                     .indirect = indirect};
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
