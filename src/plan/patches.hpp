// Where the code that runs is not the file's, or may not stay so.
//
// The kernel takes a probed instruction from the file, and writes the file's byte back when the
// probe goes. In a process that has patched that instruction, both corrupt it. A patch that comes
// after the probe overwrites the breakpoint instead, and the counting stops without a word.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/resolve/binary.hpp"

namespace upc::plan {

using model::AddressRange;
using model::LinkAddress;

// A process has changed some code, or has made it writable.
struct Patch {
    std::int32_t pid = 0;
    LinkAddress address;
    bool is_only_writable = false;
};

class Patches {
public:
    // Compares the file with the memory of each process that runs it and that we may look into.
    // `probed` is the binary's own identity, or a copy's.
    Patches(const resolve::Binary& binary, const model::FileIdentity& probed);

    // Those that ran the file then.
    [[nodiscard]] std::span<const std::int32_t> processes() const { return processes_; }
    // A change to these bytes that the file does not announce.
    [[nodiscard]] std::optional<Patch> seen_in(AddressRange range) const;
    // Fails where a probe on these bytes would not fire, or would corrupt them.
    [[nodiscard]] Result<> check(AddressRange range) const;

private:
    void examine(std::int32_t pid, const FileMapping& mapping);
    void compare(std::int32_t pid, std::uint64_t file_offset, Bytes memory);

    const elf::File& file_;
    const code::FileCode& code_;
    std::vector<std::int32_t> processes_;
    std::map<std::uint64_t, std::int32_t> changed_;  // a process, for each byte's file offset
    std::vector<std::pair<std::int32_t, FileMapping>> writable_;
};

}  // namespace upc::plan
