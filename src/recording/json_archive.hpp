// Each stored type lists its members once, in a function `members(archive, value)`, which serves
// both to write and to read it. A member that has its default value is left out, and one that is
// absent keeps it: that is how keys are added without a new version.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "recipe_json.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/model/address.hpp"
#include "uprobe-count/model/recipe.hpp"

namespace upc::recording {

using Json = nlohmann::json;

template <class T>
constexpr bool is_address =
    std::is_same_v<T, model::LinkAddress> || std::is_same_v<T, model::FileOffset>;

class JsonWriter {
public:
    template <class T>
    static Json encode(const T& value) {
        if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, model::Recipe>) {
            return value;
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
            JsonWriter writer;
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

    Json object_ = Json::object();
};

// Remembers the first key whose value does not fit.
class JsonReader {
public:
    explicit JsonReader(const Json& object) : object_(&object) {}

    [[nodiscard]] const std::string& bad_key() const { return bad_key_; }

    template <class T>
    void operator()(const char* key, T& value) {
        const auto item = object_->find(key);
        if (item != object_->end() && !decode(*item, value)) refuse(key);
    }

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
        } else if constexpr (std::is_same_v<T, model::Recipe>) {
            return decode_recipe(item, value);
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

    static bool decode_recipe(const Json& item, model::Recipe& recipe) {
        try {
            item.get_to(recipe);
            return true;
        } catch (const Json::exception&) {
            return false;
        }
    }

    const Json* object_;
    std::string bad_key_;
};

}  // namespace upc::recording
