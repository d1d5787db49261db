// What DWARF's operators  mean for terms.
#pragma once

#include <cstdint>
#include <optional>

#include "uprobe-count/model/location.hpp"

namespace upc::dwarf {

// An entry of a base type is kept extended to 64 bits.
struct StackEntry {
    enum class Kind : std::uint8_t { generic, signed_integer, unsigned_integer, floating };

    model::Term term;
    Kind kind = Kind::generic;
    std::uint32_t bits = 64;

    [[nodiscard]] StackEntry holding(const model::Term& other) const {
        return {other.extended_from(bits, kind == Kind::signed_integer), kind, bits};
    }
};

// Of an operator that pops two numbers, other than a comparison.
std::optional<model::Operation> arithmetic_of(unsigned atom);
model::Term comparison(unsigned atom, const StackEntry& left, const StackEntry& right);

}  // namespace upc::dwarf
