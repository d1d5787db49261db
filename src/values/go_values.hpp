// Go's built-in types that stand for something else: interfaces, strings and slices.
#pragma once

#include <optional>
#include <vector>

#include "object.hpp"
#include "uprobe-count/dwarf/locations.hpp"
#include "uprobe-count/resolve/binary.hpp"

namespace upc::values {

bool is_go_slice(const model::Type& type);

bool is_go_interface(const model::Type& type);
// `any`, which has no methods.
bool is_empty_go_interface(const model::Type& type);

// The address of the descriptor of the type that an interface holds, from its first word.
model::Term go_dynamic_type(const model::Type& interface, const model::Term& first_word);

// Makes a string of a slice of bytes, or of a pointer to one or to a string. False for the rest.
bool read_go_bytes_as_string(Object& object, TypeStore& types);

// A wrapper that holds a copy of its method gets a pointer to the receiver, or a struct that embeds
// it. These are the steps from there to the receiver; none for any other parameter or function.
std::vector<spec::Access> steps_to_go_receiver(const resolve::Binary& binary,
                                               model::LinkAddress entry, const model::Type& passed,
                                               const Span& where);

// Go splits a small struct, slice or string into its scalars and drops those that it does not use.
// Its DWARF then describes the rest as if they were the first, or the only one as the whole.
model::Location whole_go_value(const dwarf::Viewpoint& viewpoint, dwarf::DieRef variable,
                               const model::Type& type, const dwarf::Description& description);
model::Location unplaced_go_parts();

}  // namespace upc::values
