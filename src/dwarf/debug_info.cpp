#include "uprobe-count/dwarf/debug_info.hpp"

#include <gelf.h>

#include <algorithm>

#include "debug_info_contents.hpp"
#include "split_files.hpp"
#include "zstd_sections.hpp"

namespace upc::dwarf {

using model::LinkAddress;

DebugInfo::DebugInfo(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
DebugInfo::~DebugInfo() = default;

Result<std::unique_ptr<DebugInfo>> DebugInfo::open(const elf::File& code, const elf::File& holder,
                                                   const elf::File* shared) {
    std::unique_ptr<Contents> contents(new Contents{code, holder});
    const auto unreadable = [](const elf::File& file) {
        return error("cannot read the DWARF in {}: {}", file.path(), dwarf_errmsg(-1));
    };
    TRY(unpack_zstd_sections(holder, contents->unpacked_sections));
    make_room_for_split_path(*contents);
    contents->dwarf.reset(dwarf_begin_elf(holder.handle(), DWARF_C_READ, nullptr));
    if (!contents->dwarf) return unreadable(holder);
    if (shared != nullptr) {
        TRY(unpack_zstd_sections(*shared, contents->unpacked_sections));
        contents->shared.reset(dwarf_begin_elf(shared->handle(), DWARF_C_READ, nullptr));
        if (!contents->shared) return unreadable(*shared);
        dwarf_setalt(contents->dwarf.get(), contents->shared.get());
    }
    return std::unique_ptr<DebugInfo>(new DebugInfo(std::move(contents)));
}

Elf_Data* DebugInfo::Contents::section_data(std::string_view short_name) const {
    const elf::Section* found = holder.section(fmt::format(".debug_{}", short_name));
    if (found == nullptr) found = holder.section(fmt::format(".zdebug_{}", short_name));
    if (found == nullptr) return nullptr;
    // libdw unpacks it, so the file's own bytes will not do.
    Elf_Data* data =
        elf_getdata(elf_getscn(holder.handle(), found - holder.sections().data()), nullptr);
    return data != nullptr && data->d_buf != nullptr ? data : nullptr;
}

Bytes DebugInfo::Contents::section(std::string_view short_name) const {
    const Elf_Data* data = section_data(short_name);
    if (data == nullptr) return {};
    return {static_cast<const std::uint8_t*>(data->d_buf), data->d_size};
}

void DebugInfo::Contents::warn(std::string_view kind, Diagnostic warning) {
    if (troubles_met.insert(kind).second) warnings.push_back(std::move(warning));
}

void DebugInfo::Contents::warn_of_damage(Dwarf_Die unit, std::string_view what) {
    const std::string cause = dwarf_errmsg(-1);
    const std::string_view name = name_of(unit);
    warn(what, error("cannot read {} of {} in the DWARF of {}: {}", what,
                     name.empty() ? "a unit" : name, holder.path(), cause)
                   .note("lines, values and inlined copies that it describes are left out"));
}

std::vector<UnitHeader>& DebugInfo::Contents::unit_headers() {
    if (headers) return *headers;
    headers.emplace();
    const Bytes info = section("info");
    Dwarf_Off offset = 0;
    while (offset < info.size()) {
        UnitHeader header;
        Dwarf_Off next = 0;
        std::size_t header_bytes = 0;
        const int state = dwarf_next_unit(dwarf.get(), offset, &next, &header_bytes, nullptr,
                                          &header.abbreviations_offset, nullptr,
                                          &header.offset_bytes, nullptr, nullptr);
        if (state > 0) break;
        std::uint8_t type = 0;
        if (state < 0 || next <= offset || next > info.size() ||
            dwarf_offdie(dwarf.get(), offset + header_bytes, &header.die) == nullptr ||
            dwarf_cu_info(header.die.cu, nullptr, &type, nullptr, nullptr, nullptr, nullptr,
                          nullptr) != 0) {
            warn("headers",
                 error("the DWARF of {} is damaged or of an unknown kind at offset {:#x} "
                       "of .debug_info",
                       holder.path(), offset)
                     .note("the units from there on are left out, with their inlined "
                           "copies, lines and values"));
            break;
        }
        header.bytes = info.subspan(offset, next - offset);
        header.is_skeleton = type == DW_UT_skeleton;
        if (type == DW_UT_compile || header.is_skeleton) headers->push_back(header);
        offset = next;
    }
    return *headers;
}

DieRef DebugInfo::Contents::root_of(Dwarf_Die unit) {
    std::uint8_t type = 0;
    if (dwarf_cu_info(unit.cu, nullptr, &type, nullptr, nullptr, nullptr, nullptr, nullptr) != 0) {
        return {};
    }
    if (type != DW_UT_skeleton) return ref_of(unit);
    const Result<Dwarf_Die> split = split_unit_of(*this, unit);
    if (split) return ref_of(*split);
    warn("split", split.take_error().note(
                      "lines, values and inlined copies that it describes are left out"));
    return {};
}

Dwarf* DebugInfo::handle() const {
    return contents_->dwarf.get();
}

std::vector<DieRef> DebugInfo::units() const {
    std::vector<DieRef> roots;
    for (const UnitHeader& header : contents_->unit_headers()) {
        if (const DieRef root = contents_->root_of(header.die)) roots.push_back(root);
    }
    return roots;
}

bool DebugInfo::has_fortran_unit() const {
    return std::ranges::any_of(contents_->unit_headers(), [](const UnitHeader& header) {
        return language_of(header.die) == SourceLanguage::fortran;
    });
}

DieRef DebugInfo::unit_at(LinkAddress address) const {
    Contents& c = *contents_;
    // .debug_aranges is quick, but clang leaves it out, and the ranges of discarded functions start
    // at 0 there and can cover real code.
    Dwarf_Die listed;
    if (!c.unit_ranges && dwarf_addrdie(handle(), address.value, &listed) != nullptr) {
        const DieRef root = c.root_of(listed);
        if (!root || code_of(root).function_at(address) != nullptr) return root;
    }
    const auto start = [](const auto& entry) { return entry.first.begin.value; };
    if (!c.unit_ranges) {
        c.unit_ranges.emplace();
        for (std::size_t i = 0; i < c.unit_headers().size(); ++i) {
            for (const model::AddressRange& range : ranges_of(c.unit_headers()[i].die)) {
                if (c.code.is_code(range.begin)) c.unit_ranges->emplace_back(range, i);
            }
        }
        // Several units may claim one function from a header. The linker kept the first one's.
        std::ranges::stable_sort(*c.unit_ranges, {}, start);
        c.unit_ranges->erase(std::ranges::unique(*c.unit_ranges).begin(), c.unit_ranges->end());
    }
    const auto after = std::ranges::upper_bound(*c.unit_ranges, address.value, {}, start);
    if (after == c.unit_ranges->begin()) return {};
    for (auto one = std::ranges::lower_bound(*c.unit_ranges, start(after[-1]), {}, start);
         one != after; ++one) {
        if (one->first.contains(address)) return c.root_of(c.unit_headers()[one->second].die);
    }
    return {};
}

const UnitCode* DebugInfo::code_at(LinkAddress address) const {
    const DieRef unit = unit_at(address);
    return unit ? &code_of(unit) : nullptr;
}

DieRef DebugInfo::function_at(LinkAddress address) const {
    const UnitCode* code = code_at(address);
    const Scope* function = code != nullptr ? code->function_at(address) : nullptr;
    return function != nullptr ? function->die : DieRef();
}

std::vector<Diagnostic> DebugInfo::take_warnings() const {
    return std::exchange(contents_->warnings, {});
}

}  // namespace upc::dwarf
