#include "uprobe-count/base/diagnostic.hpp"

#include <algorithm>
#include <system_error>

#include "uprobe-count/base/text.hpp"

namespace upc {
namespace {

// How much of a long line is shown on each side of the underlined part.
constexpr std::size_t context_bytes = 100;

std::size_t columns_of(std::string_view shown) {
    return std::ranges::count_if(shown, [](char c) { return (c & 0xc0) != 0x80; });
}

std::string paint(std::string_view text, std::string_view style, bool colour) {
    return colour ? fmt::format("\033[{}m{}\033[0m", style, text) : std::string(text);
}

std::string underline(const Span& span, bool colour) {
    const std::string_view text = span.text;
    const std::size_t begin = std::min(span.begin, text.size());
    const std::size_t end =
        std::clamp(span.end, begin, std::min(text.size(), begin + context_bytes));
    const std::size_t first = begin > context_bytes ? begin - context_bytes : 0;
    const std::string before =
        (first > 0 ? "..." : "") + printable(text.substr(first, begin - first));
    const std::string marked = printable(text.substr(begin, end - begin));
    const std::string after = printable(text.substr(end, context_bytes)) +
                              (text.size() > end + context_bytes ? "..." : "");
    const std::string carets =
        "^" + std::string(std::max<std::size_t>(columns_of(marked), 1) - 1, '~');
    return fmt::format("    {}{}{}\n    {}{}\n", before, marked, after,
                       std::string(columns_of(before), ' '), paint(carets, "1;32", colour));
}

}  // namespace

std::string_view Span::covered() const {
    const std::size_t first = std::min(begin, text.size());
    return std::string_view(text).substr(first, std::max(end, first) - first);
}

Diagnostic Diagnostic::at(Span where) && {
    span = std::move(where);
    return std::move(*this);
}

Diagnostic Diagnostic::note(std::string fact) && {
    notes.push_back(std::move(fact));
    return std::move(*this);
}

Diagnostic Diagnostic::hint(std::string next_step) && {
    hints.push_back(std::move(next_step));
    return std::move(*this);
}

Diagnostic Diagnostic::usage() && {
    wrong_usage = true;
    return std::move(*this);
}

Diagnostic system_error(int error_number, std::string_view what) {
    Diagnostic problem = error("{}: {}", what, std::generic_category().message(error_number));
    problem.error_number = error_number;
    return problem;
}

std::string render(const Diagnostic& diagnostic, Severity severity, bool colour) {
    std::string out = severity == Severity::error ? paint("error:", "1;31", colour)
                                                  : paint("warning:", "1;33", colour);
    if (diagnostic.span && !diagnostic.span->origin.empty()) {
        out += fmt::format(" {}:", printable(diagnostic.span->origin));
    }
    out += fmt::format(" {}\n", printable(diagnostic.message));
    if (diagnostic.span) out += underline(*diagnostic.span, colour);
    for (const std::string& fact : diagnostic.notes) {
        out += fmt::format("  {} {}\n", paint("note:", "1", colour), printable(fact));
    }
    for (const std::string& step : diagnostic.hints) {
        out += fmt::format("  {} {}\n", paint("hint:", "1;36", colour), printable(step));
    }
    return out;
}

}  // namespace upc
