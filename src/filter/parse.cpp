#include <array>
#include <cctype>
#include <charconv>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/filter/condition.hpp"

namespace upc::filter {
namespace {

using Kind = Condition::Kind;
using model::Value;

// These bound the recursion, here and wherever a condition is walked.
constexpr std::size_t max_text_bytes = 4096;
constexpr int max_depth = 64;

// Longer signs come before their prefixes. A single '=' can only mean equality.
constexpr std::array<std::pair<std::string_view, Kind>, 7> comparisons = {{
    {"==", Kind::equal},
    {"!=", Kind::not_equal},
    {"<=", Kind::less_or_equal},
    {">=", Kind::greater_or_equal},
    {"<", Kind::less},
    {">", Kind::greater},
    {"=", Kind::equal},
}};

bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

bool is_word_character(char c) {
    const auto byte = static_cast<unsigned char>(c);
    return std::isalnum(byte) != 0 || byte >= 0x80 ||
           std::string_view("_$%*@.:[]~#").find(c) != std::string_view::npos;
}

std::optional<Value> number_of(std::string_view text) {
    const int sign = text.starts_with('-') ? -1 : 1;
    if (sign < 0) text.remove_prefix(1);
    if (const auto whole = parse_unsigned(text)) {
        return Value{.kind = Value::Kind::signed_integer, .integer = sign * model::Integer{*whole}};
    }
    double fraction = 0;
    const char* end = text.data() + text.size();
    if (const auto parsed = std::from_chars(text.data(), end, fraction);
        parsed.ec == std::errc() && parsed.ptr == end) {
        return Value{.kind = Value::Kind::floating, .floating = sign * fraction};
    }
    if (const auto ns = parse_duration(text, 1)) {
        return Value{.kind = Value::Kind::signed_integer, .integer = sign * model::Integer{*ns}};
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
        return error("unexpected '{}' in the condition", trim(text_.substr(at_)))
            .at(span(at_, text_.size()))
            .hint("compare with == != < <= > >=, test bits with &, and join with && || !");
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
        return error("a condition may nest {} deep", max_depth)
            .at(span(at_, at_ + 1))
            .hint("each '(', '!' and '&' is a level; '&&' and '||' are not");
    }

    Result<Condition> comparison() {
        TRY_ASSIGN(Condition left, masked());
        for (const auto& [sign, kind] : comparisons) {
            if (!accept(sign)) continue;
            TRY_ASSIGN(Condition right, masked());
            return join(kind, std::move(left), std::move(right));
        }
        return left;
    }

    Result<Condition> masked() {
        TRY_ASSIGN(Condition left, operand());
        const int outer_depth = depth_;
        while (!next_is("&&") && accept("&")) {
            TRY(descend());
            TRY_ASSIGN(Condition right, operand());
            left = join(Kind::bit_and, std::move(left), std::move(right));
        }
        depth_ = outer_depth;
        return left;
    }

    Result<Condition> operand() {
        if (next_is("\"") || next_is("'")) return quoted();
        if (!next_is("!") && !next_is("(")) return word();
        TRY(descend());
        Result<Condition> inner = next_is("!") ? negation() : parenthesised();
        --depth_;
        return inner;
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

    std::string_view take_word() {
        const std::size_t begin = at_;
        for (; at_ < text_.size(); ++at_) {
            if (text_.substr(at_).starts_with("->")) {
                ++at_;
            } else if (!is_word_character(text_[at_]) && text_[at_] != '-') {
                break;
            }
        }
        return text_.substr(begin, at_ - begin);
    }

    Result<Condition> word() {
        const std::size_t begin = skip_blanks();
        const std::string_view text = take_word();
        if (text.empty()) return error("expected a value here").at(span(begin, begin + 1));
        if (is_digit(text.front()) || text.front() == '-' || text.front() == '.') {
            return number(begin);
        }
        if (auto constant = constant_named(text)) {
            return Condition{.literal = *constant, .span = span(begin, at_)};
        }
        return Condition{.kind = Kind::name, .name = std::string(text), .span = span(begin, at_)};
    }

    Result<Condition> number(std::size_t begin) {
        skip_blanks();
        take_word();  // the unit of "5 ms"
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
        return error("a condition may have at most {} characters", max_text_bytes).at(where);
    }
    return Parser(where).whole();
}

}  // namespace upc::filter
