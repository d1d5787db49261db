#include "recipe_json.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <string_view>

namespace upc::model {
namespace {

using Json = nlohmann::json;

// In the order of Operation.
constexpr std::array<std::string_view, 17> operation_names = {
    "constant",  "input", "load_bias", "add", "subtract",   "multiply",    "divide",
    "remainder", "and",   "or",        "xor", "shift_left", "shift_right", "shift_right_signed",
    "equal",     "less",  "select"};

// Members at their default are left out: a manifest may hold thousands of recipes.
template <class T>
void put(Json& object, const char* key, const T& value) {
    if (value != T{}) object[key] = value;
}

void put(Json& object, const char* key, const Formula& formula) {
    for (const FormulaStep& step : formula) {
        Json item = Json::array({operation_names.at(static_cast<std::size_t>(step.operation))});
        if (step.operation <= Operation::input) item.push_back(step.operand);
        object[key].push_back(std::move(item));
    }
}

void put(Json& object, const std::vector<Guard>& guards) {
    for (const Guard& guard : guards) {
        Json item = Json::object();
        put(item, "pointer", guard.pointer);
        put(item, "name", guard.name);
        object["guards"].push_back(std::move(item));
    }
}

Json json_of(const ValuePiece& piece) {
    Json item = {{"size_bits", piece.size_bits}};
    put(item, "offset_bits", piece.offset_bits);
    put(item, "from_bit", piece.from_bit);
    switch (piece.source) {
    case ValuePiece::Source::input: item["input"] = piece.input; break;
    case ValuePiece::Source::formula: put(item, "formula", piece.formula); break;
    case ValuePiece::Source::missing: item["missing"] = piece.reason; break;
    }
    return item;
}

Json json_of(const StringRecipe& text) {
    Json item = {{"inputs", text.inputs}};
    put(item, "offset_bytes", text.offset_bytes);
    put(item, "type", text.type_id);
    put(item, "when", text.when);
    put(item, text.guards);
    put(item, "address", text.address);
    put(item, "length", text.length);
    put(item, "lead_bytes", text.lead_bytes);
    put(item, "limit_bytes", text.limit_bytes);
    for (const MappedRange& range : text.mapped) {
        Json entry = {{"size_bytes", range.size_bytes}};
        put(entry, "begin", range.begin);
        item["mapped"].push_back(std::move(entry));
    }
    return item;
}

const Json::array_t& list(const Json& object, const char* key) {
    static const Json::array_t none;
    const auto found = object.find(key);
    return found == object.end() ? none : found->get_ref<const Json::array_t&>();
}

// get() would also take a float, and convert one that is out of range.
std::uint64_t whole_number(const Json& json) {
    return json.get_ref<const Json::number_unsigned_t&>();
}

std::uint32_t count_in(const Json& object, const char* key) {
    const auto found = object.find(key);
    return found == object.end() ? 0 : whole_number(*found);
}

class RecipeReader {
public:
    Recipe recipe(const Json& json) {
        Recipe recipe{.type_id = count_in(json, "type"),
                      .unavailable = json.value("unavailable", ""),
                      .guards = guards(json),
                      .bit_field_width = count_in(json, "bit_field_width"),
                      .hexadecimal = json.value("hexadecimal", false)};
        for (const Json& item : list(json, "pieces")) recipe.pieces.push_back(piece(item));
        for (const Json& item : list(json, "texts")) recipe.strings.push_back(text(item));
        if (!understood_) return {.unavailable = "recorded by a newer uprobe-count"};
        return recipe;
    }

private:
    Formula formula(const Json& object, const char* key) {
        Formula steps;
        for (const Json& item : list(object, key)) {
            const auto* name = std::ranges::find(operation_names, item.at(0).get<std::string>());
            if (name == operation_names.end()) understood_ = false;
            steps.push_back({static_cast<Operation>(name - operation_names.begin()),
                             item.size() > 1 ? whole_number(item.at(1)) : 0});
        }
        return steps;
    }

    std::vector<Guard> guards(const Json& object) {
        std::vector<Guard> found;
        for (const Json& item : list(object, "guards")) {
            Formula pointer = formula(item, "pointer");
            found.push_back({std::move(pointer), item.value("name", "")});
        }
        return found;
    }

    ValuePiece piece(const Json& item) {
        ValuePiece piece;
        if (!item.contains("input")) {
            piece.source = item.contains("formula") ? ValuePiece::Source::formula
                                                    : ValuePiece::Source::missing;
        }
        piece.offset_bits = count_in(item, "offset_bits");
        piece.size_bits = count_in(item, "size_bits");
        piece.from_bit = count_in(item, "from_bit");
        piece.input = count_in(item, "input");
        piece.formula = formula(item, "formula");
        piece.reason = item.value("missing", "");
        return piece;
    }

    StringRecipe text(const Json& item) {
        StringRecipe text;
        text.offset_bytes = count_in(item, "offset_bytes");
        text.type_id = count_in(item, "type");
        text.when = formula(item, "when");
        text.guards = guards(item);
        text.address = formula(item, "address");
        text.length = formula(item, "length");
        for (const Json& input : list(item, "inputs")) text.inputs.push_back(whole_number(input));
        text.lead_bytes = count_in(item, "lead_bytes");
        text.limit_bytes = count_in(item, "limit_bytes");
        for (const Json& range : list(item, "mapped")) {
            const auto size_bytes = whole_number(range.at("size_bytes"));
            text.mapped.push_back({formula(range, "begin"), size_bytes});
        }
        return text;
    }

    bool understood_ = true;
};

}  // namespace

void to_json(Json& json, const Recipe& recipe) {
    json = Json::object();
    put(json, "type", recipe.type_id);
    put(json, "unavailable", recipe.unavailable);
    put(json, recipe.guards);
    for (const ValuePiece& piece : recipe.pieces) json["pieces"].push_back(json_of(piece));
    for (const StringRecipe& text : recipe.strings) json["texts"].push_back(json_of(text));
    put(json, "bit_field_width", recipe.bit_field_width);
    put(json, "hexadecimal", recipe.hexadecimal);
}

void from_json(const Json& json, Recipe& recipe) {
    recipe = RecipeReader().recipe(json);
}

}  // namespace upc::model
