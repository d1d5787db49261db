#pragma once

#include <string_view>
#include <unordered_map>

#include "uprobe-count/dwarf/debug_info.hpp"

namespace upc::dwarf {

using TypesByName = std::unordered_map<std::string_view, DieRef>;

// Go describes each type once in a program, under its whole name. This reads every unit.
TypesByName go_types(const DebugInfo& debug);

}  // namespace upc::dwarf
