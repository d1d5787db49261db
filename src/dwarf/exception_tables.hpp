// The parts of .eh_frame and .gcc_except_table that libdw leaves unread: which ranges of code
// there are, and where exceptions resume them. The format is in the Linux Standard Base, under
// "Exception Frames".
#pragma once

#include <optional>
#include <vector>

#include "uprobe-count/elf/file.hpp"

namespace upc::dwarf {

struct FrameEntry {
    model::AddressRange code;
    std::optional<model::LinkAddress> exception_table;
};

// By address. An entry that cannot be read is left out.
std::vector<FrameEntry> read_frame_entries(const elf::File& file);

std::optional<std::vector<model::LinkAddress>> read_landing_pads(const elf::File& file,
                                                                 const FrameEntry& entry);

}  // namespace upc::dwarf
