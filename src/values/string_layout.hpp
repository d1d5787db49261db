#pragma once

#include <cstdint>
#include <optional>

#include "uprobe-count/model/type.hpp"

namespace upc::values {

// How a type that holds a string leads to its characters.
struct StringLayout {
    enum class Kind : std::uint8_t {
        terminated,  // a pointer to characters that end at a NUL
        counted,     // a pointer and a length
        libcxx,      // libc++'s std::string: counted if its lowest bit is set, else within itself
    };

    Kind kind = Kind::terminated;
    std::uint64_t pointer_offset_bits = 0;
    std::uint64_t length_offset_bits = 0;
    bool is_never_null = false;  // so NULL shows that the object itself was not read
};

// Arrays of char are not among these: their characters are the value's own bytes.
std::optional<StringLayout> string_layout_of(const model::Type& type);

// At any depth of a string or a collection, with their offsets from its start.
std::optional<model::Member> first_pointer_in(const model::Type& type);
std::optional<model::Member> first_length_in(const model::Type& type);

// The same pointer and length, taken for a string.
model::Type as_counted_string(const model::Type& slice);

}  // namespace upc::values
