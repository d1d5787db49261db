// A crash or SIGKILL runs no code of ours, so a second process waits on a pipe to this one, and
// gives the terminal back if that pipe closes before it has been dismissed.
#include "terminal_hold.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <string_view>

namespace upc::cli {
namespace {

// The second screen, no cursor, and no wrapping, which in the last line would scroll.
constexpr std::string_view taking_sequence = "\033[?1049h\033[?25l\033[?7l";
// A terminal with no second screen is left at its last line.
constexpr std::string_view giving_sequence = "\033[m\033[?7h\033[?25h\033[999;1H\033[K\033[?1049l";

// What the signal handler needs.
struct HeldTerminal {
    int descriptor = -1;
    termios modes = {};
    std::atomic<bool> was_resumed = false;
};

HeldTerminal& held_terminal() {
    static HeldTerminal only;
    return only;
}

void send_sequence(int terminal, std::string_view sequence) {
    TEMP_FAILURE_RETRY(::write(terminal, sequence.data(), sequence.size()));
}

void take_terminal(const HeldTerminal& held) {
    termios modes = held.modes;
    modes.c_lflag &= ~(ICANON | ECHO);
    modes.c_oflag &= ~ONLCR;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    TEMP_FAILURE_RETRY(::tcsetattr(held.descriptor, TCSANOW, &modes));
    send_sequence(held.descriptor, taking_sequence);
}

void give_terminal_back(const HeldTerminal& held) {
    send_sequence(held.descriptor, giving_sequence);
    TEMP_FAILURE_RETRY(::tcsetattr(held.descriptor, TCSANOW, &held.modes));
}

void suspend_without_terminal(int signal) {
    const int saved_errno = errno;
    HeldTerminal& held = held_terminal();
    // In the background the terminal is somebody else's.
    if (::tcgetpgrp(held.descriptor) == ::getpgrp()) give_terminal_back(held);
    struct sigaction stop = {};
    struct sigaction own = {};
    stop.sa_handler = SIG_DFL;
    ::sigaction(signal, &stop, &own);
    ::raise(signal);
    ::sigaction(signal, &own, nullptr);
    take_terminal(held);
    held.was_resumed = true;
    errno = saved_errno;
}

[[noreturn]] void restore_when_closed(int parent_pipe, const HeldTerminal& held) {
    // Out of the job, and deaf to SIGTTOU too, since it will act from the background.
    sigset_t all;
    ::sigfillset(&all);
    ::sigprocmask(SIG_SETMASK, &all, nullptr);
    ::setpgid(0, 0);
    // It must not keep a run's locks and buffers alive.
    ::dup2(parent_pipe, STDIN_FILENO);
    ::dup2(held.descriptor, STDOUT_FILENO);
    ::closefrom(STDERR_FILENO);
    char nothing = 0;
    TEMP_FAILURE_RETRY(::read(STDIN_FILENO, &nothing, 1));
    // A shell's line editor may have set modes of its own by now. Ours leave ICANON off and ISIG on
    // as theirs do, but only ours clear ONLCR.
    termios now = {};
    if (::tcgetattr(STDOUT_FILENO, &now) == 0 && (now.c_oflag & ONLCR) == 0) {
        ::tcsetattr(STDOUT_FILENO, TCSANOW, &held.modes);
    }
    send_sequence(STDOUT_FILENO, giving_sequence);
    ::_exit(0);
}

}  // namespace

TerminalHold::TerminalHold(int terminal, const termios& modes) {
    HeldTerminal& held = held_terminal();
    held.descriptor = terminal;
    held.modes = modes;
    if (std::array<int, 2> ends = {-1, -1}; ::pipe2(ends.data(), O_CLOEXEC) == 0) {
        const Descriptor reader(ends[0]);
        restorer_pipe_ = Descriptor(ends[1]);
        restorer_ = ::fork();
        if (restorer_ == 0) restore_when_closed(reader.get(), held);
    }
    take_terminal(held);
    ::sigaction(SIGTSTP, nullptr, &previous_suspension_);
    if (previous_suspension_.sa_handler != SIG_DFL) return;
    struct sigaction suspension = {};
    suspension.sa_handler = suspend_without_terminal;
    suspension.sa_flags = SA_RESTART | SA_NODEFER;
    ::sigaction(SIGTSTP, &suspension, nullptr);
}

TerminalHold::~TerminalHold() {
    ::sigaction(SIGTSTP, &previous_suspension_, nullptr);
    give_terminal_back(held_terminal());
    if (restorer_ <= 0) return;
    ::kill(restorer_, SIGKILL);
    ::waitpid(restorer_, nullptr, 0);
}

bool TerminalHold::was_resumed() {
    return held_terminal().was_resumed.exchange(false);
}

}  // namespace upc::cli
