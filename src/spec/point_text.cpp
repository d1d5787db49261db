// perf's separators (space @ : + % ;) and the wildcards all occur in real function names:
//
//     Shelf::operator+=(char const*) const      main.(*Cart).Put      <T as Debug>::fmt
//
// So brackets protect what they enclose, an operator's name is one token, and a star inside
// brackets is a wildcard only where no type could have one.
#include "point_text.hpp"

#include <algorithm>
#include <cctype>

#include "uprobe-count/spec/operators.hpp"

namespace upc::spec {
namespace {

constexpr std::string_view openers = "(<[{";
constexpr std::string_view closers = ")>]}";
constexpr std::size_t none = std::string_view::npos;

class PointReader {
public:
    explicit PointReader(const Span& where) : where_(where), text_(where.text), at_(where.begin) {}

    Result<PointText> function_name() {
        while (at_ < text_.size()) {
            if (take_escape() || (brackets_.empty() && take_quote())) continue;
            if (take(operator_length(text_, at_)) || take(protected_length())) continue;
            if (is_free() && (is_blank(text_[at_]) || holds("@:+%;=", text_[at_]))) break;
            if (take_class() || take_wildcard()) continue;
            follow_bracket();
            take(1);
        }

        if (!brackets_.empty()) {
            const std::size_t opener = brackets_.back();
            return problem(opener, fmt::format("this '{}' is never closed", text_[opener]))
                .hint("close it, or put a backslash before it");
        }
        return finish();
    }

    Result<PointText> plain_text(std::string_view separators) {
        while (at_ < text_.size()) {
            if (take_escape() || take_quote()) continue;
            if (is_free() && (is_blank(text_[at_]) || holds(separators, text_[at_]))) break;
            if (!take_class() && !take_wildcard()) take(1);
        }
        return finish();
    }

private:
    static bool holds(std::string_view set, char c) { return set.find(c) != none; }
    [[nodiscard]] std::string_view rest() const { return text_.substr(at_); }
    [[nodiscard]] bool is_free() const { return quote_ == none && brackets_.empty(); }

    [[nodiscard]] Diagnostic problem(std::size_t at, const std::string& message) const {
        return error("{}", message).at({where_.text, at, at + 1, where_.origin});
    }

    Result<PointText> finish() {
        if (quote_ != none) {
            return problem(quote_, "this quote is never closed")
                .hint("close it, or put a backslash before it");
        }
        read_.end = at_;
        return std::move(read_);
    }

    bool take(std::size_t length) {
        for (const char c : rest().substr(0, length)) {
            if (holds("*?[\\", c)) read_.glob += '\\';
            read_.glob += c;
            read_.plain += c;
        }
        at_ += length;
        return length > 0;
    }

    bool take_special(std::size_t length) {
        read_.glob += rest().substr(0, length);
        read_.plain += rest().substr(0, length);
        read_.has_wildcard = true;
        at_ += length;
        return true;
    }

    bool take_escape() {
        if (text_[at_] != '\\' || at_ + 1 == text_.size()) return false;
        read_.has_escaped_dot |= text_[++at_] == '.';
        return take(1);
    }

    bool take_quote() {
        if (quote_ != none ? text_[at_] != text_[quote_] : !holds("\"'", text_[at_])) return false;
        quote_ = quote_ == none ? at_ : none;
        ++at_;
        return true;
    }

    // What looks like a separator or a bracket and is none.
    [[nodiscard]] std::size_t protected_length() const {
        for (const std::string_view token : {"::", "->", "@@"}) {
            if (rest().starts_with(token)) return token.size();
        }
        // Go escapes a dot in an import path: gopkg.in/yaml%2ev2.
        if (rest().starts_with("%2e")) return 3;
        if (rest().starts_with("<-")) return 2;  // Go's channel types
        if (!read_.plain.ends_with(')') && !read_.plain.ends_with(" const") &&
            !read_.plain.ends_with(" volatile")) {
            return 0;
        }
        for (const std::string_view qualifier : {" const", " volatile", " &&", " &"}) {
            if (!rest().starts_with(qualifier)) continue;
            const std::string_view after = rest().substr(qualifier.size());
            if (after.empty() || !is_identifier_character(after[0])) return qualifier.size();
        }
        return 0;
    }

    // [abc] and [!0-9], but not Go's [go.shape.int] or an array's bound inside a type.
    bool take_class() {
        if (text_[at_] != '[' || !brackets_.empty()) return false;
        const std::string_view inside = rest().substr(1);
        const auto* const end = std::ranges::find_if_not(
            inside, [](char c) { return is_identifier_character(c) || holds("!^-", c); });
        if (end == inside.begin() || end == inside.end() || *end != ']') return false;
        return take_special(end - inside.begin() + 2);
    }

    bool take_wildcard() {
        if (!holds("*?", text_[at_])) return false;
        if (brackets_.empty() || text_[at_] == '?') return take_special(1);
        const char before = read_.plain[read_.plain.find_last_not_of(' ')];
        const char after = at_ + 1 < text_.size() ? text_[at_ + 1] : '\0';
        const bool stands_alone = holds("(<[,", before) && holds(")>],", after);
        const bool points_to_function = before == '(' && brackets_.size() > 1;
        return stands_alone && !points_to_function && take_special(1);
    }

    void follow_bracket() {
        if (holds(openers, text_[at_])) {
            brackets_.push_back(at_);
        } else if (const std::size_t kind = closers.find(text_[at_]); kind != none) {
            // A '<' that is still open at a closing ')' was a comparison.
            while (kind != 1 && !brackets_.empty() && text_[brackets_.back()] == '<') {
                brackets_.pop_back();
            }
            if (!brackets_.empty() && text_[brackets_.back()] == openers[kind])
                brackets_.pop_back();
        }
    }

    const Span& where_;
    std::string_view text_;
    std::size_t at_;
    std::size_t quote_ = none;           // where the open quote is
    std::vector<std::size_t> brackets_;  // where the open ones are
    PointText read_;
};

}  // namespace

bool is_blank(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

Result<PointText> read_function_name(const Span& where) {
    return PointReader(where).function_name();
}

Result<PointText> read_plain_text(const Span& where, std::string_view separators) {
    return PointReader(where).plain_text(separators);
}

}  // namespace upc::spec
