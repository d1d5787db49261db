// Where the calls of a function begin: each call passes exactly one of these places.
#pragma once

#include <string>
#include <vector>

#include "functions.hpp"

namespace upc::resolve {

struct Entries {
    std::vector<Place> places;
    std::vector<std::string> notes;
    std::string obstacle;  // why there are no places
};

// `sought_copies`: whether the function's inlined copies were looked for.
Entries entries_of(Binary& binary, const SourceFunction& function, bool sought_copies);

// The entries of the function's inlined copies.
void add_inlined_entries(Binary& binary, const SourceFunction& function, Entries& entries);

// Why a glob should pass over a function that an exact name may still ask for; empty if not.
std::string reason_to_skip(Binary& binary, const SourceFunction& function);

// A place with the function, symbol and innermost scope that hold the address.
Place place_at(const Binary& binary, Place::Kind kind, LinkAddress address);

}  // namespace upc::resolve
