#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "uprobe-count/dwarf/debug_info.hpp"
#include "uprobe-count/elf/file.hpp"
#include "uprobe-count/model/fetch.hpp"

namespace upc::dwarf {

// The frame address (DWARF's CFA) at some instruction: reg + offset, or in a function that realigns
// its stack, the pointer stored there.
struct FrameRule {
    model::Register reg = model::Register::sp;
    std::int64_t offset = 0;
    bool indirect = false;

    bool operator==(const FrameRule&) const = default;
};

// Call frame information, from .eh_frame or else .debug_frame.
class Frames {
public:
    Frames(const elf::File& file, const DebugInfo* debug);
    Frames(const Frames&) = delete;
    Frames& operator=(const Frames&) = delete;
    ~Frames();

    [[nodiscard]] std::optional<FrameRule> rule_at(model::LinkAddress address) const;
    // Whether the code says that nothing called it, as _start and clone's child do.
    [[nodiscard]] bool is_outermost(model::LinkAddress address) const;
    // The stretch of code around the address that one .eh_frame entry describes. Stripped files
    // keep these.
    [[nodiscard]] std::optional<model::AddressRange> extent_at(model::LinkAddress address) const;
    // Where an exception resumes that stretch. Nothing if its table cannot be read.
    [[nodiscard]] std::optional<std::vector<model::LinkAddress>> landing_pads(
        model::LinkAddress address) const;

private:
    struct Contents;
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::dwarf
