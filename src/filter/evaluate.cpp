#include <algorithm>
#include <compare>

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
    std::string_view text;
    const model::Enumerators* enumerators = nullptr;

    static Evaluated of(const Value& value) {
        return {value.kind, value.integer, value.floating, value.text, value.enumerators.get()};
    }
    static Evaluated of(model::Integer number) { return {Value::Kind::signed_integer, number}; }

    [[nodiscard]] bool is_string() const {
        return kind == Value::Kind::string || kind == Value::Kind::truncated_string;
    }
    [[nodiscard]] bool is_integer() const {
        return kind != Value::Kind::unavailable && kind != Value::Kind::floating &&
               kind <= Value::Kind::null_string;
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

Evaluated evaluate(const Condition& node, Values values);

std::pair<Evaluated, Evaluated> both_sides(const Condition& node, Values values) {
    Evaluated left = evaluate(node.operands.front(), values);
    Evaluated right = evaluate(node.operands.back(), values);
    const auto try_enumerator = [](Evaluated& side, const Condition& written,
                                   const Evaluated& other) {
        if (side.kind != Value::Kind::unavailable || written.kind != Kind::name) return;
        if (const auto* found = find_enumerator(other.enumerators, written.name)) {
            side = Evaluated::of(found->number);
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
    if (left.is_string() && right.is_string()) return order_strings(left, right);
    for (Evaluated* side : {&left, &right}) {
        if (side->is_string() && side->integer != 0) *side = Evaluated::of(side->integer);  // 'x'
    }
    if ((left.is_string() && right.is_integer()) || (left.is_integer() && right.is_string())) {
        return std::partial_ordering::unordered;  // text is not NULL
    }
    if (left.is_integer() && right.is_integer()) {
        return std::pair(left.is_huge(), left.integer) <=>
               std::pair(right.is_huge(), right.integer);
    }
    const auto is_number = [](const Evaluated& side) {
        return side.is_integer() || side.kind == Value::Kind::floating;
    };
    if (is_number(left) && is_number(right)) return left.real() <=> right.real();
    return std::nullopt;
}

bool compare(const Condition& node, Values values) {
    const auto [left, right] = both_sides(node, values);
    const auto ordering = order(left, right);
    if (!ordering) return false;
    switch (node.kind) {
    case Kind::equal: return std::is_eq(*ordering);
    case Kind::not_equal: return std::is_neq(*ordering);
    case Kind::less: return std::is_lt(*ordering);
    case Kind::less_or_equal: return std::is_lteq(*ordering);
    case Kind::greater: return std::is_gt(*ordering);
    default: return std::is_gteq(*ordering);
    }
}

Evaluated evaluate(const Condition& node, Values values) {
    if (node.kind == Kind::literal) return Evaluated::of(node.literal);
    if (node.kind == Kind::name) {
        for (const Value& value : values) {
            if (same_key(value.name, node.name)) return Evaluated::of(value);
        }
        return {};
    }
    if (node.kind != Kind::bit_and) return Evaluated::of(holds(node, values) ? 1 : 0);
    const auto [left, right] = both_sides(node, values);
    if (!left.is_integer() || !right.is_integer()) return {};
    Evaluated masked = Evaluated::of(left.integer & right.integer);
    masked.enumerators = left.enumerators != nullptr ? left.enumerators : right.enumerators;
    return masked;
}

}  // namespace

bool holds(const Condition& condition, Values values) {
    const auto operand_holds = [&](const Condition& operand) { return holds(operand, values); };
    if (condition.kind == Kind::all) return std::ranges::all_of(condition.operands, operand_holds);
    if (condition.kind == Kind::any) return std::ranges::any_of(condition.operands, operand_holds);
    if (condition.kind == Kind::negation) return !operand_holds(condition.operands.front());
    if (condition.is_comparison()) return compare(condition, values);
    const Evaluated alone = evaluate(condition, values);
    return alone.is_string() || alone.integer != 0 || alone.floating != 0;
}

bool mentions(const Condition& condition, std::string_view key) {
    if (condition.kind == Kind::name) return same_key(condition.name, key);
    return std::ranges::any_of(condition.operands,
                               [&](const Condition& operand) { return mentions(operand, key); });
}

bool same_key(std::string_view a, std::string_view b) {
    const auto take = [](std::string_view& text) {
        const bool arrow = text.starts_with("->");
        const char first = arrow ? '.' : text.front();
        text.remove_prefix(arrow ? 2 : 1);
        return first;
    };
    while (!a.empty() && !b.empty()) {
        if (take(a) != take(b)) return false;
    }
    return a.empty() && b.empty();
}

const model::Enumerator* find_enumerator(const model::Enumerators* enumerators,
                                         std::string_view name) {
    if (enumerators == nullptr) return nullptr;
    if (const std::size_t scope = name.rfind("::"); scope != std::string_view::npos) {
        name.remove_prefix(scope + 2);
    }
    const auto found = std::ranges::find(*enumerators, name, &model::Enumerator::name);
    return found == enumerators->end() ? nullptr : &*found;
}

}  // namespace upc::filter
