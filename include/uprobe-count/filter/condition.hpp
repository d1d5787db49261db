// The language of --filter and --where.
//
//     CONDITION:  CONDITION || CONDITION | CONDITION && CONDITION | !CONDITION | (CONDITION)
//                 | OPERAND | OPERAND {== != < <= > >=} OPERAND
//     OPERAND:    KEY | ENUMERATOR | 12 | -0x1f | 1.5 | 5ms | "string" | true | false | NULL
//                 | OPERAND & OPERAND
//
// Unlike in C, `&` binds more tightly than a comparison.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/value.hpp"

namespace upc::filter {

struct Condition {
    enum class Kind : std::uint8_t {
        literal,
        name,  // a value's key or, beside an enum, an enumerator
        bit_and,
        equal,
        not_equal,
        less,
        less_or_equal,
        greater,
        greater_or_equal,
        negation,
        all,
        any,
    };

    Kind kind = Kind::literal;
    model::Value literal;  // a duration is in nanoseconds
    std::string name;
    std::vector<Condition> operands;
    Span span;

    [[nodiscard]] bool is_comparison() const {
        return kind >= Kind::equal && kind <= Kind::greater_or_equal;
    }
};

Result<Condition> parse(const Span& where);

// A value that a condition may name. A key may be listed once for each shape that it has.
struct Key {
    std::string name;
    model::ValueShape shape;
};

// Refuses unknown keys and enumerators, and comparisons that could never hold.
Result<> check(const Condition& condition, std::span<const Key> keys);

// Values are found by their `name`. A comparison with one that is absent or unavailable is false.
bool holds(const Condition& condition, std::span<const model::Value> values);

// Whether the condition names the key.
bool mentions(const Condition& condition, std::string_view key);

// In keys, `.` and `->` are the same.
bool same_key(std::string_view a, std::string_view b);

// The number of an enumerator, which may be written with its scopes.
const model::Enumerator* find_enumerator(const model::Enumerators* enumerators,
                                         std::string_view name);

}  // namespace upc::filter
