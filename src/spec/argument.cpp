#include "uprobe-count/spec/argument.hpp"

#include <algorithm>
#include <array>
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

// Just past the parenthesis that closes the one at `open`; 0 if none does.
std::size_t end_of_parentheses(std::string_view text, std::size_t open) {
    int depth = 0;
    for (std::size_t at = open; at < std::min(text.size(), open + max_argument_bytes); ++at) {
        depth += (text[at] == '(' ? 1 : 0) - (text[at] == ')' ? 1 : 0);
        if (depth == 0) return at + 1;
    }
    return 0;
}

// The first of the characters that is not in parentheses. The colons of a scope do not count.
std::size_t find_outside(std::string_view text, std::string_view characters) {
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (text.substr(at).starts_with("::")) {
            ++at;
        } else if (characters.find(text[at]) != npos) {
            return at;
        } else if (text[at] == '(' && at <= max_argument_bytes) {
            at = std::max(end_of_parentheses(text, at), at + 1) - 1;
        }
    }
    return npos;
}

Argument::Inquiry inquiry_named(std::string_view name) {
    constexpr auto names = std::to_array<std::string_view>({"size", "len", "lbound", "ubound"});
    const auto* found = std::ranges::find(names, lower_case(name));
    return static_cast<Argument::Inquiry>(found == names.end() ? 0 : found - names.begin() + 1);
}

std::optional<Subscript> subscript_in(std::string_view text) {
    const std::size_t colon = text.find(':');
    const std::string_view first = trim(text.substr(0, colon));
    const std::string_view last = colon == npos ? "" : trim(text.substr(colon + 1));
    const Subscript subscript{parse_signed(first), parse_signed(last), colon != npos};
    const auto is_bound = [&](std::string_view digits, std::optional<std::int64_t> number) {
        constexpr std::int64_t limit = std::int64_t{1} << 48U;  // far from any overflow
        return number ? *number > -limit && *number < limit : digits.empty() && subscript.is_range;
    };
    if (!is_bound(first, subscript.first) ||
        (subscript.is_range && !is_bound(last, subscript.last)) ||
        (subscript.last && subscript.first > subscript.last)) {
        return std::nullopt;
    }
    return subscript;
}

Result<Access> parse_subscripts(const Span& word, std::string_view& text) {
    const std::size_t length = end_of_parentheses(text, 0);
    if (length == 0) return error("this '(' is never closed").at(part_of(word, text));
    Access access{.span = part_of(word, text.substr(0, length))};
    for (std::string_view rest = take(text, length); rest != ")";) {
        rest.remove_prefix(1);
        const auto subscript = subscript_in(take(rest, std::min(rest.find(','), rest.size() - 1)));
        if (!subscript) {
            return error("a subscript must be a number, or a range without a stride such as 2:5")
                .at(access.span)
                .note("the kernel can only add constants to an address")
                .hint("the only inquiries are size(), len(), lbound() and ubound()");
        }
        access.subscripts.push_back(*subscript);
    }
    return access;
}

// Leaves the variable that it asks about.
Result<> take_inquiry(const Span& word, std::string_view& text, Argument& argument) {
    argument.inquiry = inquiry_named(take_name(text));
    text = text.substr(1, text.size() - 2);
    if (const std::size_t comma = find_outside(text, ","); comma != npos) {
        std::string_view number = trim(text.substr(comma + 1));
        if (const std::size_t equals = number.find('=');
            lower_case(trim(number.substr(0, equals))) == "dim")
            number = trim(number.substr(equals + 1));
        const std::optional<std::uint64_t> dimension = parse_unsigned(number);
        if (!dimension || *dimension == 0 || *dimension > 15) {
            return error("a dimension must be a number from 1 to 15")
                .at(part_of(word, text.substr(comma)));
        }
        argument.dimension = *dimension;
        text = text.substr(0, comma);
    }
    text = trim(text);
    return {};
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
    if (text.starts_with('(')) return parse_subscripts(word, text);
    if (!text.starts_with('.') && !text.starts_with('%') && !text.starts_with("->")) {
        return error("unexpected '{}' in a value", text.substr(0, 1))
            .at(part_of(word, text))
            .hint("write VAR, then any of .FIELD, ->FIELD and [INDEX], then perhaps :TYPE");
    }
    const std::string_view mark = take(text, text.starts_with('-') ? 2 : 1);
    const std::string_view name = take_name(text);
    if (name.empty()) return error("expected a member after '{}'", mark).at(part_of(word, mark));
    return Access{.member = std::string(name), .span = part_of(word, name)};
}

Result<> parse_variable(const Span& word, std::string_view text, Argument& argument) {
    if (text.ends_with("@user")) text.remove_suffix(5);  // perf's mark; all is user memory here
    if (!text.empty() && inquiry_length(text) == text.size())
        TRY(take_inquiry(word, text, argument));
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
    if (const std::size_t equals = find_outside(text, "="); equals != npos) {
        const std::string_view name = take(text, equals);
        if (name.empty() || !std::ranges::all_of(name, is_name_character)) {
            return error("the name before '=' must be made of letters, digits and '_'")
                .at(name.empty() ? argument.span : part_of(word, name))
                .hint("write NAME=VALUE without spaces; a condition goes into --filter");
        }
        argument.key = name;
        text.remove_prefix(1);
    }
    if (const std::size_t colon = find_outside(text, ":"); colon != npos) {
        TRY_ASSIGN(argument.cast, parse_cast(word, text.substr(colon + 1)));
        text = text.substr(0, colon);
    }
    argument.expression = part_of(word, text);
    if (argument.key.empty()) argument.key = text;
    TRY(parse_expression(word, text, argument));
    return argument;
}

}  // namespace

std::size_t subscripts_length(std::string_view text) {
    const std::size_t close = text.find_first_not_of("0123456789-,: ", 1);
    return text.starts_with('(') && close != npos && close > 1 && text[close] == ')' ? close + 1
                                                                                     : 0;
}

std::size_t inquiry_length(std::string_view text) {
    std::string_view rest = text;
    const std::string_view name = take_name(rest);
    // An array may be called `size` too.
    if (!rest.starts_with('(') || inquiry_named(name) == Argument::Inquiry::none ||
        subscripts_length(rest) != 0) {
        return 0;
    }
    return end_of_parentheses(text, name.size());
}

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
                   parse_argument(where, take(rest, find_outside(rest, spaces))));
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
