// A stripped file names neither root. The function table has a section of its own, unless the
// system's linker merged that into another. The module data is what points at the table.
//
// Go's code need not begin where .text does, since cgo puts C code first. Up to Go 1.25 the table
// repeats that address, but the module data has it in every release.
#include "go_module.hpp"

#include "contents.hpp"

namespace upc::elf {
namespace {

constexpr std::uint32_t go_1_18_magic = 0xfffffff0;
constexpr std::uint32_t go_1_20_magic = 0xfffffff1;

struct GoTableHeader {
    std::uint32_t magic;
    std::uint16_t padding;
    std::uint8_t instruction_bytes;
    std::uint8_t pointer_bytes;
    std::uint64_t function_count;
    std::uint64_t file_count;
    std::uint64_t unused_text_start;
    std::uint64_t names_offset;
    std::uint64_t unit_files_offset;
    std::uint64_t file_names_offset;
    std::uint64_t value_tables_offset;
    std::uint64_t functions_offset;

    [[nodiscard]] bool is_plausible() const {
        return (magic == go_1_18_magic || magic == go_1_20_magic) && padding == 0 &&
               pointer_bytes == 8 && names_offset >= sizeof(GoTableHeader) &&
               names_offset < functions_offset;
    }
};

// The words of the module data, as the loader will leave them.
struct ModuleWords {
    static constexpr std::size_t names = 1;
    static constexpr std::size_t text = 22;
    static constexpr std::size_t types_before_1_20 = 35;
    static constexpr std::size_t types = 37;

    const File& file;
    LinkAddress start;

    LinkAddress operator[](std::size_t index) const {
        return file.pointer_at(start + 8 * index).value_or(LinkAddress());
    }
    [[nodiscard]] std::optional<GoModule::Slice> slice(std::size_t index,
                                                       std::uint64_t element_bytes) const {
        const GoModule::Slice found{(*this)[index], (*this)[index + 1].value};
        const bool fits = found.count <= file.bytes_from(found.first).size() / element_bytes;
        return fits && found.count == (*this)[index + 2].value ? std::optional(found)
                                                               : std::nullopt;
    }
};

std::optional<LinkAddress> module_data_for(const File& file, LinkAddress table,
                                           const GoTableHeader& header) {
    const auto is_module_data = [&](LinkAddress slot) {
        const ModuleWords words{file, slot};
        return words[ModuleWords::names] == table + header.names_offset &&
               file.is_code(words[ModuleWords::text]);
    };
    for (const Relocation& relocation : file.relocations()) {
        if (relocation.target == table && is_module_data(relocation.slot)) return relocation.slot;
    }
    for (const Section& section : file.sections()) {
        if (!file.is_writable(section.range.begin)) continue;
        for (std::size_t i = 0; const auto word = entry_at<std::uint64_t>(section.bytes, i); ++i) {
            if (*word == table.value && is_module_data(section.range.begin + 8 * i))
                return section.range.begin + 8 * i;
        }
    }
    return std::nullopt;
}

void read_later_words(const ModuleWords& words, GoModule& module) {
    constexpr std::uint64_t section_bytes = 24;
    const std::size_t types =
        module.is_before_1_20 ? ModuleWords::types_before_1_20 : ModuleWords::types;
    // Go 1.26 has one more address before the slices.
    const std::size_t slices = types + (words.slice(types + 4, section_bytes) ? 4 : 5);
    const auto sections = words.slice(slices, section_bytes);
    const auto type_offsets = words.slice(slices + 3, 4);
    const auto method_tables = words.slice(slices + 6, 8);
    if (!sections || !type_offsets || !method_tables) return;
    for (std::uint64_t i = 1; i < sections->count; ++i) {
        const ModuleWords section{words.file, sections->first + i * section_bytes};
        module.text.push_back({section[0].value, section[2]});
    }
    module.types = {words[types], words[types + 1]};
    module.function_data = words.file.bytes_from(words[types + 3]);
    module.type_offsets = *type_offsets;
    module.method_tables = *method_tables;
}

std::unique_ptr<GoModule> module_with_table_at(const File& file, LinkAddress address, Bytes table) {
    const auto header = entry_at<GoTableHeader>(table, 0);
    if (!header || !header->is_plausible()) return nullptr;
    const std::optional<LinkAddress> data = module_data_for(file, address, *header);
    if (!data) return nullptr;
    const ModuleWords words{file, *data};
    const auto from = [&](std::uint64_t offset) { return clipped(table, offset, table.size()); };
    auto module =
        std::make_unique<GoModule>(GoModule{.file = &file,
                                            .is_before_1_20 = header->magic == go_1_18_magic,
                                            .function_count = header->function_count,
                                            .names = from(header->names_offset),
                                            .unit_files = from(header->unit_files_offset),
                                            .file_names = from(header->file_names_offset),
                                            .value_tables = from(header->value_tables_offset),
                                            .functions = from(header->functions_offset),
                                            .text = {{0, words[ModuleWords::text]}}});
    read_later_words(words, *module);
    return module;
}

}  // namespace

LinkAddress GoModule::code_at(std::uint64_t offset) const {
    const TextSection* holder = &text.front();
    for (const TextSection& section : text) {
        if (section.first_offset <= offset) holder = &section;
    }
    return holder->address + (offset - holder->first_offset);
}

std::uint32_t take_varint(Bytes& bytes) {
    std::uint32_t number = 0;
    for (unsigned shift = 0; shift < 32 && !bytes.empty(); shift += 7) {
        const std::uint32_t group = bytes.front();
        bytes = bytes.subspan(1);
        number |= (group & 0x7fU) << shift;
        if (group < 0x80) break;
    }
    return number;
}

std::unique_ptr<GoModule> find_go_module(const File& file) {
    // A program may hold another as data, but has no module data that points at that one's table.
    for (const char* name : {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro", ".rodata"}) {
        const Section* section = file.is_go() ? file.section(name) : nullptr;
        if (section == nullptr) continue;
        for (std::size_t at = 0; at + sizeof(GoTableHeader) <= section->bytes.size(); at += 8) {
            if (section->bytes[at] < (go_1_18_magic & 0xffU)) continue;
            if (auto module = module_with_table_at(file, section->range.begin + at,
                                                   section->bytes.subspan(at))) {
                return module;
            }
        }
    }
    return nullptr;
}

}  // namespace upc::elf
