// Which units are worth reading?
//
// Nothing in DWARF lists a function's inlined copies, or the units that use a header. Parsing every
// entry to find out takes a second for each 100 MB. But a unit that inlines `parse` has to name it,
// so its bytes hold either that word or the offset of that word in the string table, and searching
// bytes is some thirty times quicker. A chance match only costs the reading of one unit more.
//
// The exception is a unit that refers to entries or strings elsewhere (link-time optimisation, dwz,
// split DWARF). Its abbreviations give that away, and it is always read.
#include <algorithm>
#include <array>
#include <bitset>
#include <cctype>
#include <cstring>
#include <set>

#include "debug_info_contents.hpp"

namespace upc::dwarf {
namespace {

// After this many searches, reading every unit once is the cheaper way to answer further ones.
constexpr int search_limit = 24;
// Up to here, one memchr() pass for each offset beats testing every position.
constexpr std::size_t few_offsets = 6;

std::size_t find_text(Bytes bytes, std::string_view text, std::size_t from = 0) {
    if (from >= bytes.size()) return std::string_view::npos;
    const void* found =
        ::memmem(bytes.data() + from, bytes.size() - from, text.data(), text.size());
    return found != nullptr ? static_cast<const std::uint8_t*>(found) - bytes.data()
                            : std::string_view::npos;
}

// The next place where `word` is not just the beginning of a longer one. Linkers let a string
// share the tail of another, so what precedes it says nothing.
std::size_t find_word(Bytes bytes, std::string_view word, std::size_t from = 0) {
    for (; (from = find_text(bytes, word, from)) != std::string_view::npos; ++from) {
        const std::size_t end = from + word.size();
        if (end == bytes.size() || (std::isalnum(bytes[end]) == 0 && bytes[end] != '_')) break;
    }
    return from;
}

class Offsets {
public:
    void add(std::size_t offset) {
        offsets_.insert(static_cast<std::uint32_t>(offset));
        low_halves_.set(offset & 0xffffU);
    }

    // At any alignment. The low half of a 64-bit offset matches too.
    [[nodiscard]] bool occur_in(Bytes bytes) const {
        if (bytes.size() < 4) return false;
        if (offsets_.size() <= few_offsets) {
            return std::ranges::any_of(offsets_, [&](auto one) { return occurs(one, bytes); });
        }
        for (const std::uint8_t* at = bytes.data(); at + 4 <= bytes.data() + bytes.size(); ++at) {
            const auto value = load<std::uint32_t>(at);
            if (low_halves_[value & 0xffffU] && offsets_.contains(value)) return true;
        }
        return false;
    }

private:
    static bool occurs(std::uint32_t offset, Bytes bytes) {
        // Small bytes are everywhere in DWARF, so the largest of the four is the rarest.
        std::array<std::uint8_t, 4> wanted{};
        std::memcpy(wanted.data(), &offset, 4);
        const std::size_t rarest = std::ranges::max_element(wanted) - wanted.begin();
        const std::uint8_t* const end = bytes.data() + bytes.size() - 3 + rarest;
        for (const std::uint8_t* at = bytes.data() + rarest; at < end; ++at) {
            at = static_cast<const std::uint8_t*>(std::memchr(at, wanted[rarest], end - at));
            if (at == nullptr) return false;
            if (load<std::uint32_t>(at - rarest) == offset) return true;
        }
        return false;
    }

    std::set<std::uint32_t> offsets_;
    std::bitset<65536> low_halves_;
};

Bytes tail(Bytes bytes, std::uint64_t offset) {
    return bytes.subspan(std::min<std::uint64_t>(offset, bytes.size()));
}

Bytes head(Bytes bytes, std::uint64_t size) {
    return bytes.first(std::min<std::uint64_t>(size, bytes.size()));
}

void survey(UnitHeader& unit, Bytes abbreviations) {
    if (std::exchange(unit.is_surveyed, true)) return;
    const Bytes table = tail(abbreviations, unit.abbreviations_offset);
    const std::uint8_t* at = table.data();
    const std::uint8_t* const end = at + table.size();
    const auto number = [&] {  // LEB128; 0 at the end, which ends every loop below
        std::uint64_t value = 0;
        for (unsigned shift = 0; at < end; shift += 7) {
            value |= shift < 64 ? std::uint64_t{*at & 0x7fU} << shift : 0;
            if (*at++ < 0x80) break;
        }
        return value;
    };
    while (number() != 0) {
        const std::uint64_t tag = number();
        number();  // whether it has children
        const bool is_copy = tag == DW_TAG_inlined_subroutine;
        unit.has_inlined_copies |= is_copy;
        for (;;) {
            const std::uint64_t attribute = number();
            const std::uint64_t form = number();
            if (attribute == 0) break;
            if (form == DW_FORM_implicit_const) number();
            const bool leads_to_name = attribute == DW_AT_abstract_origin ||
                                       attribute == DW_AT_specification || attribute == DW_AT_name;
            const bool is_near = (form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata) ||
                                 (form >= DW_FORM_strx1 && form <= DW_FORM_strx4) ||
                                 form == DW_FORM_strx || form == DW_FORM_strp ||
                                 form == DW_FORM_string;
            unit.names_lie_elsewhere |=
                (is_copy || tag == DW_TAG_subprogram) && leads_to_name && !is_near;
        }
    }
}

// The unit's part of .debug_str_offsets, through which clang's DWARF 5 reaches its strings.
Bytes string_offsets_of(const UnitHeader& unit, Bytes section) {
    const std::optional<std::uint64_t> base = unsigned_of(unit.die, DW_AT_str_offsets_base);
    if (!base) return {};
    if (unit.offset_bytes != 4 || *base < 8 || *base > section.size()) return section;
    return head(tail(section, *base), load<std::uint32_t>(section.data() + *base - 8));
}

// Most units that name a popular function only call it. In C, whose functions are all at the top
// level, finding that out costs a fraction of reading the unit.
bool only_declares(const UnitHeader& unit, std::span<const std::string> words) {
    if (language_of(unit.die) != SourceLanguage::c) return false;
    bool declares = false;
    for (Dwarf_Die child : Children(unit.die)) {
        if (dwarf_tag(&child) != DW_TAG_subprogram) continue;
        if (std::ranges::find(words, name_of(child)) == words.end()) continue;
        if (dwarf_hasattr(&child, DW_AT_declaration) == 0 ||
            dwarf_hasattr(&child, DW_AT_inline) != 0) {
            return false;
        }
        declares = true;
    }
    return declares;
}

// The header of the unit's line table, which lists its files.
Bytes line_header_of(const UnitHeader& unit, Bytes section) {
    const std::optional<std::uint64_t> offset = unsigned_of(unit.die, DW_AT_stmt_list);
    const Bytes table = offset ? tail(section, *offset) : Bytes();
    if (table.size() < 12 || load<std::uint32_t>(table.data()) == 0xffffffff) return table;
    const std::size_t length_at = load<std::uint16_t>(table.data() + 4) >= 5 ? 8 : 6;
    return head(table,
                length_at + 4 + std::uint64_t{load<std::uint32_t>(table.data() + length_at)});
}

}  // namespace

std::vector<DieRef> DebugInfo::units_inlining(std::span<const std::string> words) const {
    Contents& c = *contents_;
    const Bytes abbreviations = c.section("abbrev");
    const Bytes string_offsets = c.section("str_offsets");
    const bool takes_all = words.empty() || ++c.name_searches > search_limit;
    std::optional<Offsets> offsets;
    const auto names_a_word = [&](const UnitHeader& unit) {
        if (!offsets) {
            const Bytes strings = c.section("str");
            offsets.emplace();
            for (const std::string& word : words) {
                for (std::size_t at = 0;
                     (at = find_word(strings, word, at)) != std::string::npos;) {
                    offsets->add(at++);
                }
            }
        }
        const Bytes indirect = string_offsets_of(unit, string_offsets);
        return offsets->occur_in(indirect) || offsets->occur_in(unit.bytes) ||
               std::ranges::any_of(words, [&](const std::string& word) {
                   return find_word(unit.bytes, word) != std::string::npos;
               });
    };
    std::vector<DieRef> found;
    for (UnitHeader& unit : c.unit_headers()) {
        survey(unit, abbreviations);
        if (unit.is_skeleton ||
            (unit.has_inlined_copies && (takes_all || unit.names_lie_elsewhere ||
                                         (names_a_word(unit) && !only_declares(unit, words))))) {
            if (const DieRef root = c.root_of(unit.die)) found.push_back(root);
        }
    }
    return found;
}

std::vector<DieRef> DebugInfo::units_using_file(std::string_view file_name) const {
    Contents& c = *contents_;
    const std::string whole = std::string(file_name) + '\0';
    Offsets offsets;
    const Bytes strings = c.section("line_str");
    for (std::size_t at = 0; (at = find_text(strings, whole, at)) != std::string::npos; ++at) {
        // The header may point at any tail of the path that ends in the name.
        for (std::size_t start = at + 1; start-- > 0 && strings[start] != 0;) offsets.add(start);
    }
    const Bytes tables = c.section("line");
    std::vector<DieRef> found;
    for (const UnitHeader& unit : c.unit_headers()) {
        const Bytes header = line_header_of(unit, tables);
        if (find_text(header, whole) == std::string::npos && !offsets.occur_in(header)) continue;
        if (const DieRef root = c.root_of(unit.die)) found.push_back(root);
    }
    return found;
}

}  // namespace upc::dwarf
