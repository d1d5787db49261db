// libiberty reads the older mangling too, but stops at the first escape for a character that is not
// ASCII, and leaves the rest of that identifier as it is.
#include "rust_symbols.hpp"

#include <array>
#include <charconv>
#include <cstdint>
#include <optional>

#include "uprobe-count/dwarf/derived_symbols.hpp"
#include "uprobe-count/spec/operators.hpp"

namespace upc::dwarf {
namespace {

std::string utf8_of(std::uint32_t code) {
    if (code < 0x80) return {static_cast<char>(code)};
    const unsigned following = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    std::string bytes{static_cast<char>(0xff80U >> following | code >> 6 * following)};
    for (unsigned i = following; i-- > 0;)
        bytes += static_cast<char>(0x80U | (code >> 6 * i & 0x3fU));
    return bytes;
}

// For what stands between two dollar signs.
std::optional<std::string> unescaped(std::string_view escape) {
    constexpr auto signs =
        std::to_array<std::pair<std::string_view, std::string_view>>({{"SP", "@"},
                                                                      {"BP", "*"},
                                                                      {"RF", "&"},
                                                                      {"LT", "<"},
                                                                      {"GT", ">"},
                                                                      {"LP", "("},
                                                                      {"RP", ")"},
                                                                      {"C", ","}});
    for (const auto& [letters, sign] : signs) {
        if (escape == letters) return std::string(sign);
    }
    if (!escape.starts_with('u')) return std::nullopt;
    std::uint32_t code = 0;
    const char* const end = escape.data() + escape.size();
    if (std::from_chars(escape.data() + 1, end, code, 16).ptr != end || code < ' ' ||
        code > 0x10ffff)
        return std::nullopt;
    return utf8_of(code);
}

void append_identifier(std::string& name, std::string_view identifier) {
    // An identifier may not begin with an escape, so the compiler put an underscore before it.
    if (identifier.starts_with("_$")) identifier.remove_prefix(1);
    while (!identifier.empty()) {
        const std::size_t close =
            identifier.starts_with('$') ? identifier.find('$', 1) : std::string_view::npos;
        const auto character = close != std::string_view::npos
                                   ? unescaped(identifier.substr(1, close - 1))
                                   : std::nullopt;
        const bool is_separator = identifier.starts_with("..");
        name += character.value_or(is_separator ? "::" : std::string(1, identifier.front()));
        identifier.remove_prefix(character ? close + 1 : is_separator ? 2 : 1);
    }
}

}  // namespace

std::string demangle_legacy_rust(std::string_view symbol) {
    constexpr std::size_t hash_length = 20;  // 17h, sixteen digits, E
    std::string_view path = symbol.substr(0, legacy_rust_length(symbol) - hash_length).substr(3);
    std::string name;
    while (!path.empty()) {
        std::size_t length = 0;
        path.remove_prefix(std::from_chars(path.data(), path.data() + path.size(), length).ptr -
                           path.data());
        if (length == 0 || length > path.size()) return {};
        if (!name.empty()) name += "::";
        append_identifier(name, path.substr(0, length));
        path.remove_prefix(length);
    }
    return name;
}

std::string tidy_rust(std::string name) {
    for (std::size_t at = 0; (at = name.find("::<", at)) != std::string::npos;) {
        if (name.compare(at, 8, "::<impl ") == 0) {
            at += 2;
        } else {
            name.erase(at, 2);
        }
    }
    if (!name.starts_with('<')) return name;
    int depth = 0;
    for (std::size_t at = 0; at < name.size(); ++at) {
        if (depth == 1 && name[at] == ' ') break;  // <T as Trait>, <dyn Trait>
        depth += (name[at] == '<' ? 1 : 0) - (name[at] == '>' && name[at - 1] != '-' ? 1 : 0);
        if (depth > 0) continue;
        if (spec::is_identifier_character(name[1])) name.erase(at, 1).erase(0, 1);
        break;
    }
    return name;
}

}  // namespace upc::dwarf
