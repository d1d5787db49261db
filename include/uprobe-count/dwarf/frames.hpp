#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "uprobe-count/dwarf/debug_info.hpp"
#include "uprobe-count/elf/file.hpp"
#include "uprobe-count/machine/registers.hpp"
#include "uprobe-count/model/code_file.hpp"

namespace upc::dwarf {

// Call frame information, from .eh_frame or else .debug_frame.
class Frames {
public:
    Frames(const elf::File& file, const DebugInfo* debug);
    Frames(const Frames&) = delete;
    Frames& operator=(const Frames&) = delete;
    ~Frames();

    [[nodiscard]] std::optional<machine::FrameRule> rule_at(model::LinkAddress address) const;
    // All that a stack walk needs, as a rule that can be stored and applied without the file. What
    // such a rule cannot express is unknown in it.
    [[nodiscard]] std::optional<model::UnwindRule> unwind_rule_at(model::LinkAddress address) const;
    // Whether the code says that nothing called it, as _start and clone's child do.
    [[nodiscard]] bool is_outermost(model::LinkAddress address) const;
    // The range of code around the address that one .eh_frame entry describes. Stripped files
    // keep these.
    [[nodiscard]] std::optional<model::AddressRange> extent_at(model::LinkAddress address) const;
    // Where an exception resumes that range. Nothing if its table cannot be read.
    [[nodiscard]] std::optional<std::vector<model::LinkAddress>> landing_pads(
        model::LinkAddress address) const;

private:
    struct Contents;
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::dwarf
