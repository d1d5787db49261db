// DWARF describes the types of every language with the same few tags, and says in attributes where
// one is not laid out as in C. To overlook one of those is to show other bytes than the value's.
#pragma once

#include <string>

#include "die.hpp"
#include "uprobe-count/model/type.hpp"

namespace upc::dwarf {

// Fortran's limit, which is the highest.
constexpr std::size_t max_rank = 15;

// Whether the entry of a type says nothing of its layout that we would overlook. Only in Fortran
// may an array's layout depend on the running program.
bool has_understood_layout(Dwarf_Die type, SourceLanguage language);

// Of a Rust enum, such as Err in a Result<T, Infallible>.
bool is_impossible_variant(Dwarf_Die variant);

// Nothing for a language that libdw does not know.
std::optional<std::uint64_t> default_lower_bound(Dwarf_Die range);
bool is_column_major(Dwarf_Die array);

// The length of each dimension, the outermost first; 0 where it is not a constant.
std::vector<std::uint64_t> dimensions_of(Dwarf_Die array);
// Whether those lengths are all that there is to know of it.
bool has_fixed_shape(Dwarf_Die array);

// flang leaves it out of a derived type's size, though the elements of an array have it.
void restore_tail_padding(Dwarf_Die record, model::Type& type);

// "real(kind=8), allocatable, dimension(:,:)"
std::string spell_fortran_type(std::optional<Dwarf_Die> type, int depth = 0);

}  // namespace upc::dwarf
