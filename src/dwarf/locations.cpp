#include "uprobe-count/dwarf/locations.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "declarations.hpp"
#include "expression.hpp"
#include "uprobe-count/base/bytes.hpp"

namespace upc::dwarf {
namespace {

using model::Gap;
using model::Location;
using model::Term;

// A variable may refer to another, and that to its frame base. A lower limit would call such a
// chain a circle, and a higher one lets a real circle multiply the work.
constexpr int max_description_depth = 4;
// Each word becomes a fragment, so more costs memory. Less would cut off a table's later elements.
constexpr std::size_t max_constant_bytes = 4096;

struct ListEntry {
    model::AddressRange range;
    std::span<const Dwarf_Op> ops;
};

// False if libdw met an entry that it cannot read, and so none of the later ones.
bool read_list(Dwarf_Attribute& attribute, std::vector<ListEntry>& entries) {
    Dwarf_Addr base = 0;
    model::AddressRange range;
    Dwarf_Op* ops = nullptr;
    std::size_t count = 0;
    std::ptrdiff_t next = 0;
    while ((next = dwarf_getlocations(&attribute, next, &base, &range.begin.value, &range.end.value,
                                      &ops, &count)) > 0) {
        entries.push_back({range, {ops, count}});
    }
    return next == 0;
}

// An entry for no instruction at all still tells a state that the code passes through there.
const ListEntry* choose(const std::vector<ListEntry>& entries, const Viewpoint& viewpoint) {
    const ListEntry* passing = nullptr;
    for (const ListEntry& entry : entries) {
        if (entry.range.contains(viewpoint.address)) return &entry;
        if (entry.range.begin != viewpoint.address || entry.range.size() != 0) continue;
        if (viewpoint.wants_earliest) return &entry;
        passing = &entry;
    }
    return passing;
}

Location unreadable() {
    return model::missing(
        Gap::other, fmt::format("described by DWARF that cannot be read ({})", dwarf_errmsg(-1)));
}

Description from_list(Dwarf_Attribute& attribute, const Viewpoint& viewpoint, int depth) {
    std::vector<ListEntry> entries;
    const bool is_whole = read_list(attribute, entries);
    if (const ListEntry* entry = choose(entries, viewpoint)) {
        return {.location = evaluate({attribute, entry->ops}, viewpoint, viewpoint.listed, depth),
                .holds_from = entry->range.begin};
    }
    if (is_whole) return {model::missing(Gap::optimised_out)};
    // This looks only into the entries that cover the address.
    Dwarf_Op* ops = nullptr;
    std::size_t count = 0;
    const int found = dwarf_getlocation_addr(&attribute, viewpoint.address.value, &ops, &count, 1);
    if (found > 0) return {evaluate({attribute, {ops, count}}, viewpoint, viewpoint.listed, depth)};
    return {found == 0 ? model::missing(Gap::optimised_out) : unreadable()};
}

Location constant_value(Dwarf_Die die) {
    Dwarf_Attribute attribute;
    Dwarf_Block block;
    if (dwarf_attr_integrate(&die, DW_AT_const_value, &attribute) == nullptr) {
        return model::missing(Gap::optimised_out);
    }
    if (dwarf_formblock(&attribute, &block) == 0) return constant_bytes(block);
    if (const char* text = dwarf_formstring(&attribute)) {
        // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it is only read
        auto* bytes = reinterpret_cast<unsigned char*>(const_cast<char*>(text));
        return constant_bytes({std::strlen(text) + 1, bytes});
    }
    const std::optional<std::uint64_t> number = constant_of(die, DW_AT_const_value);
    if (!number) return model::missing(Gap::other, "a constant in a form that cannot be read");
    const bool is_negative =
        attribute.form == DW_FORM_sdata && static_cast<std::int64_t>(*number) < 0;
    Location location = model::as_value(Term::constant(*number));
    model::append(location, model::as_value(Term::constant(is_negative ? ~0ULL : 0)), 64, 64);
    return location;
}

// DWARF 4 has these entries as an extension of GNU's.
std::optional<Dwarf_Die> call_returning_to(Dwarf_Die scope, model::LinkAddress address, int depth) {
    for (Dwarf_Die child : Children(scope)) {
        const int tag = tag_of(child);
        Dwarf_Attribute attribute;
        Dwarf_Addr returns_to = 0;
        if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site) {
            const unsigned name = tag == DW_TAG_call_site ? DW_AT_call_return_pc : DW_AT_low_pc;
            if (dwarf_formaddr(dwarf_attr(&child, name, &attribute), &returns_to) == 0 &&
                returns_to == address.value)
                return child;
        } else if (tag != DW_TAG_subprogram && depth < nesting_limit) {
            if (const auto inner = call_returning_to(child, address, depth + 1)) return inner;
        }
    }
    return std::nullopt;
}

}  // namespace

std::optional<model::Register> register_named(std::span<const Dwarf_Op> ops,
                                              const machine::Machine& machine) {
    if (ops.size() != 1 || ops.front().atom < DW_OP_reg0 || ops.front().atom > DW_OP_reg31)
        return std::nullopt;
    const unsigned number = ops.front().atom - DW_OP_reg0;
    if (number >= machine.registers().dwarf_count) return std::nullopt;
    return static_cast<model::Register>(number);
}

Location constant_bytes(const Dwarf_Block& block) {
    const Bytes bytes(block.data, std::min<std::size_t>(block.length, max_constant_bytes));
    Location location;
    for (std::size_t at = 0; at < bytes.size(); at += 8) {
        const Bytes word = bytes.subspan(at, std::min<std::size_t>(8, bytes.size() - at));
        model::append(location, model::as_value(Term::constant(load_unsigned(word))), at * 8,
                      word.size() * 8);
    }
    if (block.length > bytes.size()) {
        model::append(location, model::missing(Gap::other, "too far into a large constant"),
                      bytes.size() * 8, (block.length - bytes.size()) * 8);
    }
    return location;
}

Description describe(Dwarf_Die die, unsigned attribute, const Viewpoint& viewpoint, int depth) {
    if (depth > max_description_depth) return {model::missing(Gap::other, "described in a circle")};
    Dwarf_Attribute found;
    Dwarf_Block block;
    if (dwarf_attr_integrate(&die, attribute, &found) == nullptr) return {constant_value(die)};
    if (dwarf_formblock(&found, &block) != 0) return from_list(found, viewpoint, depth);
    // Go writes blocks, which libdw refuses since DWARF 4. A short one has an expression's bytes.
    if (found.form == DW_FORM_block1 && block.length < 128) found.form = DW_FORM_exprloc;
    Dwarf_Op* ops = nullptr;
    std::size_t count = 0;
    if (dwarf_getlocation(&found, &ops, &count) != 0) return {unreadable()};
    return {evaluate({found, {ops, count}}, viewpoint, viewpoint.single, depth), true};
}

Description locate(DieRef variable, const Viewpoint& viewpoint) {
    return describe(die_of(variable), DW_AT_location, viewpoint, 0);
}

Location locate_helper(Dwarf_Die variable, const Viewpoint& viewpoint) {
    return viewpoint.variable ? viewpoint.variable(ref_of(variable))
                              : model::missing(Gap::optimised_out);
}

std::optional<Location> locate_by_entry_values(DieRef variable, Viewpoint entry) {
    Dwarf_Die die = die_of(variable);
    Dwarf_Attribute attribute;
    std::vector<ListEntry> entries;
    if (dwarf_attr(&die, DW_AT_location, &attribute) != nullptr) read_list(attribute, entries);
    FrameRegisters none;
    for (std::uint32_t number = 0; number < entry.machine->registers().dwarf_count; ++number)
        none[static_cast<model::Register>(number)] = std::nullopt;
    entry.is_before_frame = true;
    for (const ListEntry& later : entries) {
        const bool uses_entry = std::ranges::any_of(later.ops, [](const Dwarf_Op& op) {
            return op.atom == DW_OP_entry_value || op.atom == DW_OP_GNU_entry_value;
        });
        Location location = evaluate({attribute, later.ops}, entry, none, 0);
        if (uses_entry && model::read_bits(location, 0, 8)) return location;
    }
    return std::nullopt;
}

std::optional<Term> value_passed(model::Register reg, Viewpoint viewpoint) {
    const std::optional<Dwarf_Die> call =
        call_returning_to(die_of(viewpoint.function), viewpoint.address, 0);
    if (!call) return std::nullopt;
    viewpoint.wants_number = true;
    for (Dwarf_Die parameter : Children(*call)) {
        Dwarf_Attribute place;
        Dwarf_Op* ops = nullptr;
        std::size_t count = 0;
        if (dwarf_getlocation(dwarf_attr(&parameter, DW_AT_location, &place), &ops, &count) != 0 ||
            register_named({ops, count}, *viewpoint.machine) != reg)
            continue;
        const unsigned name = has_attribute(parameter, DW_AT_call_value)
                                  ? DW_AT_call_value
                                  : DW_AT_GNU_call_site_value;
        return model::read_bits(describe(parameter, name, viewpoint, 0).location, 0, 64);
    }
    return std::nullopt;
}

std::optional<Term> static_link_of(Viewpoint viewpoint) {
    const Dwarf_Die function = die_of(viewpoint.function);
    if (!has_attribute(function, DW_AT_static_link)) return std::nullopt;
    viewpoint.wants_number = true;
    return model::read_bits(describe(function, DW_AT_static_link, viewpoint, 0).location, 0, 64);
}

std::vector<model::AddressRange> listed_ranges(DieRef variable) {
    Dwarf_Die die = die_of(variable);
    Dwarf_Attribute attribute;
    std::vector<ListEntry> entries;
    if (dwarf_attr(&die, DW_AT_location, &attribute) != nullptr) read_list(attribute, entries);
    std::vector<model::AddressRange> ranges;
    ranges.reserve(entries.size());
    for (const ListEntry& entry : entries) ranges.push_back(entry.range);
    return ranges;
}

}  // namespace upc::dwarf
