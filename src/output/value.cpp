#include "uprobe-count/output/value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "uprobe-count/base/text.hpp"

namespace upc::output {
namespace {

using model::Value;
using Kind = Value::Kind;

bool is_plain(char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\';
}

void append_decimal(std::string& out, const Value& value) {
    const bool is_signed = value.kind == Kind::signed_integer;
    if (value.integer >= 0 && value.integer <= UINT64_MAX) {
        append_number(out, static_cast<std::uint64_t>(value.integer));
    } else if (is_signed && value.integer < 0 && value.integer >= INT64_MIN) {
        append_number(out, static_cast<std::int64_t>(value.integer));
    } else if (is_signed) {
        fmt::format_to(std::back_inserter(out), "{}", value.integer);
    } else {
        fmt::format_to(std::back_inserter(out), "{}", model::UnsignedInteger(value.integer));
    }
}

void append_hexadecimal(std::string& out, const Value& value) {
    fmt::format_to(std::back_inserter(out), "{:#x}", model::UnsignedInteger(value.integer));
}

void append_quoted(std::string& out, std::string_view text) {
    out += '"';
    if (std::ranges::all_of(text, is_plain)) {
        out += text;
    } else {
        std::string escaped;
        for (const char c : text) {
            if (c == '"' || c == '\\') escaped += '\\';
            escaped += c;
        }
        out += printable(escaped);
    }
    out += '"';
}

void append_children(std::string& out, const Value& value) {
    const bool named = value.kind == Kind::structure;
    out += named ? '{' : '[';
    for (const Value& child : value.children) {
        if (&child != value.children.data()) out += ", ";
        if (named) out += printable(child.name) + "=";
        append_text(out, child);
    }
    out += named ? '}' : ']';
}

// JSON may end up on a terminal too, so it escapes all that printable() does.
void append_json_character(std::string& out, std::string_view character) {
    if (character.size() > 1 && printable(character) == character) {
        out += character;
        return;
    }
    const auto first = static_cast<unsigned char>(character[0]);
    std::uint32_t code = character.size() == 1 ? first : first & (0x7fU >> character.size());
    for (const char c : character.substr(1)) code = code << 6U | (c & 0x3fU);
    if (code == '"' || code == '\\') {
        out += {'\\', character[0]};
    } else if (code > 0xffff) {
        out += character;
    } else {
        fmt::format_to(std::back_inserter(out), "\\u{:04x}", code);
    }
}

void append_json_marked(std::string& out, std::string_view mark, std::string_view text) {
    out += '{';
    append_json(out, mark);
    out += ": ";
    append_json(out, text);
    out += '}';
}

}  // namespace

void append_number(std::string& out, std::uint64_t number) {
    const fmt::format_int digits(number);
    out.append(digits.data(), digits.size());
}

void append_number(std::string& out, std::int64_t number) {
    const fmt::format_int digits(number);
    out.append(digits.data(), digits.size());
}

void append_text(std::string& out, const Value& value) {
    switch (value.kind) {
    case Kind::unavailable: out += "<unavailable: " + printable(value.text) + ">"; break;
    case Kind::signed_integer:
    case Kind::unsigned_integer: append_decimal(out, value); break;
    case Kind::hexadecimal:
    case Kind::pointer:
        append_hexadecimal(out, value);
        if (!value.text.empty()) out += " <" + printable(value.text) + ">";
        break;
    case Kind::character: out += "'" + printable(value.text) + "'"; break;
    case Kind::floating: fmt::format_to(std::back_inserter(out), "{}", value.floating); break;
    case Kind::boolean: out += value.integer != 0 ? "true" : "false"; break;
    case Kind::enumerator: out += printable(value.text); break;
    case Kind::null_string: out += value.text.empty() ? "NULL" : printable(value.text); break;
    case Kind::string: append_quoted(out, value.text); break;
    case Kind::truncated_string:
        append_quoted(out, value.text);
        out += "...";
        break;
    case Kind::structure:
    case Kind::array: append_children(out, value); break;
    }
}

std::string text_of(const Value& value) {
    std::string out;
    append_text(out, value);
    return out;
}

std::string call_text(std::string_view name, std::span<const Value> values) {
    std::vector<std::string> arguments;
    std::string result;
    for (const Value& value : values) {
        if (value.name == "$retval") {
            result = " = " + text_of(value);
        } else {
            arguments.push_back(printable(value.name) + "=" + text_of(value));
        }
    }
    return fmt::format("{}({}){}", printable(name), join(arguments, ", "), result);
}

std::vector<std::string> frame_texts(const model::Backtrace& stack) {
    std::vector<std::string> texts;
    for (const auto& frame : stack.frames) {
        texts.push_back(frame->text() + (frame->is_inlined ? " [inlined]" : "") +
                        (frame->follows_gap ? " [frames may be missing above]" : ""));
    }
    return texts;
}

void append_json(std::string& out, std::string_view text) {
    out += '"';
    while (!text.empty()) {
        const std::size_t plain = std::ranges::find_if_not(text, is_plain) - text.begin();
        out.append(text.data(), plain);
        text.remove_prefix(plain);
        if (text.empty()) break;
        const std::size_t length = static_cast<signed char>(text[0]) >= 0 ? 1 : utf8_length(text);
        if (length == 0) {
            out += "\\ufffd";
        } else {
            append_json_character(out, text.substr(0, length));
        }
        text.remove_prefix(std::max<std::size_t>(length, 1));
    }
    out += '"';
}

void append_json(std::string& out, const Value& value) {
    switch (value.kind) {
    case Kind::unavailable: append_json_marked(out, "unavailable", value.text); break;
    case Kind::signed_integer:
    case Kind::unsigned_integer:
    case Kind::hexadecimal: append_decimal(out, value); break;
    case Kind::boolean: append_text(out, value); break;
    case Kind::floating:
        // JSON has no number for an infinity or a NaN.
        std::isfinite(value.floating) ? append_text(out, value) : append_json(out, text_of(value));
        break;
    case Kind::pointer:
        append_hexadecimal(out += '"', value);
        out += '"';
        break;
    case Kind::null_string: out += "null"; break;
    case Kind::enumerator:
    case Kind::character:
    case Kind::string: append_json(out, value.text); break;
    case Kind::truncated_string: append_json_marked(out, "truncated", value.text); break;
    case Kind::structure: append_json(out, std::span(value.children)); break;
    case Kind::array:
        out += '[';
        for (const Value& child : value.children) {
            if (&child != value.children.data()) out += ", ";
            append_json(out, child);
        }
        out += ']';
        break;
    }
}

void append_json(std::string& out, std::span<const Value> values) {
    out += '{';
    for (const Value& value : values) {
        if (&value != values.data()) out += ", ";
        append_json(out, value.name);
        out += ": ";
        append_json(out, value);
    }
    out += '}';
}

std::string csv_cell(std::string_view text) {
    std::string cell = printable(text);
    const std::string_view start = trim(cell).substr(0, 1);
    if (start.find_first_of("=+-@") != start.npos) cell.insert(0, "'");
    // Spreadsheets in some languages split at semicolons too.
    if (cell.find_first_of(",\";") == cell.npos) return cell;
    std::string quoted = "\"";
    for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
    return quoted + '"';
}

std::string csv_cell(const Value& value) {
    std::string text;
    switch (value.kind) {
    case Kind::unavailable: return text;
    case Kind::character:
    case Kind::string: return csv_cell(value.text);
    case Kind::hexadecimal:
    case Kind::pointer: append_hexadecimal(text, value); return text;
    default: break;
    }
    text = text_of(value);
    return value.kind <= Kind::floating && std::isfinite(value.floating) ? text : csv_cell(text);
}

}  // namespace upc::output
