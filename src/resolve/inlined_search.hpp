#pragma once

#include <span>
#include <vector>

#include "functions.hpp"

namespace upc::resolve {

// The copies that share one abstract entry. A function from a header has one in each unit.
struct InlinedFunction {
    dwarf::DieRef origin;
    dwarf::FunctionName name;
    const NamedSymbol* body = nullptr;  // a matched symbol whose DWARF has the same origin
    Match match = Match::none;          // none for a mere namesake
    std::vector<InlinedCopy> copies;
};

// What was inlined of the functions that match, of the matched symbols, and of their namesakes.
std::vector<InlinedFunction> find_inlined(Binary& binary, const NamePattern& pattern,
                                          std::span<const NamedSymbol* const> matched);

}  // namespace upc::resolve
