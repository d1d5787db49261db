// A function of the source, with every piece of machine code that the compiler made of it.
#pragma once

#include <string>
#include <vector>

#include "function_table.hpp"
#include "uprobe-count/resolve/target.hpp"

namespace upc::resolve {

struct InlinedCopy {
    const dwarf::UnitCode* code = nullptr;
    const dwarf::Scope* scope = nullptr;
};

struct SourceFunction {
    dwarf::FunctionName name;
    std::string row_name;  // with signature, version or file where others share the name
    std::string spelling;  // the same, as a probe
    std::vector<const NamedSymbol*> bodies;  // one for each address, the best known first
    std::vector<InlinedCopy> copies;
    bool is_named_piece = false;  // the user gave the symbol of a clone, part or thunk
};

// By name. Empty if nothing matches.
std::vector<SourceFunction> find_functions(Binary& binary, const spec::Point& point,
                                           bool with_inlined_copies);

// The same with a function for each of the names that one piece of code goes by.
std::vector<SourceFunction> find_aliases(Binary& binary, const spec::Point& point,
                                         bool with_inlined_copies);

// The name that a row of the function at this address would have, or "0x1234".
std::string row_name_at(Binary& binary, LinkAddress address);

// The function's DWARF, for a body or else a copy.
dwarf::DieRef describing_entry(const Binary& binary, const SourceFunction& function);

}  // namespace upc::resolve
