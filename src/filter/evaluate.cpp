#include <algorithm>
#include <bit>
#include <cmath>
#include <compare>

#include "names.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/filter/condition.hpp"

namespace upc::filter {
namespace {

using Kind = Condition::Kind;
using model::Value;
using Values = std::span<const Value>;

// An operand's value. It is small, because a condition is tested once for every call.
struct Evaluated {
    Value::Kind kind = Value::Kind::unavailable;
    model::Integer integer = 0;
    double floating = 0;
    std::string_view text;  // of an unavailable one, the reason
    const model::Enumerators* enumerators = nullptr;

    static Evaluated of(const Value& value) {
        return {value.kind, value.integer, value.floating, value.text, value.enumerators.get()};
    }
    static Evaluated of(model::Integer number) { return {Value::Kind::signed_integer, number}; }
    static Evaluated of_real(long double number) {
        return {.kind = Value::Kind::floating, .floating = static_cast<double>(number)};
    }
    static Evaluated none(std::string_view why) { return {.text = why}; }

    [[nodiscard]] bool is_string() const {
        return kind == Value::Kind::string || kind == Value::Kind::truncated_string;
    }
    [[nodiscard]] bool is_integer() const {
        return kind != Value::Kind::unavailable && kind != Value::Kind::floating &&
               kind <= Value::Kind::null_string;
    }
    [[nodiscard]] bool is_number() const { return is_integer() || kind == Value::Kind::floating; }
    // The literal 'x' is a string or a number, whichever is wanted.
    [[nodiscard]] Evaluated as_number() const {
        return is_string() && integer != 0 ? of(integer) : *this;
    }
    // An unsigned number of 2^127 or more is held as a negative one.
    [[nodiscard]] bool is_huge() const {
        return integer < 0 &&
               (kind == Value::Kind::unsigned_integer || kind == Value::Kind::hexadecimal);
    }
    [[nodiscard]] long double real() const {
        if (kind == Value::Kind::floating) return floating;
        return is_huge() ? static_cast<long double>(static_cast<model::UnsignedInteger>(integer))
                         : static_cast<long double>(integer);
    }
};

Evaluated compute(const Condition& node, Values values);

// Null if there is no such member. Where a whole struct is unavailable, that stands for its
// members.
const Value* member_of(const Value& whole, std::string_view path) {
    const Value* value = &whole;
    while (!path.empty() && value->kind != Value::Kind::unavailable) {
        const PathStep step = take_step(path);
        const std::vector<Value>& children = value->children;
        auto child =
            std::ranges::find_if(children, [&](auto& one) { return step.names(one.name); });
        if (value->kind == Value::Kind::array && step.index && *step.index < children.size())
            child = children.begin() + static_cast<std::ptrdiff_t>(*step.index);
        if (child == children.end()) return nullptr;
        value = &*child;
    }
    return value;
}

const Value* find_value(std::string_view name, Values values) {
    for (const Value& value : values) {
        if (same_key(value.name, name)) return &value;
    }
    for (const Value& value : values) {
        const std::optional<std::string_view> path = path_within(value.name, name);
        if (const Value* member = path ? member_of(value, *path) : nullptr) return member;
    }
    return nullptr;
}

std::optional<Evaluated> length_named(std::string_view name, Values values) {
    const std::size_t dot = name.find_last_of(".>");
    if (dot == std::string_view::npos || dot == 0 || !PathStep{name.substr(dot + 1)}.names_length())
        return std::nullopt;
    const Value* whole = find_value(name.substr(0, name[dot] == '>' ? dot - 1 : dot), values);
    if (whole == nullptr || whole->kind != Value::Kind::array) return std::nullopt;
    return Evaluated::of(whole->integer);
}

std::pair<Evaluated, Evaluated> both_sides(const Condition& node, Values values) {
    Evaluated left = compute(node.operands.front(), values);
    Evaluated right = compute(node.operands.back(), values);
    const auto try_enumerator = [](Evaluated& side, const Condition& written, Evaluated& other) {
        if (side.kind != Value::Kind::unavailable || written.kind != Kind::name) return;
        if (const auto* found = find_enumerator(other.enumerators, written.name)) {
            side = Evaluated::of(found->number);
            if (other.kind == Value::Kind::structure) other.kind = Value::Kind::enumerator;
        }
    };
    try_enumerator(left, node.operands.front(), right);
    try_enumerator(right, node.operands.back(), left);
    return {left, right};
}

// A string that was cut short goes on past what was read, so only a difference before that, or
// the other's end, orders the two.
std::optional<std::partial_ordering> order_strings(const Evaluated& left, const Evaluated& right) {
    const bool left_cut = left.kind == Value::Kind::truncated_string;
    const bool right_cut = right.kind == Value::Kind::truncated_string;
    const std::size_t common = std::min(left.text.size(), right.text.size());
    const auto start = left.text.substr(0, common) <=> right.text.substr(0, common);
    if (std::is_neq(start)) return start;
    const bool left_goes_on = left_cut || left.text.size() > common;
    const bool right_goes_on = right_cut || right.text.size() > common;
    if (left_goes_on && right_goes_on) return std::nullopt;
    return left_goes_on <=> right_goes_on;
}

std::optional<std::partial_ordering> order(Evaluated left, Evaluated right) {
    const auto is_text = [](const Evaluated& side) {
        return side.is_string() || side.kind == Value::Kind::character;
    };
    // Beside a character, an enumerator is a number, as in C.
    const auto spells = [](const Evaluated& string, const Evaluated& other) {
        return string.as_number().is_string() && other.kind == Value::Kind::enumerator;
    };
    if ((is_text(left) && is_text(right)) || spells(left, right) || spells(right, left))
        return order_strings(left, right);
    left = left.as_number();
    right = right.as_number();
    if ((left.is_string() && right.is_integer()) || (left.is_integer() && right.is_string())) {
        return std::partial_ordering::unordered;  // text is not NULL
    }
    if (left.is_integer() && right.is_integer()) {
        return std::pair(left.is_huge(), left.integer) <=>
               std::pair(right.is_huge(), right.integer);
    }
    if (left.is_number() && right.is_number()) return left.real() <=> right.real();
    return std::nullopt;
}

std::optional<bool> compare(const Condition& node, Values values) {
    const auto [left, right] = both_sides(node, values);
    const auto ordering = order(left, right);
    if (!ordering) return std::nullopt;
    switch (node.kind) {
    case Kind::equal: return std::is_eq(*ordering);
    case Kind::not_equal: return std::is_neq(*ordering);
    case Kind::less: return std::is_lt(*ordering);
    case Kind::less_or_equal: return std::is_lteq(*ordering);
    case Kind::greater: return std::is_gt(*ordering);
    default: return std::is_gteq(*ordering);
    }
}

// Nothing where there is no text, or the answer lies in the part of it that was not read.
std::optional<bool> match(const Condition& node, Values values) {
    const Evaluated subject = compute(node.operands.front(), values);
    if (subject.kind == Value::Kind::unavailable || (!subject.is_string() && subject.text.empty()))
        return std::nullopt;
    const std::string& pattern = node.operands.back().literal.text;
    const std::string_view text = subject.text.substr(0, subject.text.find('\0'));
    const bool matches = glob_matches(pattern, std::string(text));
    const bool is_whole =
        subject.kind != Value::Kind::truncated_string && text.size() == subject.text.size();
    if (is_whole || (matches && pattern.ends_with('*') && !pattern.ends_with("\\*")))
        return matches;
    const std::size_t plain =
        std::min({pattern.find_first_of("*?[\\"), pattern.size(), text.size()});
    const bool differs = plain == pattern.size() || !text.starts_with(pattern.substr(0, plain));
    return differs ? std::optional(false) : std::nullopt;
}

Evaluated floor_log2(const Evaluated& number) {
    if (number.real() == 0 || std::isinf(number.floating) || std::isnan(number.floating))
        return Evaluated::of_real(std::log2(number.real()));
    if (number.real() < 0) return Evaluated::none("log2 of a negative number");
    if (!number.is_integer()) return Evaluated::of(std::ilogb(number.floating));
    const auto bits = static_cast<model::UnsignedInteger>(number.integer);
    const auto high = static_cast<std::uint64_t>(bits >> 64U);
    const int width = high != 0
                          ? 64 + static_cast<int>(std::bit_width(high))
                          : static_cast<int>(std::bit_width(static_cast<std::uint64_t>(bits)));
    return Evaluated::of(width - 1);
}

// For signed factors clang on arm64 calls __muloti4, which libgcc lacks.
bool product_overflows(model::Integer left, model::Integer right, model::Integer& product) {
    using Bits = model::UnsignedInteger;
    const auto with_sign = [](Bits bits, bool is_negative) { return is_negative ? -bits : bits; };
    const bool is_negative = (left < 0) != (right < 0);
    Bits magnitude = 0;
    const bool overflows =
        __builtin_mul_overflow(with_sign(left, left < 0), with_sign(right, right < 0), &magnitude);
    product = static_cast<model::Integer>(with_sign(magnitude, is_negative));
    return overflows || (product != 0 && (product < 0) != is_negative);
}

// Nothing if the result does not fit.
std::optional<model::Integer> apply_exactly(Kind kind, model::Integer left, model::Integer right) {
    model::Integer result = 0;
    bool overflows = false;
    if (kind == Kind::add) {
        overflows = __builtin_add_overflow(left, right, &result);
    } else if (kind == Kind::subtract) {
        overflows = __builtin_sub_overflow(left, right, &result);
    } else if (kind == Kind::multiply || (kind == Kind::divide && right == -1)) {
        overflows = product_overflows(left, right, result);
    } else if (right != -1) {
        result = kind == Kind::divide ? left / right : left % right;
    }
    return overflows ? std::nullopt : std::optional(result);
}

long double apply_roughly(Kind kind, long double left, long double right) {
    switch (kind) {
    case Kind::add: return left + right;
    case Kind::subtract: return left - right;
    case Kind::multiply: return left * right;
    case Kind::divide: return left / right;
    default: return std::fmod(left, right);
    }
}

// Integers have 128 bits. A result that needs more is a float, which is near it, where one that
// wrapped round would not be.
Evaluated calculate(const Condition& node, Values values) {
    auto [left, right] = node.kind == Kind::log2
                             ? std::pair(compute(node.operands.front(), values), Evaluated::of(0))
                             : both_sides(node, values);
    for (Evaluated* side : {&left, &right}) {
        *side = side->as_number();
        if (side->kind == Value::Kind::unavailable) return *side;
        if (!side->is_number()) return Evaluated::none("not a number");
    }
    if (node.kind == Kind::log2) return floor_log2(left);
    const bool are_integers = left.is_integer() && right.is_integer();
    if (node.kind == Kind::bit_and) {
        if (!are_integers) return Evaluated::none("not an integer");
        Evaluated masked = Evaluated::of(left.integer & right.integer);
        masked.enumerators = left.enumerators != nullptr ? left.enumerators : right.enumerators;
        return masked;
    }
    if ((node.kind == Kind::divide || node.kind == Kind::remainder) && right.real() == 0)
        return Evaluated::none("division by zero");
    if (are_integers && !left.is_huge() && !right.is_huge()) {
        if (const auto exact = apply_exactly(node.kind, left.integer, right.integer))
            return Evaluated::of(*exact);
    }
    return Evaluated::of_real(apply_roughly(node.kind, left.real(), right.real()));
}

// Of a comparison, a match or a value that stands alone. Nothing if what was read does not tell.
std::optional<bool> test(const Condition& node, Values values) {
    if (node.is_comparison()) return compare(node, values);
    if (node.is_match()) {
        const std::optional<bool> matches = match(node, values);
        return matches ? std::optional(*matches == (node.kind == Kind::matches)) : std::nullopt;
    }
    const Evaluated alone = compute(node, values);
    if (alone.kind == Value::Kind::unavailable) return std::nullopt;
    return alone.is_string() || alone.integer != 0 || alone.floating != 0;
}

// A condition as a value. Were an unknown one false, a sum of it would be too low and seem exact.
std::optional<bool> truth_of(const Condition& node, Values values) {
    if (node.kind == Kind::negation) {
        const std::optional<bool> inner = truth_of(node.operands.front(), values);
        return inner ? std::optional(!*inner) : std::nullopt;
    }
    if (node.kind != Kind::all && node.kind != Kind::any) return test(node, values);
    const bool decisive = node.kind == Kind::any;
    const std::optional<bool> left = truth_of(node.operands.front(), values);
    const std::optional<bool> right = truth_of(node.operands.back(), values);
    if (left == decisive || right == decisive) return decisive;
    return left && right ? std::optional(!decisive) : std::nullopt;
}

Evaluated compute(const Condition& node, Values values) {
    if (node.kind == Kind::literal) return Evaluated::of(node.literal);
    if (node.is_arithmetic()) return calculate(node, values);
    if (node.name.empty()) {
        const std::optional<bool> truth = truth_of(node, values);
        if (!truth) return Evaluated::none("depends on a value that was not read");
        return {Value::Kind::boolean, *truth ? 1 : 0};
    }
    if (const Value* value = find_value(node.name, values)) return Evaluated::of(*value);
    if (const std::optional<Evaluated> length = length_named(node.name, values)) return *length;
    return Evaluated::none(node.kind == Kind::outer ? "no enclosing call recorded it"
                                                    : "not recorded");
}

}  // namespace

bool holds(const Condition& condition, Values values) {
    const auto operand_holds = [&](const Condition& operand) { return holds(operand, values); };
    if (condition.kind == Kind::all) return std::ranges::all_of(condition.operands, operand_holds);
    if (condition.kind == Kind::any) return std::ranges::any_of(condition.operands, operand_holds);
    if (condition.kind == Kind::negation) return !operand_holds(condition.operands.front());
    return test(condition, values).value_or(false);
}

Value evaluate(const Condition& expression, Values values) {
    if (!expression.name.empty()) {
        if (const Value* value = find_value(expression.name, values)) return *value;
    }
    const Evaluated result = compute(expression, values);
    return {result.kind, result.integer, result.floating, std::string(result.text)};
}

}  // namespace upc::filter
