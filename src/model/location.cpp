#include "uprobe-count/model/location.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace upc::model {
namespace {

Term shifted(Operation direction, Term term, std::uint64_t bits) {
    return bits == 0 ? term : Term::apply(direction, {std::move(term), Term::constant(bits)});
}

std::optional<Term> read_fragment(const Fragment& fragment) {
    const auto width = static_cast<std::uint32_t>(fragment.size_bits);
    if (fragment.kind == Fragment::Kind::value) {
        return shifted(Operation::shift_right, fragment.term, fragment.from_bit)
            .extended_from(width, false);
    }
    const std::uint32_t skipped = fragment.from_bit % 8;
    const std::uint32_t size_bytes = std::bit_ceil((skipped + width + 7) / 8);
    if (fragment.kind != Fragment::Kind::memory || size_bytes > 8) return std::nullopt;
    Term loaded = Term::load(fragment.term.plus(fragment.from_bit / 8), size_bytes);
    return shifted(Operation::shift_right, std::move(loaded), skipped).extended_from(width, false);
}

}  // namespace

std::optional<std::uint64_t> compute(Operation operation, std::uint64_t left, std::uint64_t right) {
    const auto signed_left = static_cast<std::int64_t>(left);
    const auto signed_right = static_cast<std::int64_t>(right);
    switch (operation) {
    case Operation::add: return left + right;
    case Operation::subtract: return left - right;
    case Operation::multiply: return left * right;
    case Operation::divide:
        if (right == 0) return std::nullopt;
        return signed_right == -1 ? -left : static_cast<std::uint64_t>(signed_left / signed_right);
    case Operation::remainder: return right == 0 ? std::nullopt : std::optional(left % right);
    case Operation::bit_and: return left & right;
    case Operation::bit_or: return left | right;
    case Operation::bit_xor: return left ^ right;
    case Operation::shift_left: return right < 64 ? left << right : 0;
    case Operation::shift_right: return right < 64 ? left >> right : 0;
    case Operation::shift_right_signed: return signed_left >> std::min<std::uint64_t>(right, 63);
    case Operation::equal: return left == right ? 1 : 0;
    case Operation::less: return signed_left < signed_right ? 1 : 0;
    default: return std::nullopt;
    }
}

Term Term::load(Term address, std::uint32_t size_bytes) {
    return {.base = Base::load, .size_bytes = size_bytes, .operands = {std::move(address)}};
}

Term Term::apply(Operation operation, std::vector<Term> operands) {
    if (operands.size() == 2) {
        const Term& left = operands.front();
        const Term& right = operands.back();
        if (left.is_constant() && right.is_constant()) {
            if (const auto sum = compute(operation, left.addend, right.addend))
                return constant(*sum);
        }
        if (operation == Operation::add && left.is_constant()) return right.plus(left.addend);
        if (operation == Operation::add && right.is_constant()) return left.plus(right.addend);
        if (operation == Operation::subtract && right.is_constant())
            return left.plus(-right.addend);
    }
    return {.base = Base::operation, .operation = operation, .operands = std::move(operands)};
}

bool Term::operator==(const Term& other) const {
    return base == other.base && addend == other.addend && reg == other.reg &&
           size_bytes == other.size_bytes && operation == other.operation &&
           operands == other.operands;
}

Term Term::plus(std::uint64_t number) const {
    Term sum = *this;
    sum.addend += number;
    return sum;
}

Term Term::extended_from(std::uint32_t bits, bool is_signed) const {
    if (bits >= 64) return *this;
    if (is_signed) {
        return shifted(Operation::shift_right_signed,
                       shifted(Operation::shift_left, *this, 64 - bits), 64 - bits);
    }
    if (base == Base::load && addend == 0 && size_bytes * 8 <= bits) return *this;
    return apply(Operation::bit_and, {*this, constant((std::uint64_t{1} << bits) - 1)});
}

std::size_t Term::node_count() const {
    std::size_t count = 1;
    for (const Term& operand : operands) count += operand.node_count();
    return count;
}

std::string Fragment::reason() const {
    if (kind == Kind::implicit_pointer) return "optimised out, though what it points to is not";
    switch (gap) {
    case Gap::optimised_out: return "optimised out";
    case Gap::only_at_entry: return "optimised out after the function's entry";
    case Gap::not_set_yet: return "not set yet";
    case Gap::vector_register:
    case Gap::float_register: return fmt::format("in %{}, which the kernel cannot fetch", detail);
    case Gap::thread_local_storage: return "thread-local, which the kernel cannot fetch";
    case Gap::other: break;
    }
    return detail;
}

Location in_memory(Term address) {
    return {{.kind = Fragment::Kind::memory, .term = std::move(address)}};
}

Location as_value(Term bits) {
    return {{.kind = Fragment::Kind::value, .size_bits = 64, .term = std::move(bits)}};
}

Location missing(Gap gap, std::string detail) {
    return {{.gap = gap, .detail = std::move(detail)}};
}

Location slice(const Location& location, std::uint64_t offset_bits, std::uint64_t size_bits) {
    Location part;
    const std::uint64_t end = offset_bits + size_bits;
    std::uint64_t next = offset_bits;
    for (const Fragment& fragment : location) {
        const std::uint64_t from = std::max(fragment.offset_bits, next);
        const std::uint64_t to = std::min(fragment.offset_bits + fragment.size_bits, end);
        if (from >= to) continue;
        if (from > next)
            part.push_back({.offset_bits = next - offset_bits, .size_bits = from - next});
        Fragment& cut = part.emplace_back(fragment);
        cut.from_bit += from - fragment.offset_bits;
        cut.offset_bits = from - offset_bits;
        cut.size_bits = to - from;
        next = to;
    }
    if (next < end) part.push_back({.offset_bits = next - offset_bits, .size_bits = end - next});
    return part;
}

void append(Location& whole, const Location& part, std::uint64_t offset_bits,
            std::uint64_t size_bits) {
    for (Fragment& fragment : slice(part, 0, size_bits)) {
        fragment.offset_bits += offset_bits;
        whole.push_back(std::move(fragment));
    }
}

std::optional<Term> read_bits(const Location& location, std::uint64_t offset_bits,
                              std::uint64_t size_bits) {
    std::optional<Term> whole;
    for (const Fragment& fragment : slice(location, offset_bits, size_bits)) {
        const std::optional<Term> bits = read_fragment(fragment);
        if (!bits) return std::nullopt;
        Term placed = shifted(Operation::shift_left, *bits, fragment.offset_bits);
        whole = whole ? Term::apply(Operation::bit_or, {*whole, placed}) : placed;
    }
    return whole;
}

std::optional<Term> address_of(const Location& location) {
    if (location.size() != 1) return std::nullopt;
    const Fragment& only = location.front();
    if (only.kind != Fragment::Kind::memory || only.offset_bits != 0 || only.from_bit % 8 != 0) {
        return std::nullopt;
    }
    return only.term.plus(only.from_bit / 8);
}

}  // namespace upc::model
