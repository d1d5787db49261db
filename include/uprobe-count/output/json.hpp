#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "uprobe-count/output/value.hpp"

namespace upc::output {

// For a text that is empty where it is not known.
inline std::optional<std::string_view> or_null(std::string_view text) {
    return text.empty() ? std::nullopt : std::optional(text);
}

// Appends JSON to a string as it goes, with no tree in between, and puts in the commas.
class JsonOut {
public:
    explicit JsonOut(std::string& out) : out_(out) {}

    // With '{' or '['.
    JsonOut& open(char bracket) {
        separate();
        out_ += bracket;
        return *this;
    }
    JsonOut& close(char bracket) {
        out_ += bracket;
        follows_value_ = true;
        return *this;
    }
    JsonOut& key(std::string_view name) {
        separate();
        append_json(out_, name);
        out_ += ": ";
        return *this;
    }
    // The next value starts a line.
    JsonOut& line() {
        out_ += follows_value_ ? ",\n  " : "\n  ";
        follows_value_ = false;
        return *this;
    }

    // A number, bool, string, Value, span of named Values, or an optional of one of them.
    template <class T>
    JsonOut& value(const T& item) {
        if constexpr (requires { item.has_value(); }) {
            return item ? value(*item) : null();
        } else {
            separate();
            if constexpr (std::is_same_v<T, bool>) {
                out_ += item ? "true" : "false";
            } else if constexpr (std::is_integral_v<T>) {
                using Wide = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;
                append_number(out_, Wide{item});
            } else {
                append_json(out_, item);
            }
            follows_value_ = true;
            return *this;
        }
    }
    // Of anything that value() takes.
    template <class Range>
    JsonOut& array(const Range& items) {
        open('[');
        for (const auto& item : items) value(item);
        return close(']');
    }
    JsonOut& null() {
        separate();
        out_ += "null";
        follows_value_ = true;
        return *this;
    }
    template <class T>
    JsonOut& member(std::string_view name, const T& item) {
        return key(name).value(item);
    }

private:
    void separate() {
        if (follows_value_) out_ += ", ";
        follows_value_ = false;
    }

    std::string& out_;
    bool follows_value_ = false;
};

}  // namespace upc::output
