// The rows of gfortran's line table that are not code of the line that they name.
#pragma once

#include <set>

#include "uprobe-count/resolve/binary.hpp"

namespace upc::resolve {

// Of one function. None if gfortran did not compile it.
std::set<const dwarf::LineEntry*> stray_gfortran_rows(const Binary& binary,
                                                      const dwarf::UnitCode& code,
                                                      const dwarf::Scope& function);

}  // namespace upc::resolve
