#include "uprobe-count/spec/argument.hpp"

#include <algorithm>
#include <cctype>

#include "raw_fetch.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::spec {
namespace {

constexpr std::size_t npos = std::string_view::npos;
constexpr std::string_view spaces = " \t\r\n\v\f";
// Every row of a glob keeps a copy of each value, with its text, so this bounds the memory.
constexpr std::size_t max_argument_bytes = 1024;

// Go names its results ~r0, and a shadowed or repeated name gets a #2.
bool is_name_character(char c) {
    const auto byte = static_cast<unsigned char>(c);
    return std::isalnum(byte) != 0 || byte >= 0x80 || c == '_' || c == '$' || c == '~' || c == '#';
}

std::string_view take(std::string_view& text, std::size_t length) {
    const std::string_view taken = text.substr(0, length);
    text.remove_prefix(taken.size());
    return taken;
}

std::string_view take_name(std::string_view& text) {
    std::size_t length = 0;
    while (length < text.size()) {
        if (is_name_character(text[length])) {
            length += 1;
        } else if (text.substr(length).starts_with("::")) {
            length += 2;
        } else {
            break;
        }
    }
    return take(text, length);
}

// The colon before a type, as opposed to those of a scope.
std::size_t find_type_colon(std::string_view text) {
    for (std::size_t at = text.find(':'); at != npos; at = text.find(':', at + 2)) {
        if (!text.substr(at).starts_with("::")) return at;
    }
    return npos;
}

Result<Access> parse_index(const Span& word, std::string_view& text) {
    const std::size_t close = text.find(']');
    if (close == npos) return error("this '[' is never closed").at(part_of(word, text));
    const std::string_view brackets = take(text, close + 1);
    const auto index = parse_signed(brackets.substr(1, close - 1));
    if (!index) {
        return error("an index must be a number")
            .at(part_of(word, brackets))
            .note("the kernel can only add constants to an address");
    }
    return Access{.index = *index, .span = part_of(word, brackets)};
}

Result<Access> parse_access(const Span& word, std::string_view& text) {
    if (text.starts_with('[')) return parse_index(word, text);
    if (!text.starts_with('.') && !text.starts_with("->")) {
        return error("unexpected '{}' in a value", text.substr(0, 1))
            .at(part_of(word, text))
            .hint("write VAR, then any of .FIELD, ->FIELD and [INDEX], then perhaps :TYPE");
    }
    const std::string_view mark = take(text, text.starts_with('.') ? 1 : 2);
    const std::string_view name = take_name(text);
    if (name.empty()) return error("expected a member after '{}'", mark).at(part_of(word, mark));
    return Access{.member = std::string(name), .span = part_of(word, name)};
}

Result<> parse_variable(const Span& word, std::string_view text, Argument& argument) {
    if (text.ends_with("@user")) text.remove_suffix(5);  // perf's mark; all is user memory here
    const std::string_view stars = take(text, text.find_first_not_of('*'));
    const std::string_view name = take_name(text);
    if (name.empty() || std::isdigit(static_cast<unsigned char>(name.front())) != 0) {
        return error("expected a variable")
            .at(argument.expression)
            .hint("a value is a variable, $params, $vars, $retval or a fetch such as +8($arg1)");
    }
    argument.kind = name == "$retval" ? Argument::Kind::retval : Argument::Kind::variable;
    argument.variable = name;
    argument.variable_span = part_of(word, name);
    while (!text.empty() && argument.path.size() <= max_path_steps) {
        TRY_ASSIGN(Access access, parse_access(word, text));
        argument.path.push_back(std::move(access));
    }
    if (argument.path.size() + stars.size() > max_path_steps) {
        return too_many_steps(argument.expression);
    }
    argument.path.insert(argument.path.end(), stars.size(), Access{.span = argument.expression});
    return {};
}

Result<> check_dollar_word(std::string_view text, const Argument& argument) {
    if (!text.starts_with('$') || argument.fetch.base != RawFetch::Base::other) return {};
    const std::vector<std::string> known = {"$params", "$vars", "$retval", "$stack", "$comm"};
    return error("unknown value '{}'", text)
        .at(argument.expression)
        .hint(did_you_mean(text, known)
                  .value_or("there are $params, $vars, $retval, $argN, $stack, $stackN and $comm"));
}

Result<> parse_expression(const Span& word, std::string_view text, Argument& argument) {
    if (text.empty()) return error("expected a value").at(argument.span);
    if (text == "$params" || text == "$vars") {
        argument.kind = text == "$vars" ? Argument::Kind::vars : Argument::Kind::params;
        if (argument.span.covered() == text) return {};
        return error("{} stands for several values, so it takes no name and no type", text)
            .at(argument.span);
    }
    std::string_view rest = text;
    if (take_name(rest) == "$retval" || std::string_view("%$@+-\\").find(text.front()) == npos) {
        return parse_variable(word, text, argument);
    }
    argument.kind = Argument::Kind::kernel_fetch;
    TRY_ASSIGN(argument.fetch, parse_raw_fetch(word, text));
    // Loads from the result can be made only where the result is.
    if (argument.fetch.base == RawFetch::Base::retval) argument.kind = Argument::Kind::retval;
    return check_dollar_word(text, argument);
}

Result<Argument> parse_argument(const Span& word, std::string_view text) {
    Argument argument{.span = part_of(word, text)};
    if (text.size() > max_argument_bytes) {
        return error("a value may have at most {} characters", max_argument_bytes)
            .at(argument.span)
            .hint("give a shorter path or name; the kernel follows at most 8 pointers");
    }
    if (const std::size_t equals = text.find('='); equals != npos) {
        const std::string_view name = take(text, equals);
        if (name.empty() || !std::ranges::all_of(name, is_name_character)) {
            return error("the name before '=' must be made of letters, digits and '_'")
                .at(name.empty() ? argument.span : part_of(word, name))
                .hint("write NAME=VALUE without spaces; a condition goes into --filter");
        }
        argument.key = name;
        text.remove_prefix(1);
    }
    if (const std::size_t colon = find_type_colon(text); colon != npos) {
        TRY_ASSIGN(argument.cast, parse_cast(word, text.substr(colon + 1)));
        text = text.substr(0, colon);
    }
    argument.expression = part_of(word, text);
    if (argument.key.empty()) argument.key = text;
    TRY(parse_expression(word, text, argument));
    return argument;
}

}  // namespace

Result<> check_room_after(const std::vector<Argument>& arguments, const Argument& next) {
    constexpr std::size_t max_arguments = 128;  // more than a record can hold
    if (arguments.size() < max_arguments) return {};
    return error("a probe may have at most {} values", max_arguments)
        .at(next.span)
        .hint("ask for a whole struct or array, or record the rest in another run");
}

Result<std::vector<Argument>> parse_arguments(const Span& where) {
    std::vector<Argument> arguments;
    std::string_view rest = where.covered();
    for (take(rest, rest.find_first_not_of(spaces)); !rest.empty();
         take(rest, rest.find_first_not_of(spaces))) {
        TRY_ASSIGN(Argument argument,
                   parse_argument(where, take(rest, rest.find_first_of(spaces))));
        const auto earlier = std::ranges::find(arguments, argument.key, &Argument::key);
        if (earlier != arguments.end()) {
            if (earlier->span.covered() == argument.span.covered()) continue;
            return error("two values are called '{}'", argument.key)
                .at(argument.span)
                .hint("give one of them another name, as NAME=VALUE");
        }
        TRY(check_room_after(arguments, argument));
        arguments.push_back(std::move(argument));
    }
    return arguments;
}

}  // namespace upc::spec
