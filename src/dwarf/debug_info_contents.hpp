// The inside of DebugInfo, shared by the files that fill it.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "die.hpp"
#include "uprobe-count/dwarf/debug_info.hpp"

namespace upc::dwarf {

// A unit as it lies in .debug_info: for split DWARF, the skeleton.
struct UnitHeader {
    Dwarf_Die die{};
    Bytes bytes;
    Dwarf_Off abbreviations_offset = 0;
    std::uint8_t offset_bytes = 4;
    bool is_skeleton = false;
    // What its abbreviations allow, once they were read.
    bool is_surveyed = false;
    bool has_inlined_copies = false;
    bool names_lie_elsewhere = false;
};

struct DebugInfo::Contents {
    struct Closer {
        void operator()(Dwarf* dwarf) const { dwarf_end(dwarf); }
    };

    const elf::File& code;
    const elf::File& holder;
    std::vector<std::vector<char>> unpacked_sections;
    std::unique_ptr<Dwarf, Closer> shared;
    std::unique_ptr<Dwarf, Closer> dwarf;

    std::optional<std::vector<UnitHeader>> headers;
    std::optional<std::vector<std::pair<model::AddressRange, std::size_t>>> unit_ranges;
    std::unordered_map<void*, UnitCode> codes;
    std::unordered_map<void*, std::vector<LineEntry>> line_tables;
    std::unordered_map<const char*, std::string_view> paths_by_spelling;
    std::set<std::string> paths;
    std::set<void*> skeletons_sought;
    int name_searches = 0;

    std::vector<Diagnostic> warnings;
    std::set<std::string_view> troubles_met;

    std::vector<UnitHeader>& unit_headers();
    // The entry under which a unit's functions lie; nothing if its .dwo file is missing.
    DieRef root_of(Dwarf_Die unit);
    // ".debug_str" for "str", unpacked.
    [[nodiscard]] Elf_Data* section_data(std::string_view short_name) const;
    [[nodiscard]] Bytes section(std::string_view short_name) const;
    // One warning for each kind of trouble is enough.
    void warn(std::string_view kind, Diagnostic warning);
    void warn_of_damage(Dwarf_Die unit, std::string_view what);
};

}  // namespace upc::dwarf
