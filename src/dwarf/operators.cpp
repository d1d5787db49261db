#include "operators.hpp"

#include <dwarf.h>

namespace upc::dwarf {

using model::Operation;
using model::Term;

std::optional<Operation> arithmetic_of(unsigned atom) {
    switch (atom) {
    case DW_OP_plus: return Operation::add;
    case DW_OP_minus: return Operation::subtract;
    case DW_OP_mul: return Operation::multiply;
    case DW_OP_div: return Operation::divide;
    case DW_OP_mod: return Operation::remainder;
    case DW_OP_and: return Operation::bit_and;
    case DW_OP_or: return Operation::bit_or;
    case DW_OP_xor: return Operation::bit_xor;
    case DW_OP_shl: return Operation::shift_left;
    case DW_OP_shr: return Operation::shift_right;
    case DW_OP_shra: return Operation::shift_right_signed;
    default: return std::nullopt;
    }
}

Term comparison(unsigned atom, const StackEntry& left, const StackEntry& right) {
    constexpr std::uint64_t sign_bit = std::uint64_t{1} << 63U;
    const std::uint64_t bias = left.kind == StackEntry::Kind::unsigned_integer ? sign_bit : 0;
    std::vector<Term> sides = {left.term.plus(bias), right.term.plus(bias)};
    if (atom == DW_OP_gt || atom == DW_OP_le) std::swap(sides[0], sides[1]);
    const bool is_equality = atom == DW_OP_eq || atom == DW_OP_ne;
    Term result = Term::apply(is_equality ? Operation::equal : Operation::less, std::move(sides));
    if (atom == DW_OP_eq || atom == DW_OP_lt || atom == DW_OP_gt) return result;
    return Term::apply(Operation::bit_xor, {std::move(result), Term::constant(1)});
}

}  // namespace upc::dwarf
