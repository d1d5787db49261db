#pragma once

#include "debug_info_contents.hpp"

namespace upc::dwarf {

// Must come before libdw opens a file whose units split_unit_of() will be asked about.
void make_room_for_split_path(DebugInfo::Contents& contents);

// The unit in the .dwo file that a skeleton names. Fails with where it was sought.
Result<Dwarf_Die> split_unit_of(DebugInfo::Contents& contents, Dwarf_Die skeleton);

}  // namespace upc::dwarf
