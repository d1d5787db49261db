// Each stored type lists its members once, in a function `members(archive, value)`, which serves
// both to write and to read it. An empty member is left out, and one that is absent keeps its
// default value: that is how keys are added without a new version.
#pragma once

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/machine/machine.hpp"
#include "uprobe-count/model/address.hpp"
#include "uprobe-count/model/recipe.hpp"

namespace upc::recording {

using Json = nlohmann::json;

template <class T>
constexpr bool is_address =
    std::is_same_v<T, model::LinkAddress> || std::is_same_v<T, model::FileOffset>;

// A step of a formula is stored as ["add"] or ["input", 2]. In the order of model::Operation.
constexpr auto operation_names = std::to_array<std::string_view>(
    {"constant", "input", "load_bias", "add", "subtract", "multiply", "divide", "remainder", "and",
     "or", "xor", "shift_left", "shift_right", "shift_right_signed", "equal", "less", "select"});

// Only a site needs the machine, which spells its registers.
class JsonWriter {
public:
    static constexpr bool is_reader = false;

    explicit JsonWriter(const machine::Machine* machine = nullptr) : machine_(machine) {}

    [[nodiscard]] const machine::Machine& machine() const { return *machine_; }

    template <class T>
    [[nodiscard]] Json encode(const T& value) const {
        if constexpr (std::is_arithmetic_v<T>) {
            return value;
        } else if constexpr (std::is_same_v<T, model::FormulaStep>) {
            Json step =
                Json::array({operation_names.at(static_cast<std::size_t>(value.operation))});
            if (value.operation <= model::Operation::input) step.push_back(value.operand);
            return step;
        } else if constexpr (is_address<T>) {
            return value.value;
        } else if constexpr (std::is_same_v<T, std::string>) {
            return encode_text(value);
        } else if constexpr (requires { value.has_value(); }) {
            return value ? encode(*value) : Json();
        } else if constexpr (requires { value.begin(); }) {
            Json items = Json::array();
            for (const auto& item : value) items.push_back(encode(item));
            return items;
        } else {
            JsonWriter writer(machine_);
            // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): this archive only reads it.
            members(writer, const_cast<T&>(value));
            return std::move(writer.object_);
        }
    }

    template <class T>
    void operator()(const char* key, const T& value) {
        Json item = encode(value);
        const bool empty = item.is_string() ? item.get_ref<std::string&>().empty()
                                            : !item.is_object() && item.empty();
        if (!empty) object_[key] = std::move(item);
    }

    // For the members of recipes, of which a plan may hold thousands.
    void unless_zero(const char* key, auto value) {
        if (value != decltype(value)()) object_[key] = value;
    }

    template <class Enum>
    void choice(const char* key, Enum value, std::span<const std::string_view> names) {
        object_[key] = names[static_cast<std::size_t>(value)];
    }

private:
    // JSON's strings are Unicode, and paths and thread names need not be.
    static Json encode_text(const std::string& text) {
        for (std::string_view rest = text; !rest.empty();) {
            const std::size_t length = utf8_length(rest);
            if (length == 0)
                return {{"bytes", std::vector<std::uint8_t>(text.begin(), text.end())}};
            rest.remove_prefix(length);
        }
        return text;
    }

    const machine::Machine* machine_;
    Json object_ = Json::object();
};

// Remembers the first key whose value does not fit.
class JsonReader {
public:
    static constexpr bool is_reader = true;

    JsonReader(const Json& object, const machine::Machine* machine)
        : object_(&object), machine_(machine) {}

    [[nodiscard]] const machine::Machine& machine() const { return *machine_; }
    [[nodiscard]] bool has(const char* key) const { return object_->contains(key); }
    // Whether a formula has named one since this was last asked.
    bool take_unknown_operation() { return std::exchange(has_unknown_operation_, false); }
    [[nodiscard]] const std::string& bad_key() const { return bad_key_; }

    template <class T>
    void operator()(const char* key, T& value) {
        const auto item = object_->find(key);
        if (item != object_->end() && !decode(*item, value)) refuse(key);
    }

    void unless_zero(const char* key, auto& value) { (*this)(key, value); }

    template <class Enum>
    void choice(const char* key, Enum& value, std::span<const std::string_view> names) {
        std::string name;
        (*this)(key, name);
        const auto found = std::ranges::find(names, name);
        if (found == names.end()) return refuse(key);
        value = static_cast<Enum>(found - names.begin());
    }

private:
    void refuse(const char* key) {
        if (bad_key_.empty()) bad_key_ = key;
    }

    template <class T>
    bool decode(const Json& item, T& value) {
        if constexpr (std::is_same_v<T, bool>) {
            value = item == true;
            return item.is_boolean();
        } else if constexpr (std::is_integral_v<T>) {
            if (!item.is_number_integer()) return false;
            value = item.get<T>();
            return item.is_number_unsigned() ? std::in_range<T>(item.get<std::uint64_t>())
                                             : std::in_range<T>(item.get<std::int64_t>());
        } else if constexpr (is_address<T>) {
            return decode(item, value.value);
        } else if constexpr (std::is_same_v<T, std::string>) {
            return decode_text(item, value);
        } else if constexpr (std::is_same_v<T, model::FormulaStep>) {
            return decode_step(item, value);
        } else if constexpr (requires { value.has_value(); }) {
            return item.is_null() || decode(item, *(value = typename T::value_type()));
        } else if constexpr (requires { value.emplace_back(); }) {
            const auto append = [&](const Json& each) {
                return decode(each, value.emplace_back());
            };
            return item.is_array() && std::all_of(item.begin(), item.end(), append);
        } else {
            if (!item.is_object()) return false;
            const Json* const outer = std::exchange(object_, &item);
            members(*this, value);
            object_ = outer;
            return bad_key_.empty();
        }
    }

    bool decode_text(const Json& item, std::string& text) {
        if (item.is_string()) {
            text = item.get_ref<const std::string&>();
            return true;
        }
        std::vector<std::uint8_t> bytes;
        if (!item.contains("bytes") || !decode(item["bytes"], bytes)) return false;
        text.assign(bytes.begin(), bytes.end());
        return true;
    }

    bool decode_step(const Json& item, model::FormulaStep& step) {
        if (!item.is_array() || item.empty() || !item[0].is_string()) return false;
        const auto* name =
            std::ranges::find(operation_names, item[0].get_ref<const std::string&>());
        has_unknown_operation_ |= name == operation_names.end();
        step.operation = static_cast<model::Operation>(name - operation_names.begin());
        return item.size() == 1 || decode(item[1], step.operand);
    }

    const Json* object_;
    const machine::Machine* machine_;
    bool has_unknown_operation_ = false;
    std::string bad_key_;
};

}  // namespace upc::recording
