#include <algorithm>
#include <filesystem>

#include "debug_info_contents.hpp"

namespace upc::dwarf {
namespace {

using model::LinkAddress;

// One spelling for each file, whichever unit names it.
std::string_view full_path(DebugInfo::Contents& contents, Dwarf_Die unit, const char* spelling) {
    if (spelling == nullptr) return {};
    const auto [slot, is_new] = contents.paths_by_spelling.try_emplace(spelling);
    if (!is_new) return slot->second;
    // libdw has put the unit's directory before some relative paths and not before others. That
    // directory is itself relative in reproducible builds.
    const std::string directory(string_of(unit, DW_AT_comp_dir));
    const bool has_directory =
        directory.empty() || std::string_view(spelling).starts_with(directory + "/");
    const std::filesystem::path path = has_directory ? std::filesystem::path(spelling)
                                                     : std::filesystem::path(directory) / spelling;
    return slot->second = *contents.paths.insert(path.lexically_normal()).first;
}

std::string_view file_attribute(DebugInfo::Contents& contents, Dwarf_Die die, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Die unit;
    if (dwarf_attr_integrate(&die, name, &attribute) == nullptr ||
        dwarf_cu_die(attribute.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) ==
            nullptr) {
        return {};
    }
    return full_path(contents, unit, file_of(die, name));
}

std::uint32_t number_of(Dwarf_Die die, unsigned attribute) {
    return static_cast<std::uint32_t>(unsigned_of(die, attribute).value_or(0));
}

}  // namespace

std::span<const LineEntry> DebugInfo::lines_of(DieRef unit) const {
    const auto [slot, is_new] = contents_->line_tables.try_emplace(unit.address);
    std::vector<LineEntry>& entries = slot->second;
    if (!is_new) return entries;
    Dwarf_Die root = die_of(unit);
    Dwarf_Lines* lines = nullptr;
    std::size_t count = 0;
    if (dwarf_getsrclines(&root, &lines, &count) != 0) {
        if (dwarf_hasattr(&root, DW_AT_stmt_list) != 0)
            contents_->warn_of_damage(root, "the lines");
        return entries;
    }
    entries.reserve(count);
    const char* last_spelling = nullptr;
    std::string_view file;
    for (std::size_t i = 0; i < count; ++i) {
        Dwarf_Line* row = dwarf_onesrcline(lines, i);
        LineEntry entry;
        int line = 0;
        int column = 0;
        bool ends_sequence = false;
        dwarf_lineaddr(row, &entry.address.value);
        dwarf_lineno(row, &line);
        dwarf_linecol(row, &column);
        dwarf_linebeginstatement(row, &entry.is_statement);
        dwarf_lineendsequence(row, &ends_sequence);
        if (const char* spelling = dwarf_linesrc(row, nullptr, nullptr);
            spelling != last_spelling) {
            file = full_path(*contents_, root, last_spelling = spelling);
        }
        if (!ends_sequence) {
            entry.position = {file, static_cast<std::uint32_t>(line),
                              static_cast<std::uint32_t>(column)};
        }
        entries.push_back(entry);
    }
    return entries;
}

SourcePosition DebugInfo::position_at(LinkAddress address) const {
    const DieRef unit = unit_at(address);
    if (!unit) return {};
    const std::span<const LineEntry> lines = lines_of(unit);
    const auto after = std::ranges::upper_bound(lines, address, {}, &LineEntry::address);
    return after == lines.begin() ? SourcePosition() : after[-1].position;
}

std::vector<std::string_view> DebugInfo::files_of(DieRef unit) const {
    std::vector<std::string_view> files;
    for (const LineEntry& entry : lines_of(unit)) {
        const std::string_view file = entry.position.file;
        if (!file.empty() && (files.empty() || files.back().data() != file.data()))
            files.push_back(file);
    }
    std::ranges::sort(files);
    files.erase(std::ranges::unique(files).begin(), files.end());
    return files;
}

SourcePosition DebugInfo::declaration_of(DieRef function) const {
    Dwarf_Die die = die_of(function);
    const SourcePosition declared{file_attribute(*contents_, die, DW_AT_decl_file),
                                  number_of(die, DW_AT_decl_line),
                                  number_of(die, DW_AT_decl_column)};
    if (declared.line != 0 || tag_of(die) != DW_TAG_subprogram) return declared;
    // gcc gives a lambda's position to its class alone.
    if (name_of(die).starts_with("operator()")) {
        const std::vector<Dwarf_Die> parents = parents_of(origin_of(die));
        if (parents.size() > 1 && tag_of(parents.back()) == DW_TAG_structure_type) {
            return declaration_of(ref_of(parents.back()));
        }
    }
    // Go before 1.20 and assemblers give no line. The first instruction has it.
    const std::vector<model::AddressRange> ranges = ranges_of(die);
    if (ranges.empty()) return declared;
    const std::span<const LineEntry> lines = lines_of(ref_of(unit_of(die)));
    for (auto row = std::ranges::lower_bound(lines, ranges[0].begin, {}, &LineEntry::address);
         row != lines.end() && ranges[0].contains(row->address); ++row) {
        if (row->position.line != 0) return {row->position.file, row->position.line};
    }
    return declared;
}

SourcePosition DebugInfo::call_site_of(DieRef copy) const {
    const Dwarf_Die die = die_of(copy);
    return {file_attribute(*contents_, die, DW_AT_call_file), number_of(die, DW_AT_call_line),
            number_of(die, DW_AT_call_column)};
}

}  // namespace upc::dwarf
