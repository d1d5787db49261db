// Where the code that runs is not the file's, or may not stay so.
//
// The kernel takes a probed instruction from the file, and writes the file's byte back when the
// probe goes. In a process that has patched that instruction, both corrupt it. A patch that comes
// after the probe overwrites the breakpoint instead, and the counting stops without a word.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "code.hpp"
#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/elf/file.hpp"

namespace upc::plan {

class Patches {
public:
    // Compares the file with the memory of each process that runs it and that we may look into.
    explicit Patches(const elf::File& file);

    // Whether the file says that these bytes are there to be rewritten: by XRay, or by the loader.
    [[nodiscard]] bool are_expected_in(AddressRange range) const;
    // One of the other changes to these bytes.
    [[nodiscard]] std::optional<Patch> seen_in(AddressRange range) const;

private:
    void add_xray_sleds();
    void add_text_relocations();
    void examine(std::int32_t pid, const FileMapping& mapping);
    void compare(std::int32_t pid, std::uint64_t file_offset, Bytes memory);

    const elf::File& file_;
    std::vector<AddressRange> expected_;             // by address, without overlaps
    std::map<std::uint64_t, std::int32_t> changed_;  // a process, for each byte's file offset
    std::vector<std::pair<std::int32_t, FileMapping>> writable_;
};

}  // namespace upc::plan
