// What a C++ class's special member functions mean for how it is passed.
#pragma once

#include "die.hpp"

namespace upc::dwarf {

// clang says how a class is passed. For gcc it follows from the special member functions, by the
// Itanium C++ ABI's "non-trivial for the purposes of calls".
bool has_non_trivial_functions(Dwarf_Die record);

}  // namespace upc::dwarf
