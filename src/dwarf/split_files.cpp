// With -gsplit-dwarf, a binary keeps a skeleton of each unit, and the rest is in a .dwo file.
//
// gcc gives each type unit there a section of its own, all of one name. libdw reads the first
// section of a name and ignores the others. It also opens the file by itself, and has no call that
// takes one. So we join the sections in a copy in memory, and the skeleton names that copy for the
// moment in which libdw looks for it. The same copy serves for zstd, which older libdw cannot read.
#include "split_files.hpp"

#include <elfutils/libdwfl.h>
#include <gelf.h>
#include <sys/mman.h>

#include <algorithm>
#include <filesystem>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/elf/loader.hpp"
#include "zstd_sections.hpp"

namespace upc::dwarf {
namespace {

constexpr std::size_t split_path_bytes = sizeof "/proc/self/fd/2147483647";

// The library that runs may be newer than the one that we were built with.
bool reads_packages(std::string_view libdw_version) {
    return !libdw_version.starts_with("0.") || parse_unsigned(libdw_version.substr(2)) >= 191U;
}

Diagnostic missing_split_unit(const elf::File& holder, std::string_view name,
                              std::string_view directory) {
    const std::string package = holder.path() + ".dwp";
    const std::string_view version = dwfl_version(nullptr);
    if (std::error_code failure;
        !reads_packages(version) && std::filesystem::exists(package, failure)) {
        return error("{} is a split DWARF package, which libdw {} cannot read", package, version)
            .hint(
                fmt::format("put the .dwo files that it was made of beside it or in {}", directory))
            .hint("or build without -gsplit-dwarf, or install libdw 0.191 or later");
    }
    return error("the split DWARF file {} is missing or belongs to another build", name)
        .note(fmt::format("it was looked for beside {} and in {}", holder.path(), directory))
        .hint(fmt::format("put the .dwo files there{}",
                          reads_packages(version) ? ", or their package at " + package : ""));
}

// The contents of the file's .dwo sections by name. Empty if libdw can read the file as it is.
std::map<std::string, std::string> joined_sections(const elf::File& file) {
    std::vector<std::vector<char>> unpacked;
    if (!unpack_zstd_sections(file, unpacked)) return {};
    std::set<std::string_view> names;
    const bool has_repeats = std::ranges::any_of(file.sections(), [&](const elf::Section& one) {
        return one.name.ends_with(".dwo") && !names.insert(one.name).second;
    });
    if (!has_repeats && unpacked.empty()) return {};

    std::map<std::string, std::string> joined;
    for (std::size_t index = 0; index < file.sections().size(); ++index) {
        std::string name(file.sections()[index].name);
        if (!name.ends_with(".dwo")) continue;
        Elf_Scn* section = elf_getscn(file.handle(), index);
        // Both calls leave a section alone that is not compressed in their way.
        elf_compress(section, 0, 0);
        if (name.starts_with(".zdebug") && elf_compress_gnu(section, 0, 0) >= 0) name.erase(1, 1);
        const Elf_Data* data = elf_getdata(section, nullptr);
        if (data != nullptr && data->d_buf != nullptr)
            joined[name].append(static_cast<const char*>(data->d_buf), data->d_size);
    }
    return joined;
}

bool write_sections(const Descriptor& file, std::map<std::string, std::string>& sections) {
    const std::unique_ptr<Elf, decltype(&elf_end)> elf(elf_begin(file.get(), ELF_C_WRITE, nullptr),
                                                       &elf_end);
    Elf64_Ehdr* header = elf64_newehdr(elf.get());
    if (header == nullptr) return false;
    header->e_ident[EI_DATA] = ELFDATA2LSB;
    header->e_version = EV_CURRENT;
    std::string names(1, '\0');
    const auto add = [&](const std::string& name, std::string& bytes, std::uint32_t type) {
        Elf_Scn* section = elf_newscn(elf.get());
        Elf_Data* data = elf_newdata(section);
        if (data == nullptr) return false;
        *elf64_getshdr(section) = {static_cast<Elf64_Word>(names.size()), type};
        names += name + '\0';
        *data = {bytes.data(), ELF_T_BYTE, EV_CURRENT, bytes.size(), 0, 1};
        return true;
    };
    for (auto& [name, bytes] : sections) {
        if (!add(name, bytes, SHT_PROGBITS)) return false;
    }
    header->e_shstrndx = sections.size() + 1;
    return add(".shstrtab", names, SHT_STRTAB) && elf_update(elf.get(), ELF_C_WRITE) > 0;
}

bool holds_unit(const Descriptor& file, std::uint64_t wanted_id) {
    const std::unique_ptr<Dwarf, DebugInfo::Contents::Closer> dwarf(
        dwarf_begin(file.get(), DWARF_C_READ));
    std::uint8_t type = 0;
    std::uint64_t id = 0;
    for (Dwarf_CU* unit = nullptr;
         dwarf_get_units(dwarf.get(), unit, &unit, nullptr, &type, nullptr, nullptr) == 0;) {
        dwarf_cu_info(unit, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
        if (type == DW_UT_split_compile && id == wanted_id) return true;
    }
    return false;
}

// Looks where libdw does. No descriptor means that the file needs no copy, or is not there.
Descriptor joined_copy(const elf::File& holder, Dwarf_Die skeleton, std::string_view name) {
    std::uint64_t id = 0;
    dwarf_cu_info(skeleton.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
    const std::filesystem::path beside =
        std::filesystem::path(elf::real_path("", holder.path()).value_or(holder.path()))
            .parent_path();
    for (const auto& directory : {beside, beside / string_of(skeleton, DW_AT_comp_dir)}) {
        const auto file = elf::File::open_debug(directory / name);
        if (!file) continue;
        std::map<std::string, std::string> sections = joined_sections(**file);
        if (sections.empty()) continue;
        Descriptor copy(::memfd_create("dwo", MFD_CLOEXEC));
        if (copy && write_sections(copy, sections) && holds_unit(copy, id)) return copy;
    }
    return {};
}

// Puts other bytes into a section for as long as it lives. Our mapping of the file is private.
class Overwrite {
public:
    Overwrite(void* place, std::string bytes)
        : place_(static_cast<char*>(place)), other_(std::move(bytes)) {
        exchange();
    }
    Overwrite(const Overwrite&) = delete;
    Overwrite& operator=(const Overwrite&) = delete;
    ~Overwrite() { exchange(); }

private:
    void exchange() { std::swap_ranges(other_.begin(), other_.end(), place_); }

    char* place_;
    std::string other_;
};

// libdw seeks the file once, and remembers the answer.
Dwarf_Die linked_unit(Dwarf_Die skeleton) {
    Dwarf_Die split{};
    dwarf_cu_info(skeleton.cu, nullptr, nullptr, nullptr, &split, nullptr, nullptr, nullptr);
    return split;
}

}  // namespace

void make_room_for_split_path(DebugInfo::Contents& contents) {
    Elf_Data* strings = contents.section_data("str");
    if (strings == nullptr || strings->d_size >= split_path_bytes) return;
    std::vector<char>& padded = contents.unpacked_sections.emplace_back(split_path_bytes);
    std::copy_n(static_cast<const char*>(strings->d_buf), strings->d_size, padded.begin());
    strings->d_buf = padded.data();
    strings->d_size = padded.size();
}

Result<Dwarf_Die> split_unit_of(DebugInfo::Contents& contents, Dwarf_Die skeleton) {
    Dwarf_Attribute attribute{};
    if (dwarf_attr(&skeleton, DW_AT_dwo_name, &attribute) == nullptr)
        dwarf_attr(&skeleton, DW_AT_GNU_dwo_name, &attribute);
    const std::string_view name = string_of(skeleton, attribute.code);
    Elf_Data* strings = contents.section_data("str");
    const bool can_be_renamed = !name.empty() && attribute.form == DW_FORM_strp &&
                                strings != nullptr && strings->d_size >= split_path_bytes;
    if (contents.skeletons_sought.insert(skeleton.addr).second && can_be_renamed) {
        if (const Descriptor copy = joined_copy(contents.holder, skeleton, name)) {
            const Overwrite path(strings->d_buf,
                                 fmt::format("/proc/self/fd/{}", copy.get()) + '\0');
            const Overwrite offset(attribute.valp, std::string(4, '\0'));
            linked_unit(skeleton);
        }
    }
    if (const Dwarf_Die split = linked_unit(skeleton); split.addr != nullptr) return split;
    return missing_split_unit(contents.holder, name, string_of(skeleton, DW_AT_comp_dir));
}

}  // namespace upc::dwarf
