#include "type_layouts.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <initializer_list>

#include "declarations.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/fortran.hpp"

namespace upc::dwarf {
namespace {

bool has_any_of(Dwarf_Die die, std::initializer_list<unsigned> attributes) {
    return std::ranges::any_of(attributes, [&](unsigned one) { return has_attribute(die, one); });
}

bool is_computed(Dwarf_Die die, unsigned attribute) {
    return has_attribute(die, attribute) && !constant_of(die, attribute);
}

bool is_plain_number(Dwarf_Die type) {
    const std::uint64_t bits = unsigned_of(type, DW_AT_byte_size).value_or(0) * 8;
    if (unsigned_of(type, DW_AT_bit_size).value_or(bits) != bits) return false;
    switch (unsigned_of(type, DW_AT_encoding).value_or(DW_ATE_unsigned)) {
    case DW_ATE_address:
    case DW_ATE_boolean:
    case DW_ATE_complex_float:
    case DW_ATE_float:
    case DW_ATE_signed:
    case DW_ATE_signed_char:
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
    case DW_ATE_UCS:
    case DW_ATE_ASCII: return true;
    default: return false;
    }
}

// An Ada array that is indexed by an enumeration has an element for each name, whatever numbers the
// names were given, and its bounds are those numbers.
bool counts_in_ones(Dwarf_Die range) {
    std::optional<Dwarf_Die> index = plain_type_of(range);
    if (index && tag_of(*index) == DW_TAG_subrange_type) index = plain_type_of(*index);
    if (!index || tag_of(*index) != DW_TAG_enumeration_type) return true;
    std::optional<std::uint64_t> previous;
    for (const Dwarf_Die enumerator : Children(*index)) {
        const std::optional<std::uint64_t> number = constant_of(enumerator, DW_AT_const_value);
        if (previous && number != *previous + 1) return false;
        previous = number;
    }
    return true;
}

bool has_plain_ranges(Dwarf_Die array, bool is_fortran) {
    for (const Dwarf_Die range : Children(array)) {
        if (has_attribute(range, DW_AT_bit_stride)) return false;
        if (is_fortran) continue;
        if (tag_of(range) != DW_TAG_subrange_type || has_attribute(range, DW_AT_byte_stride) ||
            is_computed(range, DW_AT_lower_bound) || !counts_in_ones(range)) {
            return false;
        }
    }
    return true;
}

// Rust's variants hold one member each and have one number. Ada's do not.
bool has_variants(Dwarf_Die record) {
    for (const Dwarf_Die child : Children(record)) {
        if (tag_of(child) == DW_TAG_variant_part) return true;
    }
    return false;
}

// An enum has no values if none of its variants has, and a struct if one of its members has none.
bool has_no_values(Dwarf_Die entry, int& budget) {
    const int tag = tag_of(entry);
    if (--budget < 0 || tag == DW_TAG_union_type) return false;
    if (tag == DW_TAG_base_type) return name_of(entry) == "!";
    if (tag == DW_TAG_member) {
        const std::optional<Dwarf_Die> type = plain_type_of(entry);
        return type && has_no_values(*type, budget);
    }
    for (const Dwarf_Die child : Children(entry)) {
        const int kind = tag_of(child);
        if (kind == DW_TAG_variant && !has_no_values(child, budget)) return false;
        if (tag != DW_TAG_variant_part && (kind == DW_TAG_member || kind == DW_TAG_variant_part) &&
            has_no_values(child, budget))
            return true;
    }
    return tag == DW_TAG_variant_part;
}

std::optional<std::uint64_t> lower_bound_of(Dwarf_Die range) {
    return has_attribute(range, DW_AT_lower_bound) ? constant_of(range, DW_AT_lower_bound)
                                                   : default_lower_bound(range);
}

std::optional<std::uint64_t> length_of(Dwarf_Die range) {
    if (const auto count = constant_of(range, DW_AT_count)) return count;
    const std::optional<std::uint64_t> lower = lower_bound_of(range);
    const std::optional<std::uint64_t> upper = constant_of(range, DW_AT_upper_bound);
    if (!lower || !upper) return std::nullopt;
    return std::max<std::int64_t>(static_cast<std::int64_t>(*upper - *lower + 1), 0);
}

std::string spell_fortran_bounds(Dwarf_Die array) {
    if (has_attribute(array, DW_AT_rank)) return "..";
    std::vector<std::string> ranges;
    for (const Dwarf_Die range : Children(array)) {
        const auto lower = static_cast<std::int64_t>(lower_bound_of(range).value_or(1));
        std::string text = lower == 1 ? "" : fmt::format("{}:", lower);
        if (const std::optional<std::uint64_t> count = length_of(range)) {
            text += std::to_string(static_cast<std::int64_t>(lower + *count - 1));
        } else if (!has_any_of(range, {DW_AT_upper_bound, DW_AT_count})) {
            text += '*';
        }
        ranges.push_back(text.empty() ? ":" : text);
    }
    return join(ranges, ",");
}

std::string spell_fortran_record(std::string_view name) {
    constexpr std::string_view container = "__class_";
    if (name.empty()) return std::string(undescribed_fortran_type);
    if (!name.starts_with(container)) return fmt::format("type({})", name);
    // The module, the type with a capital, and letters for the attributes.
    name.remove_prefix(container.size());
    const std::size_t first = name.find_first_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (first == std::string_view::npos || name.starts_with("_STAR")) return "class(*)";
    return fmt::format("class({})", lower_case(name.substr(first, name.rfind('_') - first)));
}

}  // namespace

bool has_understood_layout(Dwarf_Die type, SourceLanguage language) {
    const bool is_fortran = language == SourceLanguage::fortran;
    const int tag = tag_of(type);
    const bool may_have_descriptor =
        is_fortran && (tag == DW_TAG_array_type || tag == DW_TAG_string_type);
    if (has_any_of(type, {DW_AT_bit_stride, DW_AT_byte_stride, DW_AT_binary_scale, DW_AT_small,
                          DW_AT_decimal_scale, DW_AT_GNU_bias, DW_AT_data_bit_offset}) ||
        unsigned_of(type, DW_AT_endianity) == DW_END_big || is_computed(type, DW_AT_byte_size) ||
        (!may_have_descriptor &&
         has_any_of(type, {DW_AT_data_location, DW_AT_allocated, DW_AT_associated, DW_AT_rank}))) {
        return false;
    }
    switch (tag) {
    case DW_TAG_base_type: return is_plain_number(type);
    case DW_TAG_array_type: return has_plain_ranges(type, is_fortran);
    case DW_TAG_string_type: return is_fortran && unsigned_of(type, DW_AT_encoding) != DW_ATE_UCS;
    case DW_TAG_pointer_type: return unsigned_of(type, DW_AT_byte_size).value_or(8) == 8;
    case DW_TAG_structure_type: return language != SourceLanguage::other || !has_variants(type);
    default: return true;
    }
}

bool is_impossible_variant(Dwarf_Die variant) {
    int budget = nesting_limit;
    return has_no_values(variant, budget);
}

std::optional<std::uint64_t> default_lower_bound(Dwarf_Die range) {
    const SourceLanguage language = language_of(range);
    if (language != SourceLanguage::other) return language == SourceLanguage::fortran ? 1 : 0;
    Dwarf_Die unit = unit_of(range);
    Dwarf_Sword bound = 0;
    if (dwarf_default_lower_bound(dwarf_srclang(&unit), &bound) != 0) return std::nullopt;
    return bound;
}

bool is_column_major(Dwarf_Die array) {
    const std::optional<std::uint64_t> order = unsigned_of(array, DW_AT_ordering);
    return order ? *order == DW_ORD_col_major : language_of(array) == SourceLanguage::fortran;
}

std::vector<std::uint64_t> dimensions_of(Dwarf_Die array) {
    std::vector<std::uint64_t> counts;
    for (const Dwarf_Die range : Children(array)) {
        if (tag_of(range) == DW_TAG_subrange_type) counts.push_back(length_of(range).value_or(0));
    }
    if (is_column_major(array)) std::ranges::reverse(counts);
    if (counts.empty()) counts.push_back(0);
    return counts;
}

bool has_fixed_shape(Dwarf_Die array) {
    for (const Dwarf_Die range : Children(array)) {
        if (has_attribute(range, DW_AT_byte_stride)) return false;
    }
    return !has_attribute(array, DW_AT_data_location) &&
           std::ranges::count(dimensions_of(array), 0) == 0;
}

void restore_tail_padding(Dwarf_Die record, model::Type& type) {
    if (string_of(unit_of(record), DW_AT_producer).find("flang") == std::string_view::npos) return;
    for (const model::Member& member : type.members) {
        const bool is_descriptor = member.type->kind == model::Type::Kind::opaque;
        type.alignment_bytes =
            std::max(type.alignment_bytes, is_descriptor ? 8 : member.type->alignment_bytes);
    }
    type.size_bytes += -type.size_bytes % type.alignment_bytes;
}

std::string spell_fortran_type(std::optional<Dwarf_Die> type, int depth) {
    if (!type || depth > nesting_limit) return "type(*)";
    const std::optional<Dwarf_Die> target = reference_of(*type, DW_AT_type);
    const auto inner = [&] { return spell_fortran_type(target, depth + 1); };
    const std::uint64_t size_bytes = unsigned_of(*type, DW_AT_byte_size).value_or(0);
    switch (tag_of(*type)) {
    case DW_TAG_string_type:
        return size_bytes == 0 || has_attribute(*type, DW_AT_string_length)
                   ? "character(len=*)"
                   : fmt::format("character(len={})", size_bytes);
    case DW_TAG_array_type:
        return fmt::format("{}{}{}, dimension({})", inner(),
                           has_attribute(*type, DW_AT_allocated) ? ", allocatable" : "",
                           has_attribute(*type, DW_AT_associated) ? ", pointer" : "",
                           spell_fortran_bounds(*type));
    case DW_TAG_pointer_type: return target ? inner() + ", pointer" : "type(c_ptr)";
    case DW_TAG_subroutine_type: return "procedure()";
    case DW_TAG_structure_type: return spell_fortran_record(name_of(*type));
    default: return name_of(*type).empty() ? inner() : std::string(name_of(*type));
    }
}

}  // namespace upc::dwarf
