#include "uprobe-count/spec/probe.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "point_text.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/spec/operators.hpp"

namespace upc::spec {
namespace {

// The longest demangled names in large C++ programs are some tens of kilobytes.
constexpr std::size_t probe_limit_bytes = 256U << 10U;
constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";

class PointParser {
public:
    explicit PointParser(const Word& word) : word_(word), text_(word.text) {}

    Result<Point> parse() {
        if (text_.size() > probe_limit_bytes) {
            return error("the probe is longer than the limit of {}", format_size(probe_limit_bytes))
                .at(span(0, 1));
        }
        if (text_.starts_with(byte_order_mark)) at_ = byte_order_mark.size();
        while (at_ < text_.size() && is_blank(text_[at_])) ++at_;
        const std::size_t begin = at_;
        take_event_name();
        TRY(is_usdt() ? take_usdt() : take_code());
        point_.span = span(begin, at_);
        return std::move(point_);
    }

private:
    [[nodiscard]] Span span(std::size_t begin, std::size_t end) const {
        return {word_.text, begin, end, word_.origin};
    }
    [[nodiscard]] Span rest() const { return span(at_, text_.size()); }
    [[nodiscard]] bool at_end() const { return at_ == text_.size() || is_blank(text_[at_]); }
    [[nodiscard]] char peek(std::size_t at) const { return at < text_.size() ? text_[at] : '\0'; }

    [[nodiscard]] std::size_t identifier_end(std::size_t from) const {
        while (is_identifier_character(peek(from)) || peek(from) == '-') ++from;
        return from;
    }

    void take_event_name() {
        std::size_t begin = at_;
        std::size_t end = identifier_end(begin);
        if (end > begin && peek(end) == ':') {
            begin = end + 1;
            end = identifier_end(begin);
        }
        if (end == begin || peek(end) != '=' || operator_length(text_, begin) > 0) return;
        if (begin > at_) point_.group = text_.substr(at_, begin - 1 - at_);
        point_.event = text_.substr(begin, end - begin);
        at_ = end + 1;
    }

    // sdt_init:3 is the third line of a function.
    [[nodiscard]] bool is_usdt() const {
        const std::string_view rest = text_.substr(at_);
        if (rest.starts_with('%')) return rest != "%return" && !rest.starts_with("%return ");
        const std::size_t colon = rest.find_first_of(": \t@;\\");
        if (!rest.starts_with("sdt_") || colon == std::string_view::npos) return false;
        const char next = peek(at_ + colon + 1);
        return rest[colon] == ':' && next != ':' && (next < '0' || next > '9');
    }

    Result<> take_usdt() {
        point_.kind = Point::Kind::usdt;
        const std::size_t begin = at_;
        if (peek(at_) == '%') ++at_;
        TRY_ASSIGN(PointText name, read_plain_text(rest(), ":%@+;"));
        if (peek(name.end) == ':') {
            point_.provider = name.plain.substr(name.plain.starts_with("sdt_") ? 4 : 0);
            point_.is_glob = name.has_wildcard;
            at_ = name.end + 1;
            TRY_ASSIGN(name, read_plain_text(rest(), ":%@+;"));
        }
        set_name(name, begin);
        if (point_.function.empty()) {
            return error("the USDT probe's name is missing")
                .at(span(at_, at_ + 1))
                .hint("write sdt_PROVIDER:NAME; `uprobe-count funcs BINARY 'sdt_*'` lists them");
        }
        if (at_end()) return {};
        return error("a USDT probe is one place, and takes no line, offset or %return")
            .at(span(at_, identifier_end(at_ + 1)))
            .hint("leave this out");
    }

    void set_name(const PointText& name, std::size_t begin) {
        point_.function = name.plain;
        point_.glob = name.glob;
        point_.is_glob |= name.has_wildcard;
        point_.name_span = span(begin, name.end);
        at_ = name.end;
    }

    Result<> take_code() {
        const std::size_t begin = at_;
        TRY_ASSIGN(PointText name, read_function_name(rest()));
        // A path keeps its plus signs: src/c++/main.c:12.
        if (const Result<PointText> path = read_plain_text(rest(), ":;@");
            path && path->end > name.end && looks_like_source_file(path->plain) &&
            peek(path->end) != '@') {
            name = *path;
        }
        set_name(name, begin);
        while (!at_end()) TRY(take_suffix());

        const bool picks_lines = point_.line || point_.source_pattern;
        if (point_.function.empty() && picks_lines && !point_.source_file.empty()) {
            point_.kind = Point::Kind::source;  // perf's @SRC:LINE
            point_.name_span = file_span_;
        } else if (point_.function.empty()) {
            return error("the probe names no function, source line or address")
                .at(span(begin, std::max(at_, begin + 1)))
                .hint("write FUNC, FUNC:LINE, FUNC%return, FILE:LINE or 0xADDRESS");
        } else if (text_.substr(begin).starts_with("0x") || text_.substr(begin).starts_with("0X")) {
            return become_address();
        } else if (picks_lines && point_.source_file.empty() && !name.has_escaped_dot &&
                   looks_like_source_file(point_.function)) {
            point_.kind = Point::Kind::source;
            point_.source_file = std::exchange(point_.function, "");
            point_.glob.clear();
        }
        if (point_.kind == Point::Kind::source && point_.line == 0U) {
            return error("a file's lines are numbered from 1").at(*position_).hint("write :1");
        }
        return {};
    }

    Result<> become_address() {
        const std::optional<std::uint64_t> address = parse_unsigned(point_.function);
        if (!address) {
            return error("'{}' is not a 64-bit hexadecimal address", point_.function)
                .at(point_.name_span)
                .hint("write the address as objdump -d or nm shows it, such as 0x401136");
        }
        if ((position_ && !point_.at_return) || !point_.source_file.empty()) {
            return error("an address takes no file, line or offset")
                .at(position_.value_or(file_span_))
                .hint("leave this out");
        }
        point_.kind = Point::Kind::address;
        point_.offset = address;
        point_.function.clear();
        point_.glob.clear();
        return {};
    }

    Result<> take_suffix() {
        const std::size_t begin = at_;
        const char separator = text_[at_++];
        if (separator == '@') return take_source_file();
        if (separator == '=') {
            return error("an event's name is made of letters, digits and underscores")
                .at(span(point_.name_span.begin, begin + 1))
                .hint("write [GROUP:]EVENT=FUNC, or \\= for an = in a function's name");
        }
        TRY_ASSIGN(const PointText value, read_plain_text(rest(), separator == ';' ? "" : "@:+%;"));
        at_ = value.end;
        const Span whole = span(begin, at_);
        if (separator == ':') TRY(set_line(value.plain, whole));
        if (separator == '+') TRY(set_offset(value.plain, whole));
        if (separator == '%') TRY(set_return(value.plain, whole));
        if (separator == ';') TRY(set_pattern(value.glob, whole));
        if (position_) {
            return error("'{}' cannot be combined with '{}'", whole.covered(), position_->covered())
                .at(whole)
                .hint("a probe takes one of :LINE, +OFFSET, %return and ;PATTERN");
        }
        position_ = whole;
        return {};
    }

    Result<> take_source_file() {
        const std::size_t begin = at_;
        TRY_ASSIGN(PointText file, read_plain_text(rest(), ":;%@"));
        // A final +NUMBER is an offset; any other plus belongs to the path.
        const std::string_view typed = text_.substr(begin, file.end - begin);
        if (const std::size_t plus = typed.rfind('+'); plus != std::string_view::npos &&
                                                       parse_unsigned(typed.substr(plus + 1)) &&
                                                       !typed.substr(0, plus).ends_with('\\')) {
            file.plain.resize(file.plain.size() - (typed.size() - plus));
            file.end = begin + plus;
        }
        at_ = file.end;
        if (file.plain.empty() || !point_.source_file.empty()) {
            return error("{}", file.plain.empty() ? "a source file must follow the @"
                                                  : "the probe names a second source file")
                .at(span(begin - 1, at_))
                .hint("write FUNC@FILE, or name\\@VERSION for a symbol's version");
        }
        point_.source_file = file.plain;
        file_span_ = span(begin, at_);
        return {};
    }

    Result<> set_line(const std::string& digits, const Span& where) {
        const std::optional<std::uint64_t> line = parse_unsigned(digits);
        if (line && *line <= std::numeric_limits<std::int32_t>::max()) {
            point_.line = static_cast<std::uint32_t>(*line);
            return {};
        }
        Diagnostic problem = error("a line number must follow the colon").at(where);
        if (digits == "return") {
            return std::move(problem).hint(fmt::format("write {}%return", point_.function));
        }
        return std::move(problem).hint(
            "write FUNC:LINE or FILE:LINE; a scope takes two colons, and a USDT probe is "
            "sdt_PROVIDER:NAME");
    }

    Result<> set_offset(const std::string& digits, const Span& where) {
        point_.offset = parse_unsigned(digits);
        if (point_.offset) return {};
        return error("a number of bytes must follow the plus")
            .at(where)
            .hint("write FUNC+16 or FUNC+0x10, or \\+ for a plus in a name");
    }

    Result<> set_return(const std::string& word, const Span& where) {
        point_.at_return = word == "return";
        if (point_.at_return) return {};
        return error("only 'return' may follow a function's %")
            .at(where)
            .hint("write FUNC%return; put a space before a register");
    }

    Result<> set_pattern(const std::string& glob, const Span& where) {
        point_.source_pattern = glob;
        if (!glob.empty()) return {};
        return error("a pattern must follow the semicolon")
            .at(where)
            .hint("write a glob that matches a whole source line, such as 'FUNC;total+=*'");
    }

    const Word& word_;
    std::string_view text_;
    std::size_t at_ = 0;
    Point point_;
    Span file_span_;
    std::optional<Span> position_;  // the line, offset, %return or pattern
};

std::string escape(std::string_view text, std::string_view special) {
    std::string escaped;
    for (const char c : text) {
        if (is_blank(c) || special.find(c) != std::string_view::npos) escaped += '\\';
        escaped += c;
    }
    return escaped;
}

}  // namespace

bool looks_like_source_file(std::string_view name) {
    constexpr auto extensions = std::to_array<std::string_view>(
        {".c",   ".h",   ".cc",  ".cpp", ".cxx", ".c++", ".C",   ".hh",  ".hpp", ".hxx",
         ".tcc", ".inc", ".rs",  ".go",  ".s",   ".S",   ".zig", ".f90", ".f",   ".F90",
         ".F",   ".f95", ".f03", ".f08", ".for", ".y",   ".l",   ".cu",  ".ipp"});
    return std::ranges::any_of(extensions, [&](auto one) { return name.ends_with(one); });
}

Result<Probe> parse_probe(const Word& word) {
    Probe probe;
    TRY_ASSIGN(probe.point, PointParser(word).parse());
    const Span rest{word.text, probe.point.span.end, word.text.size(), word.origin};
    if (!trim(rest.covered()).empty()) {
        TRY_ASSIGN(probe.arguments, parse_arguments(rest));
    }
    return probe;
}

Result<Point> parse_point(const Word& word) {
    TRY_ASSIGN(Point point, PointParser(word).parse());
    const Span rest{word.text, point.span.end + 1, word.text.size(), word.origin};
    if (trim(rest.covered()).empty()) return point;
    return error("only a place in the code is wanted here, without values")
        .at(rest)
        .hint("leave this out, or quote a name that has a space in it");
}

std::string spell_function(std::string_view name) {
    const auto is_plain = [](char c) { return is_identifier_character(c) || c == '.'; };
    const bool has_odd_start =
        name.starts_with("0x") || name.starts_with("0X") || name.starts_with(byte_order_mark);
    if (!has_odd_start && std::ranges::all_of(name, is_plain)) return std::string(name);
    const Result<Point> point = parse_point({std::string(name), ""});
    if (point && point->kind == Point::Kind::function && !point->is_glob &&
        point->function == name) {
        return std::string(name);
    }
    std::string escaped = escape(name, "@:+%;=*?\\\"'()<>[]{}");
    for (std::size_t at = 0; (at = escaped.find("\\:\\:", at)) != std::string::npos; at += 2) {
        escaped.replace(at, 4, "::");
    }
    // Keeps an escape from being read as part of an operator's name.
    for (std::size_t at = 0; (at = escaped.find("operator", at)) != std::string::npos; at += 2) {
        escaped.insert(at, 1, '\\');
    }
    return has_odd_start ? "\\" + escaped : escaped;
}

std::string spell_source_file(std::string_view path) {
    return escape(path, "@:%;=\\\"'");
}

std::vector<Word> split_probe_file(std::string_view contents, std::string_view file_name) {
    if (contents.starts_with(byte_order_mark)) contents.remove_prefix(byte_order_mark.size());
    std::vector<Word> words;
    for (std::size_t number = 1; !contents.empty(); ++number) {
        std::string_view line = contents.substr(0, contents.find_first_of("\r\n"));
        contents.remove_prefix(line.size());
        contents.remove_prefix(
            contents.starts_with("\r\n") ? 2 : std::min<std::size_t>(contents.size(), 1));
        // A # inside a word is part of it, as in {lambda()#1}.
        for (std::size_t at = 0; (at = line.find('#', at)) != std::string_view::npos; ++at) {
            if (at == 0 || is_blank(line[at - 1])) line = line.substr(0, at);
        }
        line = trim(line);
        if (!line.empty())
            words.push_back({std::string(line), fmt::format("{}:{}", file_name, number)});
    }
    return words;
}

}  // namespace upc::spec
