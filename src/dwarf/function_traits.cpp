#include <algorithm>
#include <charconv>
#include <set>

#include "declarations.hpp"
#include "die.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/fortran.hpp"
#include "uprobe-count/dwarf/variables.hpp"

namespace upc::dwarf {
namespace {

using Family = FunctionTraits::Language;
using model::AddressRange;
using model::LinkAddress;

struct LineTableRow {
    LinkAddress address;
    std::uint32_t line = 0;
    bool is_statement = false;
    bool ends_prologue = false;
    std::string_view file_name;
};

std::string_view last_component_of(const char* path) {
    return file_name_of(path != nullptr ? path : "");
}

LineTableRow row_at(Dwarf_Lines* lines, std::size_t index) {
    Dwarf_Line* line = dwarf_onesrcline(lines, index);
    LineTableRow row;
    int number = 0;
    dwarf_lineaddr(line, &row.address.value);
    dwarf_lineno(line, &number);
    dwarf_linebeginstatement(line, &row.is_statement);
    dwarf_lineprologueend(line, &row.ends_prologue);
    row.file_name = last_component_of(dwarf_linesrc(line, nullptr, nullptr));
    bool ends_sequence = false;
    dwarf_lineendsequence(line, &ends_sequence);
    row.line = ends_sequence ? 0 : number;
    return row;
}

// The rows of the line table that lie in the scope's code, by address within each of its ranges.
std::vector<LineTableRow> rows_of(Dwarf_Die scope) {
    Dwarf_Die unit = unit_of(scope);
    Dwarf_Lines* lines = nullptr;
    std::size_t count = 0;
    std::vector<LineTableRow> rows;
    if (dwarf_getsrclines(&unit, &lines, &count) != 0) return rows;
    for (const AddressRange& range : ranges_of(scope)) {
        std::size_t first = 0;
        for (std::size_t end = count; first < end;) {
            const std::size_t middle = first + (end - first) / 2;
            if (row_at(lines, middle).address < range.begin) {
                first = middle + 1;
            } else {
                end = middle;
            }
        }
        for (; first < count && row_at(lines, first).address < range.end; ++first) {
            rows.push_back(row_at(lines, first));
        }
    }
    // Code that was inlined from another file says nothing of this one's lines.
    const std::string_view own_file = last_component_of(file_of(scope, DW_AT_decl_file));
    for (auto& row : rows) {
        if (!own_file.empty() && row.file_name != own_file) row.line = 0;
    }
    return rows;
}

// gcc marks no end of the prologue, but begins a new row there.
std::optional<LinkAddress> prologue_end_of(Dwarf_Die function, LinkAddress entry) {
    const std::vector<LineTableRow> rows = rows_of(function);
    auto end = std::ranges::find_if(rows, &LineTableRow::ends_prologue);
    if (end == rows.end()) {
        end = std::ranges::find_if(rows,
                                   [&](const LineTableRow& row) { return row.address > entry; });
    }
    return end == rows.end() ? std::nullopt : std::optional(end->address);
}

// A scalar may be declared by its first use, but needs no code in the setup.
std::uint64_t last_line_of_declarations(Dwarf_Die procedure) {
    std::uint64_t last = unsigned_of(procedure, DW_AT_decl_line).value_or(0);
    for (const Dwarf_Die child : Children(procedure)) {
        if (tag_of(child) != DW_TAG_variable && tag_of(child) != DW_TAG_formal_parameter) continue;
        const std::optional<Dwarf_Die> type = plain_type_of(child);
        if (type && tag_of(*type) != DW_TAG_base_type && !name_of(child).empty() &&
            !is_declaration(child))
            last = std::max(last, unsigned_of(child, DW_AT_decl_line).value_or(0));
    }
    return last;
}

std::uint32_t version_after(std::string_view words, std::string_view producer) {
    std::uint32_t version = 0;
    if (const std::size_t at = producer.find(words); at != std::string_view::npos)
        std::from_chars(producer.data() + at + words.size(), producer.data() + producer.size(),
                        version);
    return version;
}

Family family_of(Dwarf_Die function) {
    switch (written_language_of(function)) {
    case SourceLanguage::fortran: return Family::fortran;
    case SourceLanguage::c:
    case SourceLanguage::cxx: return Family::c_family;
    case SourceLanguage::rust: return Family::rust;
    case SourceLanguage::go: return Family::go;
    default: return Family::other;
    }
}

bool has_listed_parameter(Dwarf_Die function) {
    for (Dwarf_Die child : Children(function)) {
        Dwarf_Attribute location;
        Dwarf_Block expression;
        if (tag_of(child) == DW_TAG_formal_parameter &&
            dwarf_attr(&child, DW_AT_location, &location) != nullptr &&
            dwarf_formblock(&location, &expression) != 0) {
            return true;
        }
    }
    return false;
}

// gcc records its options, and clang describes call sites only when it optimises. rustc and
// flang tell nothing.
bool is_optimised(Dwarf_Die function, std::string_view producer, bool is_llvm) {
    if (is_llvm) return lists_its_calls(ref_of(function)) || is_fortran(ref_of(function));
    const std::size_t level = producer.rfind(" -O");
    if (level != std::string_view::npos) return !producer.substr(level).starts_with(" -O0");
    return has_listed_parameter(function);
}

// The numbers from 0xc0 are LLVM's, from llvm/BinaryFormat/Dwarf.def.
FunctionTraits::Convention convention_of(Dwarf_Die function) {
    using Convention = FunctionTraits::Convention;
    switch (unsigned_of(function, DW_AT_calling_convention).value_or(DW_CC_normal)) {
    case DW_CC_normal:
    case DW_CC_program:
    case 0xc2:  // sysv_abi
    case 0xc9:  // preserve_most and preserve_all differ only in what the callee saves
    case 0xca: return Convention::usual;
    case DW_CC_nocall: return Convention::changed;
    case 0xc1: return Convention::microsoft;
    case 0xc0:                               // vectorcall
    case 0xc5:                               // intel_ocl_bicc
    case 0xc8:                               // swiftcall
    case 0xcb:                               // regcall
    case 0xcd: return Convention::uncommon;  // preserve_none
    default: return Convention::unknown;
    }
}

bool is_unoptimised_gfortran(Dwarf_Die procedure) {
    if (!is_fortran(ref_of(procedure)) || tag_of(procedure) != DW_TAG_subprogram) return false;
    const std::string_view producer = string_of(unit_of(procedure), DW_AT_producer);
    return producer.starts_with("GNU") && !is_optimised(procedure, producer, false);
}

}  // namespace

FunctionTraits traits_of(DieRef function, LinkAddress entry) {
    const Dwarf_Die die = die_of(function);
    const Dwarf_Die unit = unit_of(die);
    const std::string_view producer = string_of(unit, DW_AT_producer);
    FunctionTraits traits{.language = family_of(die)};
    const std::uint32_t flang_version = version_after("flang version ", producer);
    traits.is_llvm = producer.find("clang") != std::string_view::npos || flang_version != 0;
    traits.clang_version = version_after("clang version ", producer);
    traits.rustc_version = version_after("LLVM (rustc version 1.", producer);
    traits.is_early_flang = flang_version != 0 && flang_version < 20;
    traits.has_go_register_abi = producer.find("regabi") != std::string_view::npos;
    traits.is_optimised = is_optimised(die, producer, traits.is_llvm);
    traits.convention = convention_of(die);
    traits.prologue_end = end_of_setup(function);
    if (!traits.prologue_end) traits.prologue_end = prologue_end_of(die, entry);
    return traits;
}

bool opens_construct_of(const Variable& variable, DieRef procedure, LinkAddress address) {
    const Dwarf_Die die = die_of(procedure);
    if (!variable.is_in_block || !is_unoptimised_gfortran(die)) return false;
    std::vector<LineTableRow> rows = rows_of(die);
    std::erase_if(rows, [](const LineTableRow& row) { return row.line == 0; });
    // Bounds are checked under the declaration's line, and types under the procedure's last or
    // later.
    std::set<std::uint32_t> lines_so_far;
    std::uint32_t own_line = 0;
    for (const LineTableRow& row : rows) {
        if (row.address > address) break;
        own_line = row.line;
        if (row.line > variable.line && row.line < rows.back().line) lines_so_far.insert(row.line);
    }
    return lines_so_far == std::set{own_line};
}

// The setup has the lines of the declarations, but for the code that takes the lengths of strings
// or tests for optional arrays, which has the procedure's last line.
std::optional<LinkAddress> end_of_setup(DieRef procedure) {
    const Dwarf_Die die = die_of(procedure);
    if (!is_unoptimised_gfortran(die) || flag_of(die, DW_AT_artificial)) return std::nullopt;
    std::vector<LineTableRow> rows = rows_of(die);
    std::erase_if(rows, [](const LineTableRow& row) { return row.line == 0; });
    if (rows.empty()) return std::nullopt;
    const std::uint64_t declared = last_line_of_declarations(die);
    const std::uint32_t last = std::ranges::max(rows, {}, &LineTableRow::line).line;
    auto first = std::ranges::find_if(
        rows, [&](const LineTableRow& row) { return row.line > declared && row.line < last; });
    if (first == rows.end())
        first = std::ranges::find_if(rows,
                                     [&](const LineTableRow& row) { return row.line > declared; });
    return first == rows.end() || first == rows.begin() ? std::nullopt
                                                        : std::optional(first->address);
}

bool returns_own_future(DieRef function) {
    const Dwarf_Die die = die_of(function);
    const std::optional<Dwarf_Die> type = reference_of(die, DW_AT_type);
    if (!type) return false;
    // rustc declares the future in a namespace that has the function's name. Older versions wrap
    // it in a type of the library, whose name then holds that path.
    const std::string_view name = name_of(die).substr(0, name_of(die).find('<'));
    const std::string path = "::" + scope_prefix_of(*type) + std::string(name_of(*type));
    return path.find(fmt::format("::{}::{{async_", name)) != std::string::npos;
}

bool describes_types(DieRef function) {
    if (reference_of(die_of(function), DW_AT_type)) return true;
    for (const Dwarf_Die child : Children(unit_of(die_of(function)))) {
        if (tag_of(child) == DW_TAG_base_type || tag_of(child) == DW_TAG_pointer_type) return true;
    }
    return false;
}

bool precedes_declaration(DieRef scope, LinkAddress address, std::uint32_t line) {
    std::optional<LineTableRow>
        covering;  // the one with the highest line, where rows share an address
    std::optional<LinkAddress> first_of_line;
    for (const LineTableRow& row : rows_of(die_of(scope))) {
        if (row.line == 0) continue;
        if (row.line == line && !first_of_line) first_of_line = row.address;
        if (row.address <= address &&
            (!covering ||
             std::pair(row.address, row.line) > std::pair(covering->address, covering->line))) {
            covering = row;
        }
    }
    return covering &&
           (covering->line < line || (covering->line == line && address <= first_of_line));
}

std::vector<std::uint32_t> lines_within(DieRef scope, const std::vector<AddressRange>& ranges) {
    const std::uint64_t first_line = unsigned_of(die_of(scope), DW_AT_decl_line).value_or(1);
    std::set<std::uint32_t> seen;
    std::set<std::uint32_t> lines;
    for (const LineTableRow& row : rows_of(die_of(scope))) {
        if (!row.is_statement || row.line < first_line || !seen.insert(row.line).second) continue;
        if (std::ranges::any_of(ranges,
                                [&](AddressRange range) { return range.contains(row.address); })) {
            lines.insert(row.line);
        }
    }
    return {lines.begin(), lines.end()};
}

}  // namespace upc::dwarf
