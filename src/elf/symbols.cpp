// Symbol and relocation tables, read straight from the image: a large program has a million
// entries, and only the 64-bit little-endian layout gets this far.
#include <algorithm>
#include <map>
#include <tuple>

#include "contents.hpp"

namespace upc::elf {
namespace {

constexpr std::uint16_t hidden_version_bit = 0x8000;

// A file's sections, found by type and by the links between them.
struct Tables {
    std::span<const Elf64_Shdr> headers;
    std::span<const Section> sections;

    [[nodiscard]] std::size_t find(std::uint32_t type) const {
        return std::ranges::find(headers, type, &Elf64_Shdr::sh_type) - headers.begin();
    }
    [[nodiscard]] Bytes bytes(std::size_t index) const {
        return index < sections.size() ? sections[index].bytes : Bytes();
    }
    [[nodiscard]] std::size_t link(std::size_t index) const {
        return index < headers.size() ? headers[index].sh_link : headers.size();
    }
};

std::map<std::uint16_t, std::string_view> defined_versions(const Tables& tables) {
    const std::size_t index = tables.find(SHT_GNU_verdef);
    const Bytes bytes = tables.bytes(index);
    std::map<std::uint16_t, std::string_view> names;
    std::uint64_t offset = 0;
    while (const auto definition = record_at<Elf64_Verdef>(bytes, offset)) {
        const auto first = record_at<Elf64_Verdaux>(bytes, offset + definition->vd_aux);
        if (first && (definition->vd_flags & VER_FLG_BASE) == 0) {
            names[definition->vd_ndx] =
                string_at(tables.bytes(tables.link(index)), first->vda_name);
        }
        if (definition->vd_next == 0) break;
        offset += definition->vd_next;
    }
    return names;
}

std::optional<Symbol::Kind> kind_of(const Elf64_Sym& entry, const Tables& tables) {
    if (entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS) return std::nullopt;
    switch (ELF64_ST_TYPE(entry.st_info)) {
    case STT_FUNC: return Symbol::Kind::function;
    case STT_GNU_IFUNC: return Symbol::Kind::ifunc;
    case STT_OBJECT: return Symbol::Kind::object;
    case STT_TLS: return Symbol::Kind::thread_local_object;
    case STT_NOTYPE: break;
    default: return std::nullopt;
    }
    // Assembly often leaves out `.type`. A local label, though, is usually inside a function,
    // unless it has a size, as clang's cold pieces do.
    const bool is_label = ELF64_ST_BIND(entry.st_info) == STB_LOCAL && entry.st_size == 0;
    if (is_label || entry.st_shndx >= tables.sections.size()) return std::nullopt;
    const Section& section = tables.sections[entry.st_shndx];
    if (!section.is_code || !section.range.contains({entry.st_value})) return std::nullopt;
    return Symbol::Kind::function;
}

// .symtab spells a version into the name. Go's names hold an @ for other reasons, and so does that
// of a veneer to a versioned symbol.
void split_version(Symbol& symbol) {
    const std::size_t at = symbol.name.find('@');
    if (at == std::string_view::npos || at == 0 || symbol.name.ends_with("_veneer")) return;
    symbol.version = symbol.name.substr(at + 1);
    symbol.name = symbol.name.substr(0, at);
    symbol.is_old_version = !symbol.version.starts_with('@');
    if (!symbol.is_old_version) symbol.version.remove_prefix(1);
}

struct TableTraits {
    std::uint32_t type = SHT_SYMTAB;
    bool exports_are_preemptible = false;
    bool names_hold_versions = false;
};

void read_table(const Tables& tables, const TableTraits& traits, std::vector<Symbol>& symbols) {
    const std::size_t index = tables.find(traits.type);
    const Bytes entries = tables.bytes(index);
    const Bytes names = tables.bytes(tables.link(index));
    const Bytes versions =
        traits.type == SHT_DYNSYM ? tables.bytes(tables.find(SHT_GNU_versym)) : Bytes();
    const auto version_names = defined_versions(tables);
    symbols.reserve(symbols.size() + entries.size() / sizeof(Elf64_Sym));
    std::string_view source_file;
    for (std::size_t i = 0; const auto entry = entry_at<Elf64_Sym>(entries, i); ++i) {
        const std::string_view name = string_at(names, entry->st_name);
        if (ELF64_ST_TYPE(entry->st_info) == STT_FILE)
            source_file = name.substr(name.rfind('/') + 1);
        const std::optional<Symbol::Kind> kind = kind_of(*entry, tables);
        if (!kind || name.empty()) continue;
        Symbol symbol{name, {entry->st_value}, entry->st_size, *kind};
        symbol.is_local = ELF64_ST_BIND(entry->st_info) == STB_LOCAL;
        symbol.is_weak = ELF64_ST_BIND(entry->st_info) == STB_WEAK;
        symbol.is_untyped = ELF64_ST_TYPE(entry->st_info) == STT_NOTYPE;
        const bool is_visible = ELF64_ST_VISIBILITY(entry->st_other) == STV_DEFAULT;
        symbol.is_preemptible = traits.exports_are_preemptible && !symbol.is_local && is_visible;
        // Hidden symbols turn local in the link, and follow whichever file came last.
        if (symbol.is_local && is_visible) symbol.source_file = source_file;
        if (traits.names_hold_versions) split_version(symbol);
        const std::uint16_t version = entry_at<std::uint16_t>(versions, i).value_or(0);
        const auto named = version_names.find(version & ~hidden_version_bit);
        if (named != version_names.end()) {
            symbol.version = named->second;
            symbol.is_old_version = (version & hidden_version_bit) != 0;
        }
        symbols.push_back(symbol);
    }
}

void drop_labels_inside_functions(std::vector<Symbol>& symbols) {
    AddressRange function;
    std::size_t kept = 0;
    for (const Symbol& symbol : symbols) {
        if (symbol.is_untyped && function.contains(symbol.address) &&
            symbol.address != function.begin) {
            continue;
        }
        if (symbol.kind == Symbol::Kind::function && symbol.size_bytes > 0) {
            function = {symbol.address, symbol.address + symbol.size_bytes};
        }
        symbols[kept++] = symbol;
    }
    symbols.resize(kept);
}

std::optional<Relocation> relocation_from(const machine::Machine& machine, const Elf64_Rela& entry,
                                          Bytes symbols, Bytes names) {
    const LinkAddress slot{entry.r_offset};
    const LinkAddress addend{static_cast<std::uint64_t>(entry.r_addend)};
    const auto kind = machine.relocation_kind(ELF64_R_TYPE(entry.r_info));
    if (!kind) return std::nullopt;
    if (kind == Relocation::Kind::relative || kind == Relocation::Kind::ifunc)
        return Relocation{slot, *kind, {}, addend};
    const auto symbol = entry_at<Elf64_Sym>(symbols, ELF64_R_SYM(entry.r_info));
    if (!symbol) return std::nullopt;
    Relocation relocation{slot, *kind, string_at(names, symbol->st_name)};
    if (symbol->st_shndx != SHN_UNDEF) relocation.target = addend + symbol->st_value;
    // The slot gets what the resolver returns, so the symbol's address is not its target.
    if (relocation.target && ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC) {
        relocation.kind = Relocation::Kind::ifunc;
    }
    return relocation;
}

// SHT_RELR: an even word is a slot, an odd one a bitmap of the 63 slots that follow.
void read_packed_relocations(const File& file, Bytes words, std::vector<Relocation>& relocations) {
    const auto add = [&](LinkAddress slot) {
        if (const auto target = entry_at<std::uint64_t>(file.bytes_from(slot), 0)) {
            relocations.push_back({slot, Relocation::Kind::relative, {}, LinkAddress{*target}});
        }
    };
    LinkAddress next;
    for (std::size_t i = 0; const auto word = entry_at<std::uint64_t>(words, i); ++i) {
        if ((*word & 1U) == 0) {
            add({*word});
            next = {*word + 8};
            continue;
        }
        for (unsigned bit = 1; bit < 64; ++bit, next = next + 8) {
            if ((*word >> bit & 1U) != 0) add(next);
        }
    }
}

}  // namespace

bool is_from_go(const Symbol& symbol) {
    return !symbol.name.starts_with("_Z") &&
           (symbol.source_file.empty() || symbol.source_file == "go.go");
}

void sort_and_merge(std::vector<Symbol>& symbols) {
    // Among equals, the one without a version comes last.
    std::sort(symbols.begin(), symbols.end(), [](const Symbol& a, const Symbol& b) {
        if (a.address.value != b.address.value) return a.address.value < b.address.value;
        return std::tie(a.name, b.version) < std::tie(b.name, a.version);
    });
    std::size_t kept = 0;
    for (const Symbol& symbol : symbols) {
        Symbol* last = kept > 0 ? &symbols[kept - 1] : nullptr;
        if (last != nullptr && last->address.value == symbol.address.value &&
            last->name == symbol.name &&
            (symbol.version.empty() || symbol.version == last->version)) {
            last->is_preemptible |= symbol.is_preemptible;
        } else {
            symbols[kept++] = symbol;
        }
    }
    symbols.resize(kept);
}

std::span<const Symbol> File::symbols() const {
    if (!contents_->symbols) {
        const Tables tables{contents_->section_headers, contents_->sections};
        std::vector<Symbol>& symbols = contents_->symbols.emplace();
        read_table(tables, {SHT_SYMTAB, false, !is_go()}, symbols);
        read_table(tables, {SHT_DYNSYM, !is_program() && !contents_->binds_to_itself}, symbols);
        sort_and_merge(symbols);
        drop_labels_inside_functions(symbols);
    }
    return *contents_->symbols;
}

// `$d` begins data and `$x` code. So does a function, since some compilers write neither.
std::vector<AddressRange> File::data_in_code() const {
    const Tables tables{contents_->section_headers, contents_->sections};
    const std::size_t index = tables.find(SHT_SYMTAB);
    const Bytes names = tables.bytes(tables.link(index));
    std::vector<AddressRange> data;
    std::vector<LinkAddress> code;
    for (std::size_t i = 0; const auto entry = entry_at<Elf64_Sym>(tables.bytes(index), i); ++i) {
        if (entry->st_shndx >= tables.sections.size()) continue;
        const Section& section = tables.sections[entry->st_shndx];
        if (!section.is_code) continue;
        const std::string_view name = string_at(names, entry->st_name);
        const std::string_view mark = name.substr(0, name.find('.'));
        if (ELF64_ST_TYPE(entry->st_info) == STT_FUNC || mark == "$x") {
            code.push_back({entry->st_value});
        } else if (mark == "$d") {
            data.push_back({{entry->st_value}, section.range.end});
        }
    }
    std::ranges::sort(code);
    for (AddressRange& range : data) {
        const auto next = std::ranges::upper_bound(code, range.begin);
        if (next != code.end()) range.end = std::min(range.end, *next);
    }
    std::ranges::sort(data);
    return data;
}

std::span<const std::string_view> File::imports() const {
    if (!contents_->imports) {
        const Tables tables{contents_->section_headers, contents_->sections};
        const std::size_t index = tables.find(SHT_DYNSYM);
        std::vector<std::string_view>& imports = contents_->imports.emplace();
        for (std::size_t i = 1; const auto entry = entry_at<Elf64_Sym>(tables.bytes(index), i);
             ++i) {
            if (entry->st_shndx != SHN_UNDEF) continue;
            imports.push_back(string_at(tables.bytes(tables.link(index)), entry->st_name));
        }
    }
    return *contents_->imports;
}

std::span<const Relocation> File::relocations() const {
    if (contents_->relocations) return *contents_->relocations;
    constexpr std::uint32_t packed_relocations = 19;  // SHT_RELR, which older <elf.h> lacks
    const Tables tables{contents_->section_headers, contents_->sections};
    std::vector<Relocation>& relocations = contents_->relocations.emplace();
    for (std::size_t index = 0; index < tables.headers.size(); ++index) {
        const Elf64_Shdr& header = tables.headers[index];
        if ((header.sh_flags & SHF_ALLOC) == 0) continue;
        const Bytes entries = tables.bytes(index);
        if (header.sh_type == packed_relocations)
            read_packed_relocations(*this, entries, relocations);
        if (header.sh_type != SHT_RELA) continue;
        const Bytes symbols = tables.bytes(header.sh_link);
        const Bytes names = tables.bytes(tables.link(header.sh_link));
        for (std::size_t i = 0; const auto entry = entry_at<Elf64_Rela>(entries, i); ++i) {
            if (const auto relocation = relocation_from(machine(), *entry, symbols, names)) {
                relocations.push_back(*relocation);
            }
        }
    }
    // Linkers sort most of them already, which a merge sort profits from.
    std::stable_sort(relocations.begin(), relocations.end(),
                     [](const auto& a, const auto& b) { return a.slot.value < b.slot.value; });
    return relocations;
}

}  // namespace upc::elf
