// Collections that are a pointer and a length, as model::is_sequence() knows them.
#pragma once

#include "object.hpp"

namespace upc::values {

// False too where the debug information does not tell what its elements are.
bool has_elements(const model::Type& type);

// These two are for an object that has elements. The first makes it the pointer to them, which
// leads nowhere unless there is one with the index.
void point_at_elements(Object& object, std::uint64_t index, TypeStore& types);
// Makes it an array of its length, read as `element`, of which at most `limit` are recorded.
void view_elements(Object& object, const model::Type& element, std::uint64_t limit,
                   TypeStore& types);

const model::Type& element_of(const model::Type& type);

// Has the object, or else those of its members that have elements, show the first of them.
void show_elements(Object& object, TypeStore& types);

}  // namespace upc::values
