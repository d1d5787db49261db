#include "exception_tables.hpp"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <algorithm>
#include <unordered_map>

namespace upc::dwarf {
namespace {

using model::LinkAddress;

// Reads zeros past the end, and remembers that it did.
class Cursor {
public:
    Cursor(Bytes bytes, LinkAddress address) : bytes_(bytes), address_(address) {}

    [[nodiscard]] bool failed() const { return failed_; }
    [[nodiscard]] LinkAddress address() const { return address_; }

    std::uint64_t fixed(std::size_t size) {
        if (bytes_.size() < size) {
            failed_ = true;
            return 0;
        }
        const std::uint64_t value = load_unsigned(bytes_.first(size));
        bytes_ = bytes_.subspan(size);
        address_ = address_ + size;
        return value;
    }

    std::uint64_t leb128(bool is_signed = false) {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const std::uint64_t byte = fixed(1);
            value |= (byte & 0x7fU) << shift;
            if ((byte & 0x80U) != 0) continue;
            const bool negative = is_signed && (byte & 0x40U) != 0 && shift + 7 < 64;
            return negative ? value | ~0ULL << (shift + 7) : value;
        }
        failed_ = true;
        return 0;
    }

    // A stored zero means "none" in every encoding.
    std::uint64_t pointer(std::uint64_t encoding) {
        const LinkAddress here = address_;
        const std::uint64_t value = number(encoding & 0x0fU);
        const std::uint64_t relative_to = encoding & 0x70U;
        if (relative_to != DW_EH_PE_absptr && relative_to != DW_EH_PE_pcrel) failed_ = true;
        return value != 0 && relative_to == DW_EH_PE_pcrel ? here.value + value : value;
    }

private:
    std::uint64_t number(std::uint64_t format) {
        switch (format) {
        case DW_EH_PE_absptr:
        case DW_EH_PE_udata8:
        case DW_EH_PE_sdata8: return fixed(8);
        case DW_EH_PE_udata2: return fixed(2);
        case DW_EH_PE_udata4: return fixed(4);
        case DW_EH_PE_sdata2: return static_cast<std::int16_t>(fixed(2));
        case DW_EH_PE_sdata4: return static_cast<std::int32_t>(fixed(4));
        case DW_EH_PE_uleb128: return leb128();
        case DW_EH_PE_sleb128: return leb128(true);
        default: failed_ = true; return 0;
        }
    }

    Bytes bytes_;
    LinkAddress address_;
    bool failed_ = false;
};

struct Encodings {
    std::uint64_t code = DW_EH_PE_absptr;
    std::uint64_t exception_table = DW_EH_PE_omit;
};

Encodings encodings_of(const Dwarf_CIE& common) {
    Encodings encodings;
    Cursor data({common.augmentation_data, common.augmentation_data_size}, {});
    for (const char letter : std::string_view(common.augmentation)) {
        if (letter == 'R') encodings.code = data.fixed(1);
        if (letter == 'L') encodings.exception_table = data.fixed(1);
        if (letter == 'P') data.pointer(data.fixed(1));
    }
    return encodings;
}

std::optional<FrameEntry> read_entry(Cursor data, const Encodings& encodings) {
    const LinkAddress begin{data.pointer(encodings.code)};
    FrameEntry entry{.code = {begin, begin + data.pointer(encodings.code & 0x0fU)}};
    if (encodings.exception_table != DW_EH_PE_omit) {
        data.leb128();
        if (const std::uint64_t table = data.pointer(encodings.exception_table)) {
            entry.exception_table = LinkAddress{table};
        }
    }
    if (data.failed() || begin.value == 0 || entry.code.end <= begin) return std::nullopt;
    return entry;
}

}  // namespace

std::vector<FrameEntry> read_frame_entries(const elf::File& file) {
    const elf::Section* section = file.section(".eh_frame");
    const auto* identity = reinterpret_cast<unsigned char*>(elf_getident(file.handle(), nullptr));
    if (section == nullptr || section->bytes.empty() || identity == nullptr) return {};
    // libdw only reads through this pointer.
    Elf_Data data{.d_buf = const_cast<std::uint8_t*>(section->bytes.data()),
                  .d_size = section->bytes.size()};
    std::unordered_map<Dwarf_Off, Encodings> commons;
    std::vector<FrameEntry> entries;
    Dwarf_CFI_Entry raw;
    for (Dwarf_Off at = 0, next = 0; dwarf_next_cfi(identity, &data, true, at, &next, &raw) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&raw)) {
            commons[at] = encodings_of(raw.cie);
        } else if (const auto common = commons.find(raw.fde.CIE_pointer); common != commons.end()) {
            const LinkAddress address =
                section->range.begin + (raw.fde.start - section->bytes.data());
            const auto entry = read_entry({{raw.fde.start, raw.fde.end}, address}, common->second);
            if (entry) entries.push_back(*entry);
        }
    }
    std::ranges::sort(entries, {}, &FrameEntry::code);
    return entries;
}

std::optional<std::vector<LinkAddress>> read_landing_pads(const elf::File& file,
                                                          const FrameEntry& entry) {
    std::vector<LinkAddress> pads;
    if (!entry.exception_table) return pads;
    Cursor table(file.bytes_from(*entry.exception_table), *entry.exception_table);
    LinkAddress base = entry.code.begin;
    if (const auto encoding = table.fixed(1); encoding != DW_EH_PE_omit) {
        base = {table.pointer(encoding)};
    }
    if (table.fixed(1) != DW_EH_PE_omit) table.leb128();  // where the caught types are
    const std::uint64_t encoding = table.fixed(1);
    const std::uint64_t size_bytes = table.leb128();
    const LinkAddress end = table.address() + size_bytes;
    while (table.address() < end && !table.failed()) {
        table.pointer(encoding);  // the calls that it covers: start and length
        table.pointer(encoding);
        if (const std::uint64_t pad = table.pointer(encoding)) pads.push_back(base + pad);
        table.leb128();  // the action
    }
    if (table.failed()) return std::nullopt;
    return pads;
}

}  // namespace upc::dwarf
