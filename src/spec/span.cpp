#include "uprobe-count/spec/span.hpp"

#include <algorithm>
#include <utility>

#include "point_text.hpp"
#include "raw_fetch.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/spec/operators.hpp"

namespace upc::spec {
namespace {

// Each span is looked at whenever one of them begins or ends.
constexpr std::size_t max_spans = 64;
constexpr std::size_t max_span_keys = 8;
constexpr std::size_t max_span_name_bytes = 64;
constexpr std::string_view span_forms =
    "write 'NAME=FROM..TO', 'NAME=FROM..TO by KEY' or 'NAME=FROM..TO by KEY=TO_KEY'";

// Not the dots of a path's "../", of a signature's "...", or those after a backslash.
std::size_t find_range_dots(std::string_view text) {
    int brackets = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const std::string_view rest = text.substr(at);
        if (brackets <= 0 && rest.starts_with("..") && !rest.starts_with("../")) return at;
        brackets += (text[at] == '(') - (text[at] == ')');
        if (text[at] == '\\') ++at;
    }
    return std::string_view::npos;
}

// The word `by`, after the point that the text starts with. Its size if there is none.
std::size_t find_by(std::string_view text) {
    for (std::size_t at = 1; (at = text.find("by", at)) != std::string_view::npos; ++at) {
        if (is_blank(text[at - 1]) && (at + 2 == text.size() || is_blank(text[at + 2]))) return at;
    }
    return text.size();
}

class SpanParser {
public:
    explicit SpanParser(std::string_view text) : whole_{std::string(text), 0, text.size()} {}

    Result<SpanDefinition> parse() {
        span_.text = whole_.text;
        std::string_view rest = whole_.text;
        const std::size_t equals = rest.find('=');
        if (equals == std::string_view::npos || find_range_dots(rest) < equals)
            return wrong("a span needs a name", rest);
        TRY(take_name(trim(rest.substr(0, equals))));
        rest = trim(rest.substr(equals + 1));

        const std::size_t dots = find_range_dots(rest);
        if (dots == std::string_view::npos)
            return wrong("a span needs two points, with .. between them", rest);
        const std::string_view from = trim(rest.substr(0, dots));
        const std::string_view mark = rest.substr(dots, 2);
        rest = trim(rest.substr(dots + 2));
        const std::size_t by = find_by(rest);
        if (from.empty() || rest.empty()) return wrong("a point is missing beside the ..", mark);
        TRY_ASSIGN(span_.from.point, point_of(from));
        TRY_ASSIGN(span_.to.point, point_of(trim(rest.substr(0, by))));
        if (by == rest.size()) return std::move(span_);

        std::string_view pair;
        for (const std::string_view piece : split(rest.substr(by + 2), ',')) {
            // The commas between subscripts separate no keys.
            pair = pair.empty() ? piece : std::string_view(pair.begin(), piece.end());
            if (std::ranges::count(pair, '(') <= std::ranges::count(pair, ')'))
                TRY(take_keys(std::exchange(pair, {})));
        }
        if (!pair.empty()) TRY(take_keys(pair));
        if (span_.from.keys.empty()) return wrong("a key must follow `by`", rest.substr(by));
        return std::move(span_);
    }

private:
    [[nodiscard]] Diagnostic wrong(std::string_view message, std::string_view piece) const {
        return error("{}", message)
            .at(piece.empty() ? whole_ : part_of(whole_, piece))
            .hint(std::string(span_forms));
    }

    Result<> take_name(std::string_view name) {
        const auto is_allowed = [](char c) {
            return is_identifier_character(c) || c == '-' || c == '.';
        };
        if (name.empty() || name.size() > max_span_name_bytes ||
            !std::ranges::all_of(name, is_allowed)) {
            return wrong(fmt::format("a span's name is 1 to {} letters, digits, '_', '-' and '.'",
                                     max_span_name_bytes),
                         name);
        }
        span_.name = name;
        return {};
    }

    [[nodiscard]] Result<Point> point_of(std::string_view text) const {
        const Word word{std::string(text), "--span " + span_.name};
        TRY_ASSIGN(const Probe probe, parse_probe(word));
        if (probe.arguments.empty()) return probe.point;
        return wrong("the end of a span is a place in the code, without values", text)
            .hint("a span carries the values of its first point; name them in a probe of its own");
    }

    Result<> take_keys(std::string_view pair) {
        if (span_.from.keys.size() == max_span_keys)
            return wrong(fmt::format("a span may have at most {} keys", max_span_keys), pair);
        const std::size_t equals = pair.find('=');
        TRY(take_key(trim(pair.substr(0, equals)), span_.from));
        return take_key(trim(equals == std::string_view::npos ? pair : pair.substr(equals + 1)),
                        span_.to);
    }

    Result<> take_key(std::string_view text, SpanPoint& end) const {
        if (text.empty()) return wrong("a key is missing", text);
        TRY_ASSIGN(std::vector<Argument> keys, parse_arguments(part_of(whole_, text)));
        if (keys.size() != 1 || keys[0].kind == Argument::Kind::params ||
            keys[0].kind == Argument::Kind::vars || text.find('=') != std::string_view::npos) {
            return wrong("a key is one value", text).hint("put commas between several keys");
        }
        if (keys[0].kind == Argument::Kind::retval && !end.point.at_return) {
            return error("there is no return value at '{}'", end.point.span.covered())
                .at(keys[0].span)
                .hint(
                    "write FUNC%return for the end that has it, and 'by KEY=TO_KEY' to name "
                    "the other end's key");
        }
        end.keys.push_back(std::move(keys[0]));
        return {};
    }

    Span whole_;
    SpanDefinition span_;
};

}  // namespace

Result<SpanDefinition> parse_span(const std::string& typed) {
    constexpr std::string_view mark_of_byte_order = "\xef\xbb\xbf";
    std::string_view text = typed;
    if (text.starts_with(mark_of_byte_order)) text.remove_prefix(mark_of_byte_order.size());
    Result<SpanDefinition> parsed = SpanParser(trim(text)).parse();
    return parsed ? std::move(parsed) : parsed.take_error().usage();
}

Result<std::vector<SpanDefinition>> parse_spans(std::span<const std::string> texts) {
    if (texts.size() > max_spans) {
        return error("{} are more than the limit of {}", plural(texts.size(), "span"), max_spans)
            .hint("record their probes, and give `report` some of the spans at a time")
            .usage();
    }
    std::vector<SpanDefinition> spans;
    for (const std::string& text : texts) {
        TRY_ASSIGN(SpanDefinition span, parse_span(text));
        const auto same = std::ranges::find(spans, span.name, &SpanDefinition::name);
        if (same == spans.end()) {
            spans.push_back(std::move(span));
        } else if (same->text != span.text) {
            return error("two spans are called '{}'", span.name)
                .at(span.name_span())
                .hint("give this one another name")
                .usage();
        }
    }
    return spans;
}

}  // namespace upc::spec
