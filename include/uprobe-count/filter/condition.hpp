// The language of --filter, --where, --by and --sum. From the loosest binding to the tightest:
//
//     ||
//     &&
//     == != < <= > >= ~ !~
//     &
//     + -
//     * / %
//     !X  -X
//     KEY  KEY.MEMBER[3]  KEY(2,3)  ENUMERATOR  12  0x1f  1.5  5ms  "string"  true  false  NULL
//     (X)  log2(X)  outer(X)
//
// Unlike in C, `&` binds more tightly than a comparison.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/type.hpp"
#include "uprobe-count/model/value.hpp"

namespace upc::filter {

struct Condition {
    enum class Kind : std::uint8_t {
        literal,
        name,   // a value's key, a member of a value or, beside an enum, an enumerator
        outer,  // its operand is of another call, so its value is handed in, under `name`
        log2,
        add,
        subtract,
        multiply,
        divide,
        remainder,
        bit_and,
        equal,
        not_equal,
        less,
        less_or_equal,
        greater,
        greater_or_equal,
        matches,
        does_not_match,
        negation,
        all,
        any,
    };

    Kind kind = Kind::literal;
    model::Value literal;  // a duration is in nanoseconds
    std::string name;
    std::vector<Condition> operands;
    Span span;

    [[nodiscard]] bool is_arithmetic() const { return kind >= Kind::log2 && kind <= Kind::bit_and; }
    [[nodiscard]] bool is_comparison() const {
        return kind >= Kind::equal && kind <= Kind::greater_or_equal;
    }
    [[nodiscard]] bool is_match() const {
        return kind == Kind::matches || kind == Kind::does_not_match;
    }
};

Result<Condition> parse(const Span& where);
inline Result<Condition> parse_text(const std::string& text) {
    return parse({.text = text, .end = text.size()});
}

// g%nx is parsed as a remainder. This makes it a name wherever one of the keys is written so.
void join_components(Condition& expression, std::span<const std::string> keys);

// The pieces between the commas that are outside quotes and parentheses, trimmed, and without the
// empty ones.
std::vector<std::string_view> split_list(std::string_view text);

// A value that an expression may name. A key may be listed once for each shape that it has.
struct Key {
    std::string name;
    model::ValueShape shape;
    const model::Type* type = nullptr;  // where it is known
};

// What an expression's value is for.
enum class Use : std::uint8_t { condition, key, sum };

// Refuses unknown keys, members and enumerators, and operations that could never give a value.
Result<> check(const Condition& expression, std::span<const Key> keys, Use use = Use::condition);

// Values are found by their `name`. Arithmetic on one that is absent or unavailable is unavailable,
// and so is a comparison with it. To holds(), such a comparison is false.
model::Value evaluate(const Condition& expression, std::span<const model::Value> values);
bool holds(const Condition& condition, std::span<const model::Value> values);

// The nodes that take their values from outside: each name, and each outer() as a whole.
std::vector<const Condition*> inputs_of(const Condition& expression);

// Whether it names the key or a member of it, if only within outer().
bool mentions(const Condition& expression, std::string_view key);

// In keys, `.`, `->` and `%` are the same, and spaces do not count.
bool same_key(std::string_view a, std::string_view b);
// The steps from a key to a name, such as ".size[2]". Nothing if the name is no part of that value.
std::optional<std::string_view> path_within(std::string_view key, std::string_view name);

// The number of an enumerator, which may be written with its scopes.
const model::Enumerator* find_enumerator(const model::Enumerators* enumerators,
                                         std::string_view name);

}  // namespace upc::filter
