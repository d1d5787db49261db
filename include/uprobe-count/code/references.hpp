// Who can reach an address, as far as the bytes of its file tell.
#pragma once

#include <map>
#include <span>
#include <unordered_map>
#include <vector>

#include "uprobe-count/elf/file.hpp"
#include "uprobe-count/machine/machine.hpp"

namespace upc::code {

// Bytes that only look like a call or a jump may be among these.
struct References {
    std::vector<machine::Reference> calls;
    std::vector<machine::Reference> jumps;  // but for the short ones
    bool is_exported = false;
    bool is_pointed_at = false;
};

class ReferenceIndex {
public:
    using ByFunction = std::map<model::LinkAddress, References>;

    ReferenceIndex(const machine::Machine& machine, std::span<const elf::Section> sections,
                   bool has_fixed_addresses)
        : machine_(machine), sections_(sections), has_fixed_addresses_(has_fixed_addresses) {}

    // These two read the file once, however many functions there are. Each of them is in the
    // result. The first reads only the code, and so misses most pointers.
    [[nodiscard]] ByFunction branches_to(std::span<const model::LinkAddress> functions) const;
    [[nodiscard]] ByFunction all_to(std::span<const model::LinkAddress> functions) const;

    // The calls and jumps that land in the range and come from its neighbourhood, but for the short
    // jumps.
    [[nodiscard]] std::vector<machine::Reference> near_branches_into(
        model::AddressRange range) const;

private:
    class Targets;

    void add_instructions(Targets& targets) const;
    [[nodiscard]] const std::vector<machine::Reference>& branches_from(std::uint64_t block) const;

    const machine::Machine& machine_;
    std::span<const elf::Section> sections_;
    bool has_fixed_addresses_;
    mutable std::unordered_map<std::uint64_t, std::vector<machine::Reference>> by_block_;
};

}  // namespace upc::code
