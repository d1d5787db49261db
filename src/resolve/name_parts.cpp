#include "name_parts.hpp"

#include <algorithm>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/names.hpp"
#include "uprobe-count/resolve/go_names.hpp"
#include "uprobe-count/spec/operators.hpp"

namespace upc::resolve {
namespace {

using Tokens = std::vector<std::string_view>;
constexpr std::size_t none = std::string_view::npos;

// The end of the character, operator name or bracketed part that starts at `at`.
std::size_t piece_end(std::string_view text, std::size_t at) {
    std::string open;
    do {
        const char c = text[at];
        if (const std::size_t length = c == 'o' ? spec::operator_length(text, at) : 0) {
            at += length;
            continue;
        }
        const bool is_arrow = (c == '>' && at > 0 && text[at - 1] == '-') ||
                              (c == '<' && text.substr(at).starts_with("<-"));
        if (!is_arrow && (c == '(' || c == '<' || c == '[' || c == '{')) open += c;
        if (!is_arrow && c == '>' && open.ends_with('<')) open.pop_back();
        if (c == ')' || c == ']' || c == '}') {
            // A '<' that is still open was a comparison.
            while (open.ends_with('<')) open.pop_back();
            if (!open.empty()) open.pop_back();
        }
        ++at;
    } while (!open.empty() && at < text.size());
    return at;
}

Tokens tokens_of(std::string_view text) {
    Tokens tokens;
    while (!(text = trim(text)).empty()) {
        const std::size_t word =
            std::ranges::find_if_not(text, spec::is_identifier_character) - text.begin();
        tokens.push_back(
            text.substr(0, std::max<std::size_t>(word, text.starts_with("::") ? 2 : 1)));
        text.remove_prefix(tokens.back().size());
    }
    return tokens;
}

// "const char*" becomes the demangler's "char const*".
void move_const_after_type(Tokens& tokens) {
    for (std::size_t i = 1; i < tokens.size(); ++i) {
        if (tokens[i] != "const" || tokens[i - 1].find_first_of("(<,") != 0) continue;
        std::size_t end = i + 1;
        for (int depth = 0; end < tokens.size(); ++end) {
            if (depth == 0 && tokens[end].find_first_of("*&,)>(") == 0) break;
            depth += (tokens[end] == "<" ? 1 : 0) - (tokens[end] == ">" ? 1 : 0);
        }
        const auto first = tokens.begin() + static_cast<std::ptrdiff_t>(i);
        std::rotate(first, first + 1, tokens.begin() + static_cast<std::ptrdiff_t>(end));
    }
}

Tokens canonical_tokens(std::string_view text) {
    Tokens tokens;
    for (const std::string_view token : tokens_of(text)) {
        const std::string_view last = tokens.empty() ? "" : tokens.back();
        if (token == "size_t") {
            if (last == "::" && tokens.size() >= 2) tokens.resize(tokens.size() - 2);
            tokens.insert(tokens.end(), {"unsigned", "long"});
        } else if (token == "unsigned" && (last == "long" || last == "short")) {
            tokens.insert(tokens.end() - 1, token);
        } else if ((token == "::" && (last == "__cxx11" || last == "__1"))) {
            tokens.pop_back();
        } else if (token == ")" && last == "void" && tokens.size() >= 2 &&
                   tokens.end()[-2] == "(") {
            tokens.back() = token;
        } else if (token != "struct" && token != "class" &&
                   (token != "int" || (last != "long" && last != "short" && last != "unsigned"))) {
            tokens.push_back(token);
        }
    }
    move_const_after_type(tokens);
    return tokens;
}

std::string_view without_leading_dots(std::string_view path) {
    while (path.starts_with("./") || path.starts_with("../"))
        path.remove_prefix(path.find('/') + 1);
    return path;
}

bool ends_with_components(std::string_view path, std::string_view tail) {
    return path.ends_with(tail) &&
           (path.size() == tail.size() || path[path.size() - tail.size() - 1] == '/');
}

}  // namespace

std::vector<std::string_view> components_of(std::string_view qualified) {
    std::vector<std::string_view> components;
    std::size_t begin = 0;
    for (std::size_t at = 0; at < qualified.size();) {
        if (qualified[at] == ':' && qualified.substr(at).starts_with("::")) {
            components.push_back(qualified.substr(begin, at - begin));
            begin = at += 2;
        } else {
            at = piece_end(qualified, at);
        }
    }
    components.push_back(qualified.substr(begin));
    return components;
}

std::string_view base_of(std::string_view component) {
    if (component.empty()) return component;
    if (component.starts_with("{lambda") || component.starts_with("$_")) return "{lambda}";
    if (component.starts_with("{closure") || component == "{{closure}}") return "{closure}";
    if (const std::size_t length = spec::operator_length(component, 0)) {
        return trim(component.substr(0, length));
    }
    const std::size_t bracket = component.find_first_of("<([{");
    return bracket == 0 ? component : component.substr(0, bracket);
}

std::string_view suffix_after_brackets(std::string_view component) {
    const std::size_t close = component.find_last_of(">)]}");
    const std::string_view rest = close == none ? "" : component.substr(close + 1);
    return rest.starts_with('.') ? rest : "";
}

std::string plain_name(std::string_view qualified) {
    if (qualified.find_first_of("<([{") == none) return std::string(qualified);
    std::string plain;
    for (const std::string_view component : components_of(qualified)) {
        plain += plain.empty() ? "" : "::";
        plain += base_of(component);
        plain += suffix_after_brackets(component);
    }
    return plain;
}

std::string outside_brackets(std::string_view text) {
    std::string outside;
    for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
        end = piece_end(text, at);
        outside += end == at + 1 ? text[at] : ' ';
    }
    return outside;
}

std::string last_word(std::string_view qualified, bool is_go) {
    std::string word(is_go ? trim(outside_brackets(without_abi_suffix(qualified)))
                           : plain_name(components_of(qualified).back()));
    if (word.starts_with("operator")) return "operator";
    word.erase(0, word.find_last_of("./") + 1);
    return word;
}

std::size_t signature_start(std::string_view name) {
    std::size_t start = name.size();
    for (std::size_t at = 0, end = 0; at < name.size(); at = end) {
        end = piece_end(name, at);
        if (name[at] == '(' && at > 0) start = at;
        if (name[at] == ':' || name[at] == '.') start = name.size();
    }
    return start;
}

bool same_types(std::string_view typed, std::string_view actual, bool loosely) {
    if (typed == actual) return true;
    const std::string shortened = dwarf::shorten_standard_names(std::string(typed));
    const Tokens wanted = canonical_tokens(shortened);
    const Tokens given = canonical_tokens(actual);
    std::size_t at = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i, ++at) {
        const bool may_skip = loosely && (i == 0 || wanted[i - 1] != "::");
        while (may_skip && at + 1 < given.size() && given[at] != wanted[i] &&
               given[at + 1] == "::") {
            at += 2;
        }
        if (at >= given.size() || given[at] != wanted[i]) return false;
    }
    return at == given.size();
}

bool names_path(std::string_view typed, std::string_view path) {
    typed = without_leading_dots(typed);
    if (path.empty() || typed.empty()) return false;
    if (ends_with_components(path, typed)) return true;
    if (typed.find_first_of("*?[") == none) {
        return !path.starts_with('/') && ends_with_components(typed, without_leading_dots(path)) &&
               typed.starts_with('/');
    }
    const std::string pattern(typed);
    return glob_matches(pattern, std::string(path)) ||
           glob_matches("*/" + pattern, std::string(path));
}

bool same_file(std::string_view a, std::string_view b) {
    if (a.data() == b.data() || a.empty() || b.empty()) return a.size() == b.size();
    a = without_leading_dots(a);
    b = without_leading_dots(b);
    return ends_with_components(a, b) || ends_with_components(b, a);
}

std::string_view distinguishing_tail(std::string_view path,
                                     std::span<const std::string_view> others) {
    for (std::size_t slash = path.size();
         slash > 0 && (slash = path.rfind('/', slash - 1)) != none;) {
        const std::string_view tail = path.substr(slash + 1);
        if (std::ranges::none_of(others, [&](std::string_view other) {
                return other != path && ends_with_components(other, tail);
            })) {
            return tail;
        }
    }
    return path;
}

}  // namespace upc::resolve
