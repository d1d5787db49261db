// ncurses gives the terminal back at endwin(), and when the process is suspended. A crash or
// SIGKILL runs no code of ours, so a second process waits on a pipe to this one, and tidies up if
// that pipe closes before it has been dismissed.
#include "screen.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdlib>
#include <cwchar>

#include "uprobe-count/base/text.hpp"

// Last, and without the macros that would take over names such as erase and move.
#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

namespace upc::cli {
namespace {

using output::KeyPress;
using Look = output::ScreenLine::Look;

constexpr short warning_colours = 1;
constexpr int escape_delay_ms = 50;

class TerminalRestorer {
public:
    TerminalRestorer(int terminal, const termios& modes, const std::string& reset_sequence) {
        std::array<int, 2> ends = {-1, -1};
        if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
        const Descriptor reader(ends[0]);
        parent_pipe_ = Descriptor(ends[1]);
        pid_ = ::fork();
        if (pid_ == 0) watch(reader.get(), terminal, modes, reset_sequence);
    }
    TerminalRestorer(const TerminalRestorer&) = delete;
    TerminalRestorer& operator=(const TerminalRestorer&) = delete;
    ~TerminalRestorer() {
        if (pid_ <= 0) return;
        ::kill(pid_, SIGKILL);
        ::waitpid(pid_, nullptr, 0);
    }

private:
    [[noreturn]] static void watch(int parent_pipe, int terminal, const termios& modes,
                                   const std::string& reset_sequence) {
        // Out of the job, and deaf to SIGTTOU too, since it will act from the background.
        sigset_t all;
        ::sigfillset(&all);
        ::sigprocmask(SIG_SETMASK, &all, nullptr);
        ::setpgid(0, 0);
        // It must not keep a run's locks and buffers alive.
        ::dup2(parent_pipe, STDIN_FILENO);
        ::dup2(terminal, STDOUT_FILENO);
        ::closefrom(STDERR_FILENO);
        char nothing = 0;
        [[maybe_unused]] ssize_t done = ::read(STDIN_FILENO, &nothing, 1);
        // A shell's line editor may have set modes of its own by now. Ours leave ICANON off and
        // ISIG on as theirs do, but only ours clear ONLCR.
        termios now = {};
        if (::tcgetattr(STDOUT_FILENO, &now) == 0 && (now.c_oflag & ONLCR) == 0) {
            ::tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
        }
        done = ::write(STDOUT_FILENO, reset_sequence.data(), reset_sequence.size());
        ::_exit(0);
    }

    pid_t pid_ = -1;
    Descriptor parent_pipe_;
};

// What undoes the attributes, the hidden cursor, the keypad mode and the second screen.
std::string reset_sequence() {
    std::string text;
    for (const char* name : {"sgr0", "cnorm", "rmkx", "rmcup"}) {
        const char* const sequence = tigetstr(name);
        if (sequence != nullptr && std::string_view(sequence).find("$<") == text.npos)
            text += sequence;
    }
    return text;
}

KeyPress key_of(int code) {
    switch (code) {
    case KEY_UP: return KeyPress::up;
    case KEY_DOWN: return KeyPress::down;
    case KEY_PPAGE: return KeyPress::page_up;
    case KEY_NPAGE: return KeyPress::page_down;
    case KEY_HOME: return KeyPress::home;
    case KEY_END: return KeyPress::end;
    case KEY_ENTER:
    case '\r': return KeyPress::enter;
    case KEY_BACKSPACE:
    case '\b': return KeyPress::backspace;
    default: return code > UCHAR_MAX ? KeyPress::resize : static_cast<KeyPress>(code);
    }
}

attr_t attributes_of(Look look, bool colour) {
    switch (look) {
    case Look::title: return A_BOLD;
    case Look::heading: return A_REVERSE;
    case Look::faint: return A_DIM;
    case Look::warning: return A_BOLD | (colour ? COLOR_PAIR(warning_colours) : 0);
    default: return A_NORMAL;
    }
}

// Exactly as wide as the screen, where a character takes up to two cells.
std::wstring fitted(std::string_view text, int width) {
    std::wstring line;
    std::mbstate_t state = {};
    while (!text.empty()) {
        const std::size_t length = std::max<std::size_t>(utf8_length(text), 1);
        wchar_t character = 0;
        if (std::mbrtowc(&character, text.data(), length, &state) != length ||
            ::wcwidth(character) < 0) {
            character = L'?';
            state = {};
        }
        if (::wcwidth(character) > width) break;
        width -= ::wcwidth(character);
        line += character;
        text.remove_prefix(length);
    }
    return line.append(width, L' ');
}

}  // namespace

struct Screen::Contents {
    std::FILE* stream = nullptr;
    SCREEN* screen = nullptr;
    std::optional<TerminalRestorer> restorer;
    bool colour = false;
};

Screen::Screen() : contents_(std::make_unique<Contents>()) {}

Screen::~Screen() {
    if (contents_->screen != nullptr) {
        endwin();
        delscreen(contents_->screen);
    }
    if (contents_->stream != nullptr) std::fclose(contents_->stream);
}

Result<std::unique_ptr<Screen>> Screen::open(int terminal, bool colour) {
    std::unique_ptr<Screen> opened(new Screen());
    Contents& own = *opened->contents_;
    termios modes = {};
    own.stream = ::fdopen(::fcntl(terminal, F_DUPFD_CLOEXEC, 0), "r+");
    if (own.stream == nullptr || ::tcgetattr(terminal, &modes) != 0) {
        return system_error(errno, "cannot read keys from the terminal");
    }
    std::setlocale(LC_CTYPE, "");
    // LINES and COLUMNS in the environment would fix the size for good.
    use_env(false);
    use_tioctl(true);
    own.screen = newterm(nullptr, own.stream, own.stream);
    if (own.screen == nullptr || tigetstr("cup") == nullptr) {
        const char* const kind = std::getenv("TERM");
        return error("top cannot draw on a terminal of the kind '{}'", kind != nullptr ? kind : "")
            .hint("set TERM to a kind that this machine knows, such as xterm");
    }
    own.restorer.emplace(terminal, modes, reset_sequence());
    cbreak();
    noecho();
    curs_set(0);
    keypad(stdscr, true);
    nodelay(stdscr, true);
    set_escdelay(escape_delay_ms);
    own.colour = colour && has_colors() && start_color() == OK && use_default_colors() == OK &&
                 init_pair(warning_colours, COLOR_YELLOW, -1) == OK;
    return opened;
}

std::size_t Screen::width() const {
    return std::max(getmaxx(stdscr), 1);
}

std::size_t Screen::height() const {
    return std::max(getmaxy(stdscr), 1);
}

std::optional<KeyPress> Screen::read_key() {
    // Without use_env(), ncurses does not follow the size by itself.
    winsize size = {};
    if (::ioctl(::fileno(contents_->stream), TIOCGWINSZ, &size) == 0 &&
        is_term_resized(size.ws_row, size.ws_col) && resizeterm(size.ws_row, size.ws_col) == OK) {
        clearok(curscr, true);
        return KeyPress::resize;
    }
    const int code = wgetch(stdscr);
    if (code == '\f') clearok(curscr, true);
    return code == ERR ? std::nullopt : std::optional(key_of(code));
}

void Screen::draw(std::span<const output::ScreenLine> lines) {
    werase(stdscr);
    int place = 0;
    for (const output::ScreenLine& line : lines) {
        wattrset(stdscr, static_cast<int>(attributes_of(line.look, contents_->colour)));
        mvwaddwstr(stdscr, place++, 0, fitted(line.text, getmaxx(stdscr)).c_str());
    }
    wrefresh(stdscr);
}

}  // namespace upc::cli
