// Small helpers over libdw's entries, for the files of this module. None fails: what is absent or
// damaged reads as nothing.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "uprobe-count/dwarf/debug_info.hpp"
#include "uprobe-count/model/address.hpp"

namespace upc::dwarf {

// Deeper than any compiler nests entries. It bounds recursion over damaged or circular DWARF.
constexpr int nesting_limit = 200;

inline DieRef ref_of(const Dwarf_Die& die) {
    return {die.addr, die.cu};
}

inline Dwarf_Die die_of(DieRef ref) {
    return {.addr = ref.address, .cu = ref.unit};
}

inline int tag_of(Dwarf_Die die) {
    return dwarf_tag(&die);
}

// These follow DW_AT_abstract_origin and DW_AT_specification.
std::string_view string_of(Dwarf_Die die, unsigned attribute);
std::optional<std::uint64_t> unsigned_of(Dwarf_Die die, unsigned attribute);
std::optional<Dwarf_Die> reference_of(Dwarf_Die die, unsigned attribute);
bool has_attribute(Dwarf_Die die, unsigned attribute);
bool flag_of(Dwarf_Die die, unsigned attribute);
std::string_view name_of(Dwarf_Die die);
std::string_view linkage_name_of(Dwarf_Die die);

// The end of the chain of DW_AT_abstract_origin; the entry itself if it has none.
Dwarf_Die origin_of(Dwarf_Die die);
// The entry that stands inside the namespace or class, for a definition or a copy outside it.
Dwarf_Die declaration_entry(Dwarf_Die die);
Dwarf_Die unit_of(Dwarf_Die die);

// The path that DW_AT_decl_file or DW_AT_call_file means, as its line table spells it; or null.
// Use this in place of dwarf_decl_file(), which fails an assertion in a split unit, takes the table
// of the wrong unit when the attribute is inherited across units, and refuses DWARF 5's file 0.
const char* file_of(Dwarf_Die die, unsigned attribute);

// That of the entry's unit. The partial units that dwz makes state none.
enum class SourceLanguage : std::uint8_t { c, cxx, rust, go, fortran, other, unstated };
SourceLanguage language_of(Dwarf_Die die);
// After link-time optimisation, a function's code may be in a unit of another language.
SourceLanguage written_language_of(Dwarf_Die die);

// The entry's code, in the order that it lists it, without empty ranges.
std::vector<model::AddressRange> ranges_of(Dwarf_Die die);

// for (Dwarf_Die child : Children(parent))
class Children {
public:
    struct End {};
    class Iterator {
    public:
        explicit Iterator(Dwarf_Die parent) : state_(dwarf_child(&parent, &die_)) {}
        Dwarf_Die operator*() const { return die_; }
        void operator++() { state_ = dwarf_siblingof(&die_, &die_); }
        bool operator!=(End /*end*/) const { return state_ == 0; }

    private:
        Dwarf_Die die_{};
        int state_;
    };

    explicit Children(Dwarf_Die parent) : parent_(parent) {}
    [[nodiscard]] Iterator begin() const { return Iterator(parent_); }
    [[nodiscard]] static End end() { return {}; }

private:
    Dwarf_Die parent_;
};

// The entries that enclose this one, from its unit inwards.
std::vector<Dwarf_Die> parents_of(Dwarf_Die die);
// The function in whose body this one is defined, unless a class lies between them.
std::optional<Dwarf_Die> enclosing_function_of(Dwarf_Die function);

}  // namespace upc::dwarf
