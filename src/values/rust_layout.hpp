// How rustc holds a value: as one scalar, as two, or as a piece of memory. That decides how it is
// returned, on every machine.
#pragma once

#include <cstdint>
#include <vector>

#include "uprobe-count/model/type.hpp"

namespace upc::values {

struct RustScalar {
    enum class Primitive : std::uint8_t { unsigned_integer, signed_integer, pointer, floating };

    std::uint64_t offset_bits = 0;
    std::uint64_t size_bits = 0;
    Primitive primitive = Primitive::unsigned_integer;
    bool is_flag = false;  // a byte that is 0 or 1, of which a register need hold only one bit
};

struct RustLayout {
    enum class Kind : std::uint8_t { scalars, memory, unknown };

    Kind kind = Kind::unknown;
    std::vector<RustScalar> scalars;  // at most two, in order
    // A `repr` attribute, which DWARF does not show, or the compiler's version could make it
    // memory.
    bool may_be_memory = false;
};

// `version` is the 63 of rustc 1.63.
RustLayout rust_layout_of(const model::Type& type, std::uint32_t version);

}  // namespace upc::values
