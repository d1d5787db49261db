#include "die.hpp"

namespace upc::dwarf {

std::string_view string_of(Dwarf_Die die, unsigned attribute) {
    Dwarf_Attribute found;
    const char* text = dwarf_formstring(dwarf_attr_integrate(&die, attribute, &found));
    return text != nullptr ? text : "";
}

std::optional<std::uint64_t> unsigned_of(Dwarf_Die die, unsigned attribute) {
    Dwarf_Attribute found;
    Dwarf_Word value = 0;
    if (dwarf_formudata(dwarf_attr_integrate(&die, attribute, &found), &value) != 0) {
        return std::nullopt;
    }
    return value;
}

std::optional<Dwarf_Die> reference_of(Dwarf_Die die, unsigned attribute) {
    Dwarf_Attribute found;
    Dwarf_Die target;
    if (dwarf_formref_die(dwarf_attr_integrate(&die, attribute, &found), &target) == nullptr) {
        return std::nullopt;
    }
    return target;
}

bool has_attribute(Dwarf_Die die, unsigned attribute) {
    return dwarf_hasattr_integrate(&die, attribute) != 0;
}

bool flag_of(Dwarf_Die die, unsigned attribute) {
    Dwarf_Attribute found;
    bool value = false;
    return dwarf_formflag(dwarf_attr_integrate(&die, attribute, &found), &value) == 0 && value;
}

std::string_view name_of(Dwarf_Die die) {
    return string_of(die, DW_AT_name);
}

std::string_view linkage_name_of(Dwarf_Die die) {
    std::string_view name = string_of(die, DW_AT_linkage_name);
    if (name.empty()) name = string_of(die, DW_AT_MIPS_linkage_name);
    // gcc gives a covariant thunk its symbol for a name.
    return name.empty() && name_of(die).starts_with("_ZT") ? name_of(die) : name;
}

Dwarf_Die origin_of(Dwarf_Die die) {
    Dwarf_Attribute found;
    Dwarf_Die origin;
    for (int step = 0; step < nesting_limit; ++step) {
        if (dwarf_formref_die(dwarf_attr(&die, DW_AT_abstract_origin, &found), &origin) ==
            nullptr) {
            break;
        }
        die = origin;
    }
    return die;
}

Dwarf_Die declaration_entry(Dwarf_Die die) {
    const Dwarf_Die origin = origin_of(die);
    return reference_of(origin, DW_AT_specification).value_or(origin);
}

Dwarf_Die unit_of(Dwarf_Die die) {
    Dwarf_Die unit;
    return dwarf_diecu(&die, &unit, nullptr, nullptr) != nullptr ? unit : die;
}

const char* file_of(Dwarf_Die die, unsigned attribute) {
    Dwarf_Attribute found;
    Dwarf_Word index = 0;
    Dwarf_Die unit;
    Dwarf_Half version = 0;
    std::uint8_t type = 0;
    if (dwarf_formudata(dwarf_attr_integrate(&die, attribute, &found), &index) != 0 ||
        dwarf_cu_info(found.cu, &version, &type, &unit, nullptr, nullptr, nullptr, nullptr) != 0 ||
        (index == 0 && version < 5)) {
        return nullptr;
    }
    Dwarf_Files* files = nullptr;
    dwarf_getsrcfiles(&unit, &files, nullptr);
    // A split unit means the files of its skeleton, to which its lines lead. libdw gave those of
    // the .dwo file, where clang lists only what the type units need.
    Dwarf_Lines* lines = nullptr;
    std::size_t unused = 0;
    if (type == DW_UT_split_compile && dwarf_getsrclines(&unit, &lines, &unused) == 0)
        dwarf_line_file(dwarf_onesrcline(lines, 0), &files, &unused);
    return dwarf_filesrc(files, index, nullptr, nullptr);
}

SourceLanguage language_of(Dwarf_Die die) {
    // These are newer than libdw's header.
    constexpr int cxx_17 = 0x2a;
    constexpr int cxx_20 = 0x2b;
    constexpr int c_17 = 0x2c;
    constexpr int fortran_18 = 0x2d;
    Dwarf_Die unit = unit_of(die);
    switch (dwarf_srclang(&unit)) {
    case DW_LANG_C:
    case DW_LANG_C89:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case c_17: return SourceLanguage::c;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case cxx_17:
    case cxx_20: return SourceLanguage::cxx;
    case DW_LANG_Rust: return SourceLanguage::rust;
    case DW_LANG_Go: return SourceLanguage::go;
    case DW_LANG_Fortran77:
    case DW_LANG_Fortran90:
    case DW_LANG_Fortran95:
    case DW_LANG_Fortran03:
    case DW_LANG_Fortran08:
    case fortran_18: return SourceLanguage::fortran;
    case -1: return SourceLanguage::unstated;
    default: return SourceLanguage::other;
    }
}

SourceLanguage written_language_of(Dwarf_Die die) {
    const SourceLanguage language = language_of(origin_of(die));
    return language == SourceLanguage::unstated ? language_of(die) : language;
}

std::vector<model::AddressRange> ranges_of(Dwarf_Die die) {
    std::vector<model::AddressRange> ranges;
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &begin, &end)) > 0;) {
        if (begin < end) ranges.push_back({{begin}, {end}});
    }
    return ranges;
}

// Entries lie in the order of a walk down the tree, so the parent at each level is the last child
// that starts before the entry. That reads far less than dwarf_getscopes_die().
std::vector<Dwarf_Die> parents_of(Dwarf_Die die) {
    std::vector<Dwarf_Die> parents;
    Dwarf_Die parent = unit_of(die);
    while (parent.addr != die.addr && parents.size() < nesting_limit) {
        parents.push_back(parent);
        for (const Dwarf_Die child : Children(parents.back())) {
            if (child.addr > die.addr) break;
            parent = child;
        }
        if (parent.addr == parents.back().addr) break;
    }
    return parents;
}

std::optional<Dwarf_Die> enclosing_function_of(Dwarf_Die function) {
    std::vector<Dwarf_Die> parents = parents_of(function);
    while (!parents.empty() && tag_of(parents.back()) == DW_TAG_lexical_block) parents.pop_back();
    if (parents.empty() || tag_of(parents.back()) != DW_TAG_subprogram) return std::nullopt;
    return parents.back();
}

}  // namespace upc::dwarf
