#include "uprobe-count/spec/operators.hpp"

#include <algorithm>
#include <array>
#include <cctype>

namespace upc::spec {
namespace {

constexpr std::string_view keyword = "operator";

// A longer one comes before its own beginning.
constexpr auto punctuation = std::to_array<std::string_view>(
    {"<<=", ">>=", "<=>", "->*", "()", "[]", "->", "++", "--", "<<", ">>", "<=", ">=",
     "==",  "!=",  "&&",  "||",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "+",
     "-",   "*",   "/",   "%",   "&",  "|",  "^",  "~",  "!",  "=",  "<",  ">",  ","});

constexpr auto type_words = std::to_array<std::string_view>(
    {"const", "volatile", "char", "short", "int", "long", "double", "__int128", "unsigned"});

std::size_t identifier_length(std::string_view text) {
    return std::ranges::find_if_not(text, is_identifier_character) - text.begin();
}

// " bool", " new[]", " unsigned long", " ns::Box<int> const&": what follows is a signature or an
// argument of the probe.
std::size_t type_length(std::string_view text) {
    std::size_t at = 1;
    int depth = 0;
    bool needs_name = true;
    while (at < text.size()) {
        const std::string_view rest = text.substr(at);
        const std::size_t word = identifier_length(rest);
        if (word > 0) {
            needs_name = rest.substr(0, word) == "const" && needs_name;
            at += word;
        } else if (rest.starts_with("::") || rest.starts_with("[]")) {
            at += 2;
        } else if (rest[0] == ' ' && depth == 0) {
            const std::string_view next = rest.substr(1, identifier_length(rest.substr(1)));
            if (!needs_name && std::ranges::find(type_words, next) == type_words.end()) break;
            ++at;
        } else if (depth > 0 || rest[0] == '<' || rest[0] == '*' || rest[0] == '&') {
            depth += rest[0] == '<' ? 1 : 0;
            depth -= rest[0] == '>' ? 1 : 0;
            ++at;
        } else {
            break;
        }
    }
    return at;
}

}  // namespace

bool is_identifier_character(char c) {
    const auto byte = static_cast<unsigned char>(c);
    return std::isalnum(byte) != 0 || c == '_' || c == '$' || byte >= 0x80;
}

std::size_t operator_length(std::string_view text, std::size_t at) {
    if (text[at] != 'o' || !text.substr(at).starts_with(keyword)) return 0;
    if (at > 0 && (is_identifier_character(text[at - 1]) || text[at - 1] == '.')) return 0;
    const std::string_view rest = text.substr(at + keyword.size());
    if (rest.starts_with("%return")) return 0;  // a C function may be called `operator`
    if (rest.starts_with("\"\"")) {
        const std::size_t quotes = rest.starts_with("\"\" ") ? 3 : 2;
        return keyword.size() + quotes + identifier_length(rest.substr(quotes));
    }
    const std::size_t space = rest.starts_with(' ') ? 1 : 0;
    for (const std::string_view symbol : punctuation) {
        if (!rest.substr(space).starts_with(symbol)) continue;
        // The demangler parts "operator<" from its template arguments with a space.
        const bool spaced =
            symbol.ends_with('<') && rest.substr(space + symbol.size()).starts_with(" <");
        return keyword.size() + space + symbol.size() + (spaced ? 1 : 0);
    }
    if (space == 0 || identifier_length(rest.substr(1)) == 0) return 0;
    return keyword.size() + type_length(rest);
}

}  // namespace upc::spec
