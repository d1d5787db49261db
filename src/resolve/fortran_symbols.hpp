// A Fortran procedure's symbol need not say what its source calls it. An external one just gets an
// underscore, a contained one loses its host, bind(C) gives any label, and the program is MAIN__.
#pragma once

#include <span>
#include <unordered_map>

#include "uprobe-count/dwarf/names.hpp"
#include "uprobe-count/elf/file.hpp"

namespace upc::resolve {

using FortranNames = std::unordered_map<const elf::Symbol*, dwarf::FunctionName>;

// The names of all the symbols that are Fortran procedures. `debug` may be null.
FortranNames name_fortran_symbols(const elf::File& file, std::span<const elf::Symbol> symbols,
                                  const dwarf::DebugInfo* debug);

}  // namespace upc::resolve
