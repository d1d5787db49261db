// Wraps a test's bytes in the smallest program that leads the planner to them.
#pragma once

#include <elf.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "uprobe-count/base/file.hpp"

namespace upc::testing {

constexpr std::uint64_t code_address = 0x401000;

template <class T>
std::string raw(const T& record) {
    return {reinterpret_cast<const char*>(&record), sizeof record};
}

struct SmallSection {
    std::string name;
    std::string bytes;
    Elf64_Shdr header{.sh_type = SHT_PROGBITS};
};

// The function `f` is the first `f_bytes` of the code, and `g` is the rest.
inline std::string small_binary(const std::string& code, std::size_t f_bytes,
                                std::vector<SmallSection> sections = {},
                                Elf64_Half machine = EM_X86_64) {
    const auto function = [](std::uint32_t name, std::size_t begin, std::size_t end) {
        return raw(Elf64_Sym{name, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), 0, 1, code_address + begin,
                             end - begin});
    };
    const std::string symbols =
        raw(Elf64_Sym{}) + function(1, 0, f_bytes) + function(3, f_bytes, code.size());
    sections.insert(
        sections.begin(),
        {{".text", code, {0, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR, code_address}},
         {".strtab", std::string("\0f\0g\0", 5), {.sh_type = SHT_STRTAB}},
         {".symtab", symbols, {.sh_type = SHT_SYMTAB, .sh_link = 2, .sh_entsize = 24}}});
    sections.push_back({".shstrtab", std::string(1, '\0'), {.sh_type = SHT_STRTAB}});

    constexpr std::size_t code_offset = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr);
    std::string contents;
    std::string table = raw(Elf64_Shdr{});
    for (SmallSection& section : sections) {
        section.header.sh_name = sections.back().bytes.size();
        sections.back().bytes += section.name + '\0';
        section.header.sh_offset = code_offset + contents.size();
        section.header.sh_size = section.bytes.size();
        table += raw(section.header);
        contents += section.bytes + std::string(-section.bytes.size() % 8, '\0');
    }
    const Elf64_Ehdr header{
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_EXEC,
        .e_machine = machine,
        .e_version = EV_CURRENT,
        .e_phoff = sizeof(Elf64_Ehdr),
        .e_shoff = code_offset + contents.size(),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = 1,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = static_cast<Elf64_Half>(sections.size() + 1),
        .e_shstrndx = static_cast<Elf64_Half>(sections.size())};
    const Elf64_Phdr segment{PT_LOAD,      PF_R | PF_X, code_offset, code_address,
                             code_address, code.size(), code.size(), 1};
    return raw(header) + raw(segment) + contents + table;
}

// A file in memory, for the code that takes a path.
class MemoryFile {
public:
    explicit MemoryFile(std::string_view image) : descriptor_(::memfd_create("small", 0)) {
        if (::write(descriptor_.get(), image.data(), image.size()) != std::ssize(image))
            std::abort();
    }

    [[nodiscard]] std::string path() const {
        return fmt::format("/proc/self/fd/{}", descriptor_.get());
    }

private:
    Descriptor descriptor_;
};

}  // namespace upc::testing
