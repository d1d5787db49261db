#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace upc {

// A part of something that the user typed.
struct Span {
    std::string text;  // the whole word or line
    std::size_t begin = 0;
    std::size_t end = 0;
    std::string origin;  // "probes.txt:3"; empty for the command line

    [[nodiscard]] std::string_view covered() const;
};

// What went wrong, where, and what to do next. Lower layers return it; commands print it.
struct Diagnostic {
    std::string message;  // lower case, no full stop
    std::optional<Span> span;
    std::vector<std::string> notes;  // facts that explain the message
    std::vector<std::string> hints;  // next steps
    int error_number = 0;            // errno, where a system call failed
    bool wrong_usage = false;        // the command exits with 2

    Diagnostic at(Span where) &&;
    Diagnostic note(std::string fact) &&;
    Diagnostic hint(std::string next_step) &&;
    Diagnostic usage() &&;
};

template <class... Args>
Diagnostic error(fmt::format_string<Args...> format, Args&&... args) {
    return {.message = fmt::format(format, std::forward<Args>(args)...)};
}

// "WHAT: No such file or directory", keeping the number.
Diagnostic system_error(int error_number, std::string_view what);
// For the system call that has just failed. It takes errno before formatting can change it.
template <class... Arguments>
Diagnostic errno_error(fmt::format_string<const Arguments&...> format,
                       const Arguments&... arguments) {
    const int cause = errno;
    return system_error(cause, fmt::format(format, arguments...));
}

enum class Severity { error, warning };

// The lines to print, with the span underlined and control characters escaped.
std::string render(const Diagnostic& diagnostic, Severity severity, bool colour);

}  // namespace upc
