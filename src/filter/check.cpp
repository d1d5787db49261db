#include <algorithm>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/filter/condition.hpp"

namespace upc::filter {
namespace {

using Kind = Condition::Kind;
using model::ValueShape;
using Keys = std::span<const Key>;
using Shapes = std::vector<ValueShape>;

// Every shape that an operand may have. None for a name that is no key.
Shapes shapes_of(const Condition& node, Keys keys) {
    Shapes shapes;
    if (node.kind == Kind::name) {
        for (const Key& key : keys) {
            if (same_key(key.name, node.name)) shapes.push_back(key.shape);
        }
    } else if (node.kind == Kind::bit_and) {
        for (const Condition& operand : node.operands) {
            for (const ValueShape& shape : shapes_of(operand, keys)) shapes.push_back(shape);
        }
    } else if (node.kind == Kind::literal && node.literal.kind == model::Value::Kind::string) {
        shapes.push_back({ValueShape::Kind::string});
        if (node.literal.integer != 0) shapes.push_back({ValueShape::Kind::number});
    } else {
        shapes.push_back({ValueShape::Kind::number});
        if (node.literal.kind == model::Value::Kind::pointer)
            shapes.push_back({ValueShape::Kind::string});
    }
    return shapes;
}

bool may_be(const Shapes& shapes, ValueShape::Kind kind) {
    return std::ranges::any_of(shapes, [&](const ValueShape& shape) {
        return shape.kind == kind || shape.kind == ValueShape::Kind::unknown;
    });
}

void add_once(std::vector<std::string>& names, const std::string& name) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

std::string first_few(std::span<const std::string> names) {
    constexpr std::size_t shown = 12;
    return join(names.first(std::min(names.size(), shown)), ", ") +
           (names.size() > shown ? ", ..." : "");
}

Diagnostic unknown_key(const Condition& node, Keys keys) {
    std::vector<std::string> names;
    for (const Key& key : keys) add_once(names, key.name);
    return error("'{}' is not among the recorded values", node.name)
        .at(node.span)
        .note(names.empty() ? "no value is recorded" : "they are: " + first_few(names))
        .hint(did_you_mean(node.name, names)
                  .value_or(fmt::format("add it to the probe, as in 'FUNCTION {}'", node.name)));
}

// A name that is no key must be an enumerator of the other side.
Result<> check_enumerator(const Condition& node, const Shapes& other, Keys keys) {
    std::vector<std::string> names;
    for (const ValueShape& shape : other) {
        if (find_enumerator(shape.enumerators.get(), node.name) != nullptr) return {};
        if (!shape.enumerators) continue;
        for (const model::Enumerator& known : *shape.enumerators) add_once(names, known.name);
    }
    if (!names.empty()) {
        return error("the enum has no '{}'", node.name)
            .at(node.span)
            .hint(did_you_mean(node.name, names).value_or("it has " + first_few(names)));
    }
    if (may_be(other, ValueShape::Kind::aggregate))
        return {};  // nothing is known of the other side
    if (!may_be(other, ValueShape::Kind::string)) return unknown_key(node, keys);
    return unknown_key(node, keys).hint(fmt::format("a string needs quotes: \"{}\"", node.name));
}

Result<> check_scalar(const Condition& node, const Shapes& shapes) {
    if (may_be(shapes, ValueShape::Kind::number) || may_be(shapes, ValueShape::Kind::string))
        return {};
    return error("'{}' is a struct or an array, which cannot be compared", node.span.covered())
        .at(node.span)
        .hint("add the member or element to the probe as a value of its own");
}

Result<> check_pair(const Condition& node, Keys keys) {
    const Condition& left = node.operands.front();
    const Condition& right = node.operands.back();
    const Shapes left_shapes = shapes_of(left, keys);
    const Shapes right_shapes = shapes_of(right, keys);
    if (left.kind != Kind::name || !left_shapes.empty()) TRY(check(left, keys));
    if (right.kind != Kind::name || !right_shapes.empty()) TRY(check(right, keys));
    if (left_shapes.empty()) return check_enumerator(left, right_shapes, keys);
    if (right_shapes.empty()) return check_enumerator(right, left_shapes, keys);

    const auto both_may_be = [&](ValueShape::Kind kind) {
        return may_be(left_shapes, kind) && may_be(right_shapes, kind);
    };
    if (both_may_be(ValueShape::Kind::number)) return {};
    if (node.kind == Kind::bit_and) return error("'&' needs two numbers").at(node.span);
    if (both_may_be(ValueShape::Kind::string)) return {};
    return error("this compares a string with a number")
        .at(node.span)
        .hint("only strings take quotes; enumerators and numbers do not");
}

}  // namespace

Result<> check(const Condition& condition, Keys keys) {
    if (condition.is_comparison() || condition.kind == Kind::bit_and) {
        return check_pair(condition, keys);
    }
    if (condition.kind == Kind::name) {
        const Shapes shapes = shapes_of(condition, keys);
        if (shapes.empty()) return unknown_key(condition, keys);
        return check_scalar(condition, shapes);
    }
    for (const Condition& operand : condition.operands) TRY(check(operand, keys));
    return {};
}

}  // namespace upc::filter
