// Where parameters are at a function's first instruction, and results at its `ret`. At both, %sp
// points at the return address.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "uprobe-count/model/location.hpp"
#include "uprobe-count/model/type.hpp"

namespace upc::arch {

enum class Convention : std::uint8_t {
    system_v,
    // Before version 18, clang passes an __int128 as two longs, even if that splits it between a
    // register and the stack.
    system_v_old_clang,
    go_registers,
    go_stack,
    rust,  // unstable: only the results of the simplest types are known
};

struct Signature {
    std::vector<const model::Type*> parameters;
    std::vector<const model::Type*> results;  // more than one only in Go
};

// A location for each. One is absent where it depends on a type whose layout is unknown.
struct CallLayout {
    std::vector<std::optional<model::Location>> parameters;
    std::vector<std::optional<model::Location>> results;
};

CallLayout lay_out_call(Convention convention, const Signature& signature);

// Go's DWARF has a piece for each scalar of a struct, and leaves out or repeats the padding between
// them. This puts each piece where its scalar is.
model::Location realign_go_pieces(const model::Location& pieces, const model::Type& type);

// Counts from 0, and takes every argument for an integer or a pointer.
model::Location nth_integer_argument(Convention convention, std::uint32_t index);

}  // namespace upc::arch
