// Decoding a whole program takes seconds, and relocations name only some of its pointers. But an
// instruction that leads to a function has one of a few forms, and data holds its address in four
// bytes, as a number or as a distance. So every position is tried, and nothing is decoded. That
// many bits rarely match by chance, and when they do it only costs the function a cheaper site.
#include "uprobe-count/code/references.hpp"

#include <algorithm>
#include <bitset>

namespace upc::code {
namespace {

using machine::Reference;
using model::LinkAddress;

// Only hand-written code jumps into the middle of another function, and then into a neighbour from
// the same source file. So such jumps are sought a block around, not in the whole file.
constexpr std::uint64_t block_bytes = 32 << 10;

// These name every function, and lead to no call.
bool only_describes_code(const elf::Section& section) {
    return section.name.starts_with(".eh_frame") || section.name == ".sframe";
}

}  // namespace

// The functions that a search is for.
class ReferenceIndex::Targets {
public:
    explicit Targets(std::span<const LinkAddress> functions) {
        for (const LinkAddress function : functions) {
            found_[function];
            sieve_.set(function.value % sieve_.size());
        }
    }

    References* find(LinkAddress address) {
        if (!sieve_[address.value % sieve_.size()]) return nullptr;
        const auto entry = found_.find(address);
        return entry == found_.end() ? nullptr : &entry->second;
    }

    void point_at(LinkAddress address) {
        if (References* reached = find(address)) reached->is_pointed_at = true;
    }

    ByFunction take() { return std::move(found_); }

private:
    ByFunction found_;
    std::bitset<std::size_t{1} << 18U> sieve_;  // 32 KB, to stay in the fastest cache
};

void ReferenceIndex::add_instructions(Targets& targets) const {
    // The large code model reaches a function by its distance from the global offset table.
    std::vector<LinkAddress> offset_tables;
    for (const elf::Section& section : sections_) {
        if (section.name.starts_with(".got")) offset_tables.push_back(section.range.begin);
    }
    const auto add = [&](const Reference& one) {
        if (one.kind == Reference::Kind::got_offset) {
            for (const LinkAddress table : offset_tables) targets.point_at(table + one.to.value);
        } else if (one.kind == Reference::Kind::address) {
            targets.point_at(one.to);
        } else if (References* reached = targets.find(one.to)) {
            (one.kind == Reference::Kind::call ? reached->calls : reached->jumps).push_back(one);
        }
    };
    std::vector<Reference> batch;
    for (const elf::Section& section : sections_) {
        if (!section.is_code || section.range.size() == 0) continue;
        for (std::size_t at = 0; at < section.bytes.size(); at += block_bytes) {
            batch.clear();
            machine_.scan_references(section.bytes.subspan(at), block_bytes,
                                     section.range.begin + at, machine::ReferenceReach::whole_file,
                                     batch);
            std::ranges::for_each(batch, add);
        }
    }
}

ReferenceIndex::ByFunction ReferenceIndex::branches_to(
    std::span<const LinkAddress> functions) const {
    Targets targets(functions);
    add_instructions(targets);
    return targets.take();
}

ReferenceIndex::ByFunction ReferenceIndex::all_to(std::span<const LinkAddress> functions) const {
    Targets targets(functions);
    add_instructions(targets);
    for (const elf::Section& section : sections_) {
        if (section.range.size() == 0 || only_describes_code(section)) continue;
        if (section.is_code && !has_fixed_addresses_) continue;
        const Bytes bytes = section.bytes;
        const bool lists_exports = section.name == ".dynsym";
        const bool may_hold_distances = !section.is_code && !lists_exports;
        for (std::size_t at = 0; at + 4 <= bytes.size(); ++at) {
            if (References* named = targets.find({load<std::uint32_t>(&bytes[at])})) {
                (lists_exports ? named->is_exported : named->is_pointed_at) = true;
            }
            if (at % 4 == 0 && may_hold_distances)
                targets.point_at(section.range.begin + at + load<std::int32_t>(&bytes[at]));
        }
    }
    ByFunction found = targets.take();
    // Four bytes cannot show a pointer to these.
    for (auto far = found.upper_bound({UINT32_MAX}); far != found.end(); ++far) {
        far->second.is_pointed_at = true;
    }
    return found;
}

std::vector<Reference> ReferenceIndex::near_branches_into(model::AddressRange range) const {
    std::vector<Reference> found;
    const std::uint64_t first = range.begin.value / block_bytes;
    const std::uint64_t last = range.end.value / block_bytes + 1;
    for (std::uint64_t block = first == 0 ? 0 : first - 1; block <= last; ++block) {
        const std::vector<Reference>& branches = branches_from(block);
        found.insert(found.end(),
                     std::ranges::lower_bound(branches, range.begin, {}, &Reference::to),
                     std::ranges::lower_bound(branches, std::max(range.begin, range.end), {},
                                              &Reference::to));
    }
    return found;
}

// By target.
const std::vector<Reference>& ReferenceIndex::branches_from(std::uint64_t block) const {
    const auto [cached, is_new] = by_block_.try_emplace(block);
    std::vector<Reference>& branches = cached->second;
    if (!is_new) return branches;
    const LinkAddress block_begin{block * block_bytes};
    for (const elf::Section& section : sections_) {
        const LinkAddress begin = std::max(block_begin, section.range.begin);
        const LinkAddress end = std::min(block_begin + block_bytes, section.range.end);
        if (!section.is_code || begin >= end) continue;
        std::vector<Reference> all;
        machine_.scan_references(
            section.bytes.subspan(std::min(begin - section.range.begin, section.bytes.size())),
            end - begin, begin, machine::ReferenceReach::whole_file, all);
        std::ranges::copy_if(all, std::back_inserter(branches), [&](const Reference& one) {
            const bool is_branch =
                one.kind == Reference::Kind::call || one.kind == Reference::Kind::jump;
            return is_branch && section.range.contains(one.to);
        });
    }
    std::ranges::sort(branches, {}, &Reference::to);
    return branches;
}

}  // namespace upc::code
