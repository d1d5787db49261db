#include "terminal.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "uprobe-count/base/text.hpp"

namespace upc::cli {
namespace {

bool is_capable_terminal(std::FILE* stream) {
    return ::isatty(::fileno(stream)) != 0 && !is_dumb_terminal();
}

}  // namespace

bool is_dumb_terminal() {
    const char* kind = std::getenv("TERM");
    return kind != nullptr && std::string_view(kind) == "dumb";
}

bool wants_colour(std::FILE* stream) {
    const char* no_colour = std::getenv("NO_COLOR");
    return is_capable_terminal(stream) && (no_colour == nullptr || *no_colour == '\0');
}

std::optional<std::size_t> terminal_columns(std::FILE* stream) {
    winsize size{};
    if (::ioctl(::fileno(stream), TIOCGWINSZ, &size) != 0 || size.ws_col == 0) return std::nullopt;
    return size.ws_col;
}

void print(std::FILE* stream, std::string_view text) {
    if (!text.empty()) std::fwrite(text.data(), 1, text.size(), stream);
}

void print_error(const Diagnostic& diagnostic) {
    print(stderr, render(diagnostic, Severity::error, wants_colour(stderr)));
}

void print_warning(const Diagnostic& diagnostic) {
    print(stderr, render(diagnostic, Severity::warning, wants_colour(stderr)));
}

void print_warnings(std::span<const Diagnostic> warnings) {
    std::ranges::for_each(warnings, print_warning);
}

std::function<void(std::string_view)> progress_line() {
    if (!is_capable_terminal(stderr)) return {};
    return [](std::string_view text) {
        const std::size_t room = terminal_columns(stderr).value_or(80) - 1;
        print(stderr, "\r\033[K" + printable(text).substr(0, room));
    };
}

}  // namespace upc::cli
