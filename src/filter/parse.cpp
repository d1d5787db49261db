#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/spec/argument.hpp"

namespace upc::filter {
namespace {

using Kind = Condition::Kind;
using model::Value;

// These bound the recursion, here and wherever an expression is walked.
constexpr std::size_t max_text_bytes = 4096;
constexpr int max_depth = 64;

// Longer signs come before their prefixes. A single '=' can only mean equality.
constexpr std::array<std::pair<std::string_view, Kind>, 9> comparisons = {{
    {"==", Kind::equal},
    {"!=", Kind::not_equal},
    {"!~", Kind::does_not_match},
    {"<=", Kind::less_or_equal},
    {">=", Kind::greater_or_equal},
    {"<", Kind::less},
    {">", Kind::greater},
    {"=", Kind::equal},
    {"~", Kind::matches},
}};

struct Operator {
    std::string_view sign;
    Kind kind;
    int level;  // a higher one binds more tightly
};

constexpr int tightest_level = 2;
constexpr std::array<Operator, 6> operators = {{
    {"&", Kind::bit_and, 0},
    {"+", Kind::add, 1},
    {"-", Kind::subtract, 1},
    {"*", Kind::multiply, 2},
    {"/", Kind::divide, 2},
    {"%", Kind::remainder, 2},
}};

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool is_word_character(char c) {
    const auto byte = static_cast<unsigned char>(c);
    return std::isalnum(byte) != 0 || byte >= 0x80 ||
           std::string_view("_$@.:[]#").find(c) != std::string_view::npos;
}

// Of a key in the kernel's syntax, such as -8($arg1), at the start of the text; else 0.
std::size_t load_length(std::string_view text) {
    if (!text.starts_with('+') && !text.starts_with('-')) return 0;
    const std::size_t open = text.find('(');
    if (open == std::string_view::npos) return 0;
    const std::string_view offset = text.substr(1, open - 1);
    if (!parse_unsigned(offset.substr(offset.starts_with('u') ? 1 : 0))) return 0;
    const std::size_t close = text.find(')');
    if (close == std::string_view::npos) return 0;
    const auto loads = static_cast<std::size_t>(std::ranges::count(text.substr(0, close), '('));
    return std::min(close + loads, text.size());
}

std::optional<Value> number_of(std::string_view text) {
    if (const auto whole = parse_unsigned(text)) {
        return Value{.kind = Value::Kind::signed_integer, .integer = *whole};
    }
    double fraction = 0;
    const char* end = text.data() + text.size();
    if (const auto parsed = std::from_chars(text.data(), end, fraction);
        parsed.ec == std::errc() && parsed.ptr == end) {
        return Value{.kind = Value::Kind::floating, .floating = fraction};
    }
    if (const auto ns = parse_duration(text, 1)) {
        return Value{.kind = Value::Kind::signed_integer, .integer = *ns};
    }
    return std::nullopt;
}

std::optional<Value> constant_named(std::string_view word) {
    if (word == "true") return Value{.kind = Value::Kind::boolean, .integer = 1};
    if (word == "false") return Value{.kind = Value::Kind::boolean};
    if (word == "NULL" || word == "nullptr" || word == "null" || word == "nil") {
        return Value{.kind = Value::Kind::pointer};
    }
    return std::nullopt;
}

class Parser {
public:
    explicit Parser(const Span& where) : where_(where), text_(where.covered()) {}

    Result<Condition> whole() {
        TRY_ASSIGN(Condition condition, chain(Kind::any));
        if (skip_blanks() == text_.size()) return condition;
        return error("unexpected '{}' in the expression", trim(text_.substr(at_)))
            .at(span(at_, text_.size()))
            .hint(
                "compute with + - * / % &, compare with == != < <= > >= ~, and join with && || !");
    }

private:
    [[nodiscard]] Span span(std::size_t begin, std::size_t end) const {
        return {where_.text, where_.begin + begin, where_.begin + end, where_.origin};
    }

    std::size_t skip_blanks() {
        while (at_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[at_])) != 0)
            ++at_;
        return at_;
    }

    bool next_is(std::string_view sign) { return text_.substr(skip_blanks()).starts_with(sign); }

    bool accept(std::string_view sign) {
        if (!next_is(sign)) return false;
        at_ += sign.size();
        return true;
    }

    static Condition join(Kind kind, Condition left, Condition right) {
        Condition joined{.kind = kind, .span = left.span};
        joined.span.end = right.span.end;
        joined.operands.push_back(std::move(left));
        joined.operands.push_back(std::move(right));
        return joined;
    }

    // As a balanced tree, so that a long chain is not a deep one.
    static Condition join_all(Kind kind, std::span<Condition> links) {
        if (links.size() == 1) return std::move(links.front());
        const std::size_t half = (links.size() + 1) / 2;
        return join(kind, join_all(kind, links.first(half)), join_all(kind, links.subspan(half)));
    }

    Result<Condition> chain(Kind kind) {
        std::vector<Condition> links;
        do {
            TRY_ASSIGN(links.emplace_back(), kind == Kind::any ? chain(Kind::all) : comparison());
        } while (accept(kind == Kind::any ? "||" : "&&"));
        return join_all(kind, links);
    }

    Result<> descend() {
        if (++depth_ <= max_depth) return {};
        return error("an expression may nest {} deep", max_depth)
            .at(span(at_, at_ + 1))
            .hint("each '(', '!' and arithmetic sign is a level; '&&' and '||' are not");
    }

    Result<Condition> comparison() {
        TRY_ASSIGN(Condition left, arithmetic(0));
        for (const auto& [sign, kind] : comparisons) {
            if (!accept(sign)) continue;
            TRY_ASSIGN(Condition right, arithmetic(0));
            return join(kind, std::move(left), std::move(right));
        }
        return left;
    }

    std::optional<Kind> accept_operator(int level) {
        if (next_is("&&")) return std::nullopt;
        for (const Operator& each : operators) {
            if (each.level == level && accept(each.sign)) return each.kind;
        }
        return std::nullopt;
    }

    Result<Condition> arithmetic(int level) {
        if (level > tightest_level) return operand();
        TRY_ASSIGN(Condition left, arithmetic(level + 1));
        const int outer_depth = depth_;
        while (const std::optional<Kind> kind = accept_operator(level)) {
            TRY(descend());
            TRY_ASSIGN(Condition right, arithmetic(level + 1));
            left = join(*kind, std::move(left), std::move(right));
        }
        depth_ = outer_depth;
        return left;
    }

    Result<Condition> operand() {
        if (next_is("\"") || next_is("'")) return quoted();
        if (const std::size_t length = load_length(text_.substr(at_))) {
            at_ += length;
            return name_from(at_ - length);
        }
        if (!next_is("!") && !next_is("(") && !next_is("-")) return word();
        TRY(descend());
        Result<Condition> inner = next_is("!")   ? negation()
                                  : next_is("-") ? negative()
                                                 : parenthesised();
        --depth_;
        return inner;
    }

    // A negative number is a literal, which the kernel can compare with.
    Result<Condition> negative() {
        const std::size_t begin = at_++;
        TRY_ASSIGN(Condition inner, operand());
        Value& number = inner.literal;
        if (number.kind != Value::Kind::signed_integer && number.kind != Value::Kind::floating) {
            return join(
                Kind::subtract,
                {.literal = {.kind = Value::Kind::signed_integer}, .span = span(begin, begin + 1)},
                std::move(inner));
        }
        number.integer = -number.integer;
        number.floating = 0 - number.floating;
        inner.span.begin = where_.begin + begin;
        return inner;
    }

    static bool is_function(std::string_view name) { return name == "log2" || name == "outer"; }
    static bool is_rust_variant(std::string_view name) {
        return name == "Ok" || name == "Err" || name == "Some";
    }

    Result<Condition> function(std::size_t begin, std::string_view name) {
        if (!is_function(name)) {
            return error("there is no function '{}'", name)
                .at(span(begin, begin + name.size()))
                .hint(is_rust_variant(name)
                          ? fmt::format("write x == {0} for the variant, and x.{0} for its data",
                                        name)
                          : "there are log2(x) and outer(x); to add x up, give --sum x");
        }
        TRY(descend());
        TRY_ASSIGN(Condition inner, parenthesised());
        --depth_;
        Condition call{.kind = name == "log2" ? Kind::log2 : Kind::outer, .span = span(begin, at_)};
        if (call.kind == Kind::outer) call.name = call.span.covered();
        call.operands.push_back(std::move(inner));
        return call;
    }

    Result<Condition> negation() {
        const std::size_t begin = at_++;
        TRY_ASSIGN(Condition inner, operand());
        Condition negated{.kind = Kind::negation, .span = span(begin, at_)};
        negated.operands.push_back(std::move(inner));
        return negated;
    }

    Result<Condition> parenthesised() {
        const std::size_t begin = at_++;
        TRY_ASSIGN(Condition inner, chain(Kind::any));
        if (!accept(")")) return error("this '(' is never closed").at(span(begin, begin + 1));
        if (inner.operands.size() == 2) inner.span = span(begin, at_);
        return inner;
    }

    // From a backslash to the escape's last character.
    char take_escape() {
        const char letter = text_[++at_];
        const std::string_view digits = text_.substr(at_ + 1, letter == 'x' ? 2 : 0);
        std::uint8_t code = 0;
        const char* const end =
            std::from_chars(digits.data(), digits.data() + digits.size(), code, 16).ptr;
        at_ += end - digits.data();
        if (end != digits.data()) return static_cast<char>(code);
        const std::size_t known = std::string_view("ntr0").find(letter);
        return known == std::string_view::npos ? letter : std::string_view("\n\t\r\0", 4)[known];
    }

    Result<Condition> quoted() {
        const std::size_t begin = at_++;
        Value value{.kind = Value::Kind::string};
        for (; at_ < text_.size() && text_[at_] != text_[begin]; ++at_) {
            const bool escaped = text_[at_] == '\\' && at_ + 1 < text_.size();
            value.text += escaped ? take_escape() : text_[at_];
        }
        if (at_ == text_.size()) return error("this string is never closed").at(span(begin, at_));
        // 'x' is a character or a string, whichever it is compared with.
        if (text_[begin] == '\'' && value.text.size() == 1) {
            value.integer = value.text.front();
            if (value.integer == 0)
                value = {.kind = Value::Kind::signed_integer};  // no string holds it
        }
        return Condition{.literal = std::move(value), .span = span(begin, ++at_)};
    }

    [[nodiscard]] bool follows(std::string_view characters) const {
        return characters.find(text_[at_ - 1]) != std::string_view::npos;
    }

    [[nodiscard]] bool continues_key(char sign) const {
        return sign == '~' ? follows(".>") : (sign == '+' || sign == '-') && follows("@\\[+");
    }

    // Some signs are part of a key, but only where no operator can stand: *p, %sp, \-5, @+16,
    // a[-1], and Go's ~r0.
    std::string_view take_word() {
        const std::size_t begin = at_;
        at_ = std::min(text_.find_first_not_of("*%~\\", at_), text_.size());
        for (; at_ < text_.size(); ++at_) {
            const char next = text_[at_];
            if (text_.substr(at_).starts_with("->")) {
                ++at_;
            } else if (!is_word_character(next) && (at_ == begin || !continues_key(next))) {
                break;
            }
        }
        return text_.substr(begin, at_ - begin);
    }

    // With the members and further subscripts that follow them.
    bool take_subscripts() {
        const std::size_t begin = at_;
        while (const std::size_t length = spec::subscripts_length(text_.substr(at_))) {
            at_ += length;
            if (text_.substr(at_).starts_with('.')) take_word();
        }
        return at_ != begin;
    }

    [[nodiscard]] Condition name_from(std::size_t begin) const {
        return {.kind = Kind::name,
                .name = std::string(text_.substr(begin, at_ - begin)),
                .span = span(begin, at_)};
    }

    Result<Condition> word() {
        const std::size_t begin = skip_blanks();
        if (const std::size_t length = spec::inquiry_length(text_.substr(at_))) {
            at_ += length;
            return name_from(begin);
        }
        const std::string_view text = take_word();
        if (text.find_first_not_of("*%~\\") == std::string_view::npos)
            return error("expected a value here").at(span(begin, begin + 1));
        if (is_digit(text.front()) || text.front() == '.') return number(begin);
        if (auto constant = constant_named(text)) {
            return Condition{.literal = *constant, .span = span(begin, at_)};
        }
        if (!is_function(text) && !is_rust_variant(text) && take_subscripts())
            return name_from(begin);
        Condition name = name_from(begin);
        if (next_is("(")) return function(begin, text);
        return name;
    }

    Result<Condition> number(std::size_t begin) {
        const std::string_view digits = text_.substr(begin, at_ - begin);
        const bool has_exponent = follows("eE") && digits.find_first_of("xX") == digits.npos;
        if (has_exponent && (accept("-") || accept("+"))) take_word();
        // The unit of "5 ms".
        if (skip_blanks() < text_.size() && is_word_character(text_[at_])) take_word();
        const std::string_view text = trim(text_.substr(begin, at_ - begin));
        const Span where = span(begin, begin + text.size());
        if (auto value = number_of(text)) return Condition{.literal = *value, .span = where};
        return error("'{}' is not a number", text)
            .at(where)
            .hint("write 12, -0x1f, 1.5, or a time in ns, us, ms or s");
    }

    const Span& where_;
    std::string_view text_;
    std::size_t at_ = 0;
    int depth_ = 0;
};

}  // namespace

Result<Condition> parse(const Span& where) {
    if (where.covered().size() > max_text_bytes) {
        return error("an expression may have at most {} characters", max_text_bytes).at(where);
    }
    return Parser(where).whole();
}

std::vector<std::string_view> split_list(std::string_view text) {
    std::vector<std::string_view> pieces;
    std::size_t begin = 0;
    char quote = 0;
    int depth = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        if (quote != 0) {
            if (text[at] == quote) quote = 0;
            if (text[at] == '\\') ++at;
        } else if (text[at] == '"' || text[at] == '\'') {
            quote = text[at];
        } else if (text[at] == '(' || text[at] == ')') {
            depth += text[at] == '(' ? 1 : -1;
        } else if (text[at] == ',' && depth <= 0) {
            pieces.push_back(trim(text.substr(begin, at - begin)));
            begin = at + 1;
        }
    }
    pieces.push_back(trim(text.substr(begin)));
    std::erase(pieces, "");
    return pieces;
}

}  // namespace upc::filter
