#include "uprobe-count/elf/notes.hpp"

#include <gelf.h>
#include <lzma.h>

#include <array>

#include "contents.hpp"

namespace upc::elf {
namespace {

constexpr std::uint32_t usdt_note_type = 3;

void add_notes(Elf_Data* data, std::string_view owner, std::uint32_t type,
               std::vector<Bytes>& found) {
    if (data == nullptr || data->d_buf == nullptr) return;
    const Bytes bytes(static_cast<const std::uint8_t*>(data->d_buf), data->d_size);
    GElf_Nhdr note;
    std::size_t name_offset = 0;
    std::size_t contents_offset = 0;
    for (std::size_t next = 0;
         (next = gelf_getnote(data, next, &note, &name_offset, &contents_offset)) != 0;) {
        if (note.n_type == type &&
            string_at(clipped(bytes, name_offset, note.n_namesz), 0) == owner) {
            found.push_back(clipped(bytes, contents_offset, note.n_descsz));
        }
    }
}

}  // namespace

std::vector<Bytes> find_notes(Elf* elf, std::string_view owner, std::uint32_t type) {
    std::vector<Bytes> found;
    GElf_Shdr header;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        if (gelf_getshdr(section, &header) != nullptr && header.sh_type == SHT_NOTE) {
            add_notes(elf_getdata(section, nullptr), owner, type, found);
        }
    }
    return found;
}

std::vector<UsdtSite> usdt_sites(const File& file) {
    const Section* base = file.section(".stapsdt.base");
    std::vector<UsdtSite> sites;
    for (const Bytes note : find_notes(file.handle(), "stapsdt", usdt_note_type)) {
        const auto addresses = entry_at<std::array<std::uint64_t, 3>>(note, 0);
        if (!addresses) continue;
        const auto [address, noted_base, semaphore] = *addresses;
        // A file that was moved after linking still has the old addresses in its notes.
        const std::uint64_t shift =
            base != nullptr && noted_base != 0 ? base->range.begin.value - noted_base : 0;
        UsdtSite site{.address = {address + shift}};
        std::size_t offset = sizeof *addresses;
        for (std::string_view* text : {&site.provider, &site.name, &site.arguments}) {
            *text = string_at(note, offset);
            offset += text->size() + 1;
        }
        if (semaphore != 0) site.semaphore = LinkAddress{semaphore + shift};
        // The notes of functions that the linker discarded point at no code.
        if (!site.name.empty() && file.is_code(site.address)) sites.push_back(site);
    }
    return sites;
}

std::optional<DebugLink> debug_link(const File& file) {
    const Section* section = file.section(".gnu_debuglink");
    if (section == nullptr) return std::nullopt;
    const std::string_view name = string_at(section->bytes, 0);
    const auto checksum = entry_at<std::uint32_t>(section->bytes, name.size() / 4 + 1);
    if (name.empty() || !checksum) return std::nullopt;
    return DebugLink{name, *checksum};
}

std::uint32_t debug_link_checksum(const File& debug_file) {
    return lzma_crc32(debug_file.image().data(), debug_file.image().size(), 0);
}

}  // namespace upc::elf
