// Decoding a whole program takes seconds, and relocations name only some of its pointers. But
// whatever leads to a function holds its address in four bytes, as a number or as a distance. So
// every four bytes are tried both ways. A match by chance only costs the function a cheaper exit.
#include "references.hpp"

#include <algorithm>
#include <bitset>

namespace upc::plan {
namespace {

using model::LinkAddress;

// These name every function, and lead to no call.
bool only_describes_code(const elf::Section& section) {
    return section.name.starts_with(".eh_frame") || section.name == ".sframe";
}

class ReferenceSearch {
public:
    ReferenceSearch(std::span<const LinkAddress> functions,
                    std::span<const elf::Section> sections) {
        for (const elf::Section& section : sections) {
            if (section.name.starts_with(".got")) offset_tables_.push_back(section.range.begin);
        }
        for (const LinkAddress function : functions) {
            found_[function];
            sieve_.set(function.value % sieve_.size());
        }
    }

    void search_code(const elf::Section& section, bool has_fixed_addresses) {
        const Bytes code = section.bytes;
        for (std::size_t at = 1; at + 4 <= code.size(); ++at) {
            if (References* named = has_fixed_addresses ? find(number_at(code, at)) : nullptr) {
                named->is_pointed_at = true;
            }
            if ((code[at - 1] & 0xf8U) == 0xb8 && at > 1 && (code[at - 2] & 0xfeU) == 0x48) {
                note_offset(load<std::int32_t>(&code[at]));  // of a movabs
            }
            const LinkAddress end = section.range.begin + (at + 4);
            References* const reached = find(end + load<std::int32_t>(&code[at]));
            if (reached == nullptr) continue;
            const std::uint8_t last = code[at - 1];
            const std::uint8_t before = at > 1 ? code[at - 2] : 0;
            if (last == 0xe8) {
                reached->calls.push_back(end);
            } else if (last == 0xe9 || (before == 0x0f && (last & 0xf0U) == 0x80)) {
                reached->jumps.push_back(end);
            } else if (before == 0x8d && (last & 0xc7U) == 0x05) {  // lea DISTANCE(%rip)
                reached->is_pointed_at = true;
            }
        }
    }

    void search_data(const elf::Section& section) {
        const Bytes data = section.bytes;
        const bool lists_exports = section.name == ".dynsym";
        for (std::size_t at = 0; at + 4 <= data.size(); ++at) {
            if (References* named = find(number_at(data, at))) {
                (lists_exports ? named->is_exported : named->is_pointed_at) = true;
            }
            if (at % 4 != 0 || lists_exports) continue;
            const LinkAddress here = section.range.begin + at;
            if (References* reached = find(here + load<std::int32_t>(&data[at]))) {
                reached->is_pointed_at = true;
            }
        }
    }

    std::map<LinkAddress, References> finish() { return std::move(found_); }

private:
    static LinkAddress number_at(Bytes bytes, std::size_t at) {
        return {load<std::uint32_t>(&bytes[at])};
    }

    // The large code model reaches a function by its distance from the global offset table.
    void note_offset(std::int32_t offset) {
        for (const LinkAddress table : offset_tables_) {
            if (References* reached = find(table + offset)) reached->is_pointed_at = true;
        }
    }

    References* find(LinkAddress address) {
        if (!sieve_[address.value % sieve_.size()]) return nullptr;
        const auto entry = found_.find(address);
        return entry == found_.end() ? nullptr : &entry->second;
    }

    std::vector<LinkAddress> offset_tables_;
    std::map<LinkAddress, References> found_;
    std::bitset<std::size_t{1} << 18U> sieve_;  // 32 KB, to stay in the fastest cache
};

}  // namespace

std::map<LinkAddress, References> find_references(std::span<const elf::Section> sections,
                                                  bool has_fixed_addresses,
                                                  std::span<const LinkAddress> functions) {
    ReferenceSearch search(functions, sections);
    for (const elf::Section& section : sections) {
        if (section.range.size() == 0 || only_describes_code(section)) continue;
        if (section.is_code) {
            search.search_code(section, has_fixed_addresses);
        } else {
            search.search_data(section);
        }
    }
    std::map<LinkAddress, References> found = search.finish();
    // Four bytes cannot show a pointer to these.
    for (auto far = found.upper_bound({UINT32_MAX}); far != found.end(); ++far) {
        far->second.is_pointed_at = true;
    }
    return found;
}

}  // namespace upc::plan
