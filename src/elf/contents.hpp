// The inside of elf::File, shared by the files that fill it.
#pragma once

#include <elf.h>
#include <libelf.h>

#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/elf/file.hpp"

namespace upc::elf {

struct ElfCloser {
    void operator()(Elf* elf) const { elf_end(elf); }
};

struct File::Contents {
    std::string path;
    model::FileIdentity identity;
    Descriptor descriptor;
    std::string memory;  // the image, for a file that was unpacked from another
    std::unique_ptr<Elf, ElfCloser> elf;
    Bytes image;
    const machine::Machine* machine = nullptr;

    Elf64_Ehdr header{};
    std::vector<Elf64_Phdr> segments;
    std::vector<Elf64_Shdr> section_headers;
    std::vector<Section> sections;  // in step with section_headers
    std::string build_id;
    LoaderNeeds needs;
    std::string_view soname;
    bool is_pie = false;
    bool binds_to_itself = false;  // linked with -Bsymbolic

    // Read on first use: most libraries are opened for their names or imports alone.
    std::optional<std::vector<Symbol>> symbols;
    std::optional<std::vector<std::string_view>> imports;
    std::optional<std::vector<Relocation>> relocations;
};

// What of the range lies inside `bytes`.
inline Bytes clipped(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
    if (offset > bytes.size()) return {};
    return bytes.subspan(offset, std::min<std::uint64_t>(size, bytes.size() - offset));
}

// The string at an offset of a string table; empty if it does not end inside the table.
inline std::string_view string_at(Bytes table, std::uint64_t offset) {
    const std::string_view rest = text_of(clipped(table, offset, table.size()));
    const std::size_t end = rest.find('\0');
    return end == std::string_view::npos ? std::string_view() : rest.substr(0, end);
}

// Entry `index` of an array that a damaged file may have misaligned or cut short.
template <class T>
std::optional<T> entry_at(Bytes bytes, std::uint64_t index) {
    if (index >= bytes.size() / sizeof(T)) return std::nullopt;
    return load<T>(bytes.data() + index * sizeof(T));
}

template <class T>
std::optional<T> record_at(Bytes bytes, std::uint64_t offset) {
    return entry_at<T>(clipped(bytes, offset, sizeof(T)), 0);
}

// The contents of each note with this owner and type.
std::vector<Bytes> find_notes(Elf* elf, std::string_view owner, std::uint32_t type);

// The machine of an ELF header. Refuses any that is not supported, and says what the file is.
Result<const machine::Machine*> identify(const std::string& path, Bytes start);

}  // namespace upc::elf
