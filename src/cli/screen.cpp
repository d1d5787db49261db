// This speaks ECMA-48, as every terminal in use does. Curses would need a terminfo file to draw at
// all, and a locale to draw UTF-8, and a bare container or a board has neither.
#include "screen.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <map>

#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/output/fitting.hpp"

namespace upc::cli {
namespace {

using output::KeyPress;
using Look = output::ScreenLine::Look;

// The Escape key sends the first byte of the other keys' sequences, and then nothing.
constexpr int escape_delay_ms = 50;
constexpr std::size_t max_key_sequence_bytes = 16;

// By what follows "ESC [" or "ESC O". Any other key only makes the screen be drawn again.
KeyPress key_of_sequence(const std::string& sequence) {
    static const std::map<std::string, KeyPress> keys = {
        {"A", KeyPress::up},         {"B", KeyPress::down}, {"5~", KeyPress::page_up},
        {"6~", KeyPress::page_down}, {"H", KeyPress::home}, {"1~", KeyPress::home},
        {"7~", KeyPress::home},      {"F", KeyPress::end},  {"4~", KeyPress::end},
        {"8~", KeyPress::end},       {"M", KeyPress::enter}};
    const auto known = keys.find(sequence);
    return known != keys.end() ? known->second : KeyPress::resize;
}

std::string_view rendition_of(Look look, bool colour) {
    switch (look) {
    case Look::title: return "1";
    case Look::heading: return "7";
    case Look::faint: return "2";
    case Look::warning: return colour ? "1;33" : "1";
    default: return "0";
    }
}

}  // namespace

Screen::Screen(Descriptor terminal, const termios& modes, bool colour)
    : terminal_(std::move(terminal)), hold_(terminal_.get(), modes), colour_(colour) {
    follow_size();
}

Result<std::unique_ptr<Screen>> Screen::open(int terminal, bool colour) {
    if (is_dumb_terminal()) {
        return error("top cannot draw on a terminal of the kind 'dumb'")
            .hint("if it can move its cursor, set TERM=xterm; otherwise use `uprobe-count report`");
    }
    Descriptor own(::fcntl(terminal, F_DUPFD_CLOEXEC, 0));
    termios modes = {};
    if (!own || ::tcgetattr(terminal, &modes) != 0) {
        return errno_error("cannot read keys from the terminal");
    }
    if ((::fcntl(terminal, F_GETFL) & O_ACCMODE) != O_RDWR) {
        return error("cannot read keys from the terminal: it was opened only for writing");
    }
    return std::unique_ptr<Screen>(new Screen(std::move(own), modes, colour));
}

// A serial line has no size, and keeps the first.
bool Screen::follow_size() {
    winsize size = {};
    if (::ioctl(terminal_.get(), TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0)
        return false;
    const bool has_changed = size.ws_col != width_ || size.ws_row != height_;
    width_ = size.ws_col;
    height_ = size.ws_row;
    return has_changed;
}

std::optional<std::uint8_t> Screen::next_byte(int patience_ms) {
    if (unread_) return std::exchange(unread_, std::nullopt);
    pollfd keys = {.fd = terminal_.get(), .events = POLLIN};
    std::uint8_t byte = 0;
    if (::poll(&keys, 1, patience_ms) != 1 || ::read(keys.fd, &byte, 1) != 1) return std::nullopt;
    return byte;
}

KeyPress Screen::key_after_escape() {
    const std::optional<std::uint8_t> second = next_byte(escape_delay_ms);
    if (second != '[' && second != 'O') {
        unread_ = second;
        return KeyPress::escape;
    }
    std::string sequence;
    while (const std::optional<std::uint8_t> byte = next_byte(escape_delay_ms)) {
        sequence += static_cast<char>(*byte);
        const bool is_final = *byte >= '@' && *byte != '[';
        if (is_final || sequence.size() == max_key_sequence_bytes) break;
    }
    return key_of_sequence(sequence);
}

std::optional<KeyPress> Screen::read_key() {
    const bool is_spoilt = follow_size() || TerminalHold::was_resumed();
    const std::optional<std::uint8_t> byte = is_spoilt ? '\f' : next_byte(0);
    if (!byte) return std::nullopt;
    switch (*byte) {
    case '\f': shown_.clear(); return KeyPress::resize;
    case '\r': return KeyPress::enter;
    case '\b': return KeyPress::backspace;
    case '\033': return key_after_escape();
    default: return static_cast<KeyPress>(*byte);
    }
}

void Screen::draw(std::span<const output::ScreenLine> lines) {
    std::string changes = shown_.empty() ? "\033[2J" : "";
    shown_.resize(height_);
    for (std::size_t row = 0; row < height_; ++row) {
        const output::ScreenLine line = row < lines.size() ? lines[row] : output::ScreenLine();
        std::string text(output::first_cells(printable(line.text), width_));
        text.append(width_ - output::width_of(text), ' ');
        text = fmt::format("\033[{};1H\033[{}m{}\033[m", row + 1, rendition_of(line.look, colour_),
                           text);
        if (text != shown_[row]) changes += shown_[row] = std::move(text);
    }
    (void)write_all(terminal_.get(), changes, "the terminal");  // its end is noticed as a hangup
}

}  // namespace upc::cli
