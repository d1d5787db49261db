#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "uprobe-count/dwarf/locations.hpp"

namespace upc::dwarf {

// Where the elements of an array are, in a language whose arrays have bounds of their own and may
// lie behind a descriptor. A Fortran string is an array of characters that counts from 1.
struct ArrayShape {
    // Each is absent where it is not known.
    struct Dimension {
        std::optional<model::Term> lower;
        std::optional<model::Term> count;
        std::optional<model::Term> stride_bytes;
        bool is_packed = true;  // it states no stride: what lies inside it follows without a gap
    };

    model::Location data;
    std::vector<Dimension> dimensions;  // the one whose elements lie closest first
    bool is_row_major = false;          // subscripts are written in the opposite order
    bool is_string = false;
    bool has_descriptor = false;
    std::optional<model::Term> exists;   // 0 if there are no elements to be found
    std::string_view absence;            // the words for that: "not allocated"
    std::optional<model::Location> gap;  // why something that DWARF describes is not known
};

// `type` is a TypeSource::array. `object` is where the variable or the member is.
ArrayShape shape_of(DieRef type, const model::Location& object, Viewpoint viewpoint);

}  // namespace upc::dwarf
