#include "zstd_sections.hpp"

#include <gelf.h>
#include <zstd.h>

namespace upc::dwarf {
namespace {

constexpr std::uint32_t zstd_compression = 2;  // ELFCOMPRESS_ZSTD, which older <elf.h> lacks
// DWARF shrinks some five times. A damaged header must not make us ask for all memory.
constexpr std::uint64_t zstd_ratio_limit = 1000;

}  // namespace

Result<> unpack_zstd_sections(const elf::File& file, std::vector<std::vector<char>>& storage) {
    for (std::size_t index = 0; index < file.sections().size(); ++index) {
        const elf::Section& section = file.sections()[index];
        Elf_Scn* handle = elf_getscn(file.handle(), index);
        GElf_Shdr header;
        if (gelf_getshdr(handle, &header) == nullptr || (header.sh_flags & SHF_COMPRESSED) == 0 ||
            section.bytes.size() < sizeof(Elf64_Chdr)) {
            continue;
        }
        const auto packing = load<Elf64_Chdr>(section.bytes.data());
        if (packing.ch_type != zstd_compression) continue;
        const Bytes packed = section.bytes.subspan(sizeof packing);
        Elf_Data* data = elf_getdata(handle, nullptr);
        const bool is_plausible =
            data != nullptr && packing.ch_size / zstd_ratio_limit <= packed.size();
        std::vector<char>& bytes = storage.emplace_back(is_plausible ? packing.ch_size : 0);
        if (!is_plausible || ZSTD_decompress(bytes.data(), bytes.size(), packed.data(),
                                             packed.size()) != bytes.size()) {
            return error("cannot read the DWARF in {}: {} is damaged", file.path(), section.name);
        }
        data->d_buf = bytes.data();
        data->d_size = header.sh_size = bytes.size();
        data->d_type = ELF_T_BYTE;
        header.sh_flags &= ~std::uint64_t{SHF_COMPRESSED};
        gelf_update_shdr(handle, &header);
    }
    return {};
}

}  // namespace upc::dwarf
