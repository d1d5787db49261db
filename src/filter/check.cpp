#include <algorithm>

#include "names.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/model/sequence.hpp"
#include "uprobe-count/model/tagged_union.hpp"

namespace upc::filter {
namespace {

using Kind = Condition::Kind;
using model::Type;
using model::ValueShape;
using Keys = std::span<const Key>;
using Shapes = std::vector<ValueShape>;

constexpr std::size_t max_listed = 12;

// As a value lists them: with those of its bases and anonymous members. A damaged type may reach
// one base in very many ways.
void collect_members(const Type& type, std::vector<const model::Member*>& members, int& budget) {
    for (const model::Member& member : type.members) {
        if (--budget < 0) return;
        member.name.empty() ? collect_members(*member.type, members, budget)
                            : members.push_back(&member);
    }
}

Result<const Type*> type_after(const Type& type, const PathStep& step) {
    if (step.index && type.kind == Type::Kind::array && !type.element->is_character) {
        if (*step.index < type.count || type.count == 0) return type.element;
        return error("only {} of it were recorded", plural(type.count, "element"));
    }
    std::vector<const model::Member*> members;
    int budget = 4096;
    collect_members(type, members, budget);
    std::vector<std::string> names;
    for (const model::Member* member : members) {
        if (member->name == model::tag_member_name) continue;
        // The one field of Some(x) stands for the variant.
        const std::vector<model::Member>& fields = member->type->members;
        const bool is_wrapper =
            model::is_tagged_union(type) && fields.size() == 1 && fields.front().name == "__0";
        if (step.names(member->name)) return is_wrapper ? fields.front().type : member->type;
        add_once(names, member->name);
    }
    if (names.empty() || step.member.empty()) return nullptr;
    return error("{} has no member '{}'", type.name, step.member)
        .hint(did_you_mean(step.member, names)
                  .value_or("its members are " + list_some(names, max_listed)));
}

// Nothing if the name is no part of what was recorded, as when it lies behind a pointer.
Result<std::optional<ValueShape>> shape_within(const Key& key, std::string_view name) {
    std::optional<std::string_view> path = path_within(key.name, name);
    if (!path) return std::nullopt;
    if (path->empty() || key.shape.kind == ValueShape::Kind::unknown) return key.shape;
    if (key.shape.kind != ValueShape::Kind::aggregate) return std::nullopt;
    const Type* type = key.type;
    while (type != nullptr && !path->empty()) {
        const PathStep step = take_step(*path);
        const bool is_sequence = model::is_sequence(*type);
        if ((is_sequence || type->kind == Type::Kind::array) && step.names_length() &&
            path->empty())
            return ValueShape{ValueShape::Kind::number};
        if (is_sequence && step.index) return ValueShape();
        TRY_ASSIGN(type, type_after(*type, step));
        if (type == nullptr) return std::nullopt;
    }
    if (type != nullptr && model::is_tagged_union(*type))
        return ValueShape{ValueShape::Kind::aggregate, type->enumerators};
    // Whether a pointer, an array or a struct is a string is for the recipe to say.
    const bool is_number =
        type != nullptr && (type->is_integral() || type->kind == Type::Kind::floating);
    return is_number ? ValueShape{ValueShape::Kind::number, type->enumerators} : ValueShape();
}

// Every shape that an operand may have. None for a name that is no key.
Shapes shapes_of(const Condition& node, Keys keys) {
    Shapes shapes;
    if (node.kind == Kind::outer) return shapes_of(node.operands.front(), keys);
    if (node.kind == Kind::name) {
        for (const Key& key : keys) {
            const auto shape = shape_within(key, node.name);
            if (shape && *shape) shapes.push_back(**shape);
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

// Of an enum with data, which can be compared with the names of its variants.
bool has_variants(const Shapes& shapes) {
    return std::ranges::any_of(shapes, [](const ValueShape& shape) {
        return shape.kind == ValueShape::Kind::aggregate && shape.enumerators;
    });
}

Diagnostic unknown_key(const Condition& node, Keys keys) {
    std::vector<std::string> names;
    for (const Key& key : keys) {
        if (const auto shape = shape_within(key, node.name); !shape)
            return shape.take_error().at(node.span);
        add_once(names, key.name);
    }
    return error("'{}' is not among the recorded values", node.name)
        .at(node.span)
        .note(names.empty() ? "no value is recorded" : "they are: " + list_some(names, max_listed))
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
            .hint(
                did_you_mean(node.name, names).value_or("it has " + list_some(names, max_listed)));
    }
    if (may_be(other, ValueShape::Kind::aggregate))
        return {};  // nothing is known of the other side
    if (!may_be(other, ValueShape::Kind::string)) return unknown_key(node, keys);
    return unknown_key(node, keys).hint(fmt::format("a string needs quotes: \"{}\"", node.name));
}

Result<> check_scalar(const Condition& node, const Shapes& shapes) {
    if (may_be(shapes, ValueShape::Kind::number) || may_be(shapes, ValueShape::Kind::string))
        return {};
    if (has_variants(shapes)) {
        const model::Enumerators& variants =
            *std::ranges::find_if(shapes, [](const ValueShape& one) {
                 return !!one.enumerators;
             })->enumerators;
        return error("'{}' is an enum with data, which only a variant's name can be compared with",
                     node.span.covered())
            .at(node.span)
            .hint(fmt::format("write {0} == {1} for the variant, and {0}.{1} for its data",
                              node.span.covered(),
                              variants.empty() ? "NAME" : variants.back().name));
    }
    return error("'{}' is a struct or an array, which cannot be compared", node.span.covered())
        .at(node.span)
        .hint("name one of its members or elements, as in point.x or items[0]");
}

Result<> check_number(const Condition& node, Keys keys) {
    if (may_be(shapes_of(node, keys), ValueShape::Kind::number)) return {};
    return error("'{}' is not a number", node.span.covered())
        .at(node.span)
        .hint("arithmetic and sums take numbers, or a struct's members that are numbers");
}

Result<> check_match(const Condition& node, Keys keys) {
    const Condition& subject = node.operands.front();
    const Condition& pattern = node.operands.back();
    const Shapes shapes = shapes_of(subject, keys);
    TRY(check(subject, keys, has_variants(shapes) ? Use::key : Use::condition));
    if (pattern.literal.kind != model::Value::Kind::string) {
        return error("a pattern must be a string in quotes")
            .at(pattern.span)
            .hint(R"(write it as in text ~ "UPDATE*")");
    }
    // An enumerator has a name, and so has the address of a symbol, which may be an untyped word.
    const auto has_name = [&](const Key& key) {
        return key.type != nullptr && key.type->size_bytes == 8 && !key.type->is_signed &&
               mentions(subject, key.name);
    };
    if (may_be(shapes, ValueShape::Kind::string) || std::ranges::any_of(keys, has_name) ||
        std::ranges::any_of(shapes, [](const ValueShape& one) { return !!one.enumerators; })) {
        return {};
    }
    return error("'{}' is a number, and '~' matches text", subject.span.covered())
        .at(subject.span)
        .hint("compare numbers with == != < <= > >=");
}

Result<> check_pair(const Condition& node, Keys keys) {
    const Condition& left = node.operands.front();
    const Condition& right = node.operands.back();
    const Shapes left_shapes = shapes_of(left, keys);
    const Shapes right_shapes = shapes_of(right, keys);
    const auto may_be_enumerator = [](const Condition& side, const Shapes& shapes) {
        return side.kind == Kind::name && shapes.empty() &&
               side.name.find_first_of(".[>") == std::string::npos;
    };
    const bool names_variant = (has_variants(left_shapes) && right_shapes.empty()) ||
                               (has_variants(right_shapes) && left_shapes.empty());
    const Use use = names_variant ? Use::key : Use::condition;
    if (!may_be_enumerator(left, left_shapes)) TRY(check(left, keys, use));
    if (!may_be_enumerator(right, right_shapes)) TRY(check(right, keys, use));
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

Result<> check_operands(const Condition& node, Keys keys) {
    if (node.is_comparison() || node.kind == Kind::bit_and) return check_pair(node, keys);
    if (node.is_match()) return check_match(node, keys);
    if (node.kind == Kind::name && shapes_of(node, keys).empty()) return unknown_key(node, keys);
    const Use use = node.is_arithmetic()       ? Use::sum
                    : node.kind == Kind::outer ? Use::key
                                               : Use::condition;
    for (const Condition& operand : node.operands) TRY(check(operand, keys, use));
    return {};
}

}  // namespace

Result<> check(const Condition& expression, Keys keys, Use use) {
    TRY(check_operands(expression, keys));
    if (use == Use::key) return {};
    if (use == Use::sum) return check_number(expression, keys);
    return expression.name.empty() ? Result<>()
                                   : check_scalar(expression, shapes_of(expression, keys));
}

}  // namespace upc::filter
