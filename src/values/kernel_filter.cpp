// A filter is always applied again when records are read, so the kernel's copy only has to be
// sound: it may pass too much and never too little. Each comparison of a value with a constant
// becomes a test on the field that holds the value, and whatever else is in the condition passes
// everything.
//
// Fields are unsigned, so a signed range becomes up to two unsigned ones. A register is recorded
// whole; if there is anything above a narrower value in it, the record passes.
#include <algorithm>
#include <array>

#include "go_values.hpp"
#include "string_layout.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/values/planner.hpp"

namespace upc::values {
namespace {

using filter::Condition;
using model::Integer;
using model::Type;
using Kind = Condition::Kind;

// The kernel takes a page, and the filters of many sites share it.
constexpr std::size_t max_filter_bytes = 400;

model::ValueShape shape_of(const Type* type) {
    using ShapeKind = model::ValueShape::Kind;
    if (type == nullptr || type->kind == Type::Kind::opaque || is_go_interface(*type)) return {};
    const bool is_array = type->kind == Type::Kind::array;
    if (string_layout_of(*type) || (is_array && type->element->is_character))
        return {ShapeKind::string};
    return {is_array || type->has_members() ? ShapeKind::aggregate : ShapeKind::number,
            type->enumerators};
}

// A value that is simply the low bits of a field.
struct FilterField {
    std::string name;
    const Type* type = nullptr;
    std::uint32_t width_bits = 0;
    bool has_more_bits = false;
    bool may_be_unavailable = false;

    [[nodiscard]] Integer modulus() const { return Integer{1} << width_bits; }
    [[nodiscard]] Integer lowest() const { return type->is_signed ? -modulus() / 2 : 0; }
    [[nodiscard]] Integer highest() const { return lowest() + modulus() - 1; }
};

std::string test(const FilterField& field, std::string_view sign, Integer number) {
    return fmt::format("{} {} {}", field.name, sign, static_cast<std::uint64_t>(number));
}

void add_range(const FilterField& field, Integer low, Integer high,
               std::vector<std::string>& tests) {
    low = std::max(low, field.lowest());
    high = std::min(high, field.highest());
    if (low > high) return;
    if (low < 0) {
        if (high >= 0) add_range(field, 0, high, tests);
        high = std::min<Integer>(high, -1) + field.modulus();
        low += field.modulus();
    }
    if (low == high) {
        tests.push_back(test(field, "==", low));
    } else if (low == 0 || high == field.modulus() - 1) {
        tests.push_back(low == 0 ? test(field, "<=", high) : test(field, ">=", low));
    } else {
        tests.push_back(fmt::format("({} && {})", test(field, ">=", low), test(field, "<=", high)));
    }
}

// The orderings of the value against the constant that make a comparison true: less, equal, more.
using Outcomes = std::array<bool, 3>;

Outcomes outcomes_of(Kind kind) {
    return {kind == Kind::not_equal || kind == Kind::less || kind == Kind::less_or_equal,
            kind == Kind::equal || kind == Kind::less_or_equal || kind == Kind::greater_or_equal,
            kind == Kind::not_equal || kind == Kind::greater || kind == Kind::greater_or_equal};
}

std::string compare(const FilterField& field, Outcomes outcomes, Integer number) {
    const auto [less, equal, more] = outcomes;
    std::vector<std::string> tests;
    if (less) add_range(field, field.lowest(), equal ? number : number - 1, tests);
    if (more) add_range(field, equal ? number : number + 1, field.highest(), tests);
    if (!less && !more) add_range(field, number, number, tests);
    if (tests.empty()) return {};
    if (field.has_more_bits) tests.push_back(test(field, ">=", field.modulus()));
    return tests.size() == 1 ? tests.front() : "(" + join(tests, " || ") + ")";
}

// An empty filter passes everything.
class Translator {
public:
    Translator(const Readings& readings, const std::function<std::string(std::size_t)>& field_name)
        : readings_(readings), field_name_(field_name) {}

    // A test that passes whenever the condition's truth is `wanted`.
    [[nodiscard]] std::string translate(const Condition& node, bool wanted) const {
        if (node.kind == Kind::negation) return translate(node.operands.front(), !wanted);
        if (node.kind == Kind::name)
            return comparison(node, outcomes_of(Kind::not_equal), zero_, wanted);
        if (node.operands.size() != 2) return {};
        const Condition& left = node.operands.front();
        const Condition& right = node.operands.back();
        if (node.kind == Kind::bit_and) return wanted ? bit_test(left, right) : "";
        if (node.is_comparison()) {
            Outcomes outcomes = outcomes_of(node.kind);
            if (reading_of(left) != nullptr) return comparison(left, outcomes, right, wanted);
            std::ranges::reverse(outcomes);
            return comparison(right, outcomes, left, wanted);
        }
        if (node.kind != Kind::all && node.kind != Kind::any) return {};
        const std::string first = translate(left, wanted);
        const std::string second = translate(right, wanted);
        const bool needs_both = (node.kind == Kind::all) == wanted;
        if (first.empty() || second.empty()) return needs_both ? first + second : "";
        return fmt::format("({} {} {})", first, needs_both ? "&&" : "||", second);
    }

private:
    [[nodiscard]] const Reading* reading_of(const Condition& node) const {
        for (const Reading& reading : readings_.values) {
            if (node.kind == Kind::name && filter::same_key(reading.key, node.name))
                return &reading;
        }
        return nullptr;
    }

    [[nodiscard]] std::optional<FilterField> field_of(const Condition& node) const {
        const Reading* reading = reading_of(node);
        if (reading == nullptr || reading->recipe.pieces.size() != 1 ||
            !reading->recipe.start.empty())
            return std::nullopt;
        const model::ValuePiece& piece = reading->recipe.pieces.front();
        if (piece.source != model::ValuePiece::Source::input || piece.from_bit != 0 ||
            piece.size_bits > 64 ||
            (!reading->type->is_integral() && reading->type->kind != Type::Kind::pointer)) {
            return std::nullopt;
        }
        FilterField field{field_name_(piece.input), reading->type, piece.size_bits,
                          piece.size_bits < readings_.fetches[piece.input].size_bytes * 8,
                          !reading->recipe.guards.empty()};
        return field.name.empty() ? std::nullopt : std::optional(std::move(field));
    }

    [[nodiscard]] std::optional<Integer> constant_of(const Condition& node,
                                                     const FilterField& beside) const {
        using ValueKind = model::Value::Kind;
        if (node.kind == Kind::literal && node.literal.kind != ValueKind::floating &&
            node.literal.kind != ValueKind::string) {
            return node.literal.integer;
        }
        if (node.kind != Kind::name || reading_of(node) != nullptr) return std::nullopt;
        const model::Enumerator* named =
            filter::find_enumerator(beside.type->enumerators.get(), node.name);
        return named != nullptr ? std::optional(named->number) : std::nullopt;
    }

    [[nodiscard]] std::string comparison(const Condition& value, Outcomes outcomes,
                                         const Condition& constant, bool wanted) const {
        const std::optional<FilterField> field = field_of(value);
        const auto number = field ? constant_of(constant, *field) : std::nullopt;
        // An unavailable value makes a comparison false, whatever its field holds.
        if (!number || (!wanted && field->may_be_unavailable)) return {};
        for (bool& outcome : outcomes) outcome = outcome == wanted;
        return compare(*field, outcomes, *number);
    }

    [[nodiscard]] std::string bit_test(const Condition& value, const Condition& constant) const {
        const std::optional<FilterField> field = field_of(value);
        const auto mask = field ? constant_of(constant, *field) : std::nullopt;
        return mask && *mask > 0 && *mask <= field->highest() ? test(*field, "&", *mask) : "";
    }

    const Readings& readings_;
    const std::function<std::string(std::size_t)>& field_name_;
    const Condition zero_{.literal = {.kind = model::Value::Kind::signed_integer}};
};

}  // namespace

Result<> Planner::check_filter(const Condition& condition, std::span<const Reading> readings) {
    std::vector<filter::Key> keys;
    for (const Reading& reading : readings) {
        keys.push_back({reading.key,
                        reading.recipe.character ? model::ValueShape() : shape_of(reading.type),
                        reading.type});
    }
    for (const Condition* input : filter::inputs_of(condition)) {
        if (input->kind != Kind::outer) continue;
        return error("--filter sees one call at a time, so it cannot use outer()")
            .at(input->span)
            .hint("record all the calls, and choose among them with --where");
    }
    return filter::check(condition, keys);
}

std::string Planner::kernel_filter(const Condition& condition, const Readings& readings,
                                   const std::function<std::string(std::size_t)>& field_name) {
    std::string text = Translator(readings, field_name).translate(condition, true);
    return text.size() > max_filter_bytes ? "" : text;
}

}  // namespace upc::values
