#include "uprobe-count/process/signals.hpp"

#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>

namespace upc::process {
namespace {

constexpr std::array harmless_signals = {SIGCHLD, SIGCONT, SIGURG,  SIGWINCH,
                                         SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU};
constexpr std::array write_signals = {SIGPIPE, SIGXFSZ};
// A shell starts background jobs with the first two ignored, and scripts still send them.
constexpr std::array always_heard_signals = {SIGINT, SIGQUIT, SIGTERM};
constexpr int first_kernel_realtime_signal = 32;

bool is_among(int signal, const auto& signals) {
    return std::ranges::find(signals, signal) != signals.end();
}

// A blocked signal is queued even if it is ignored, which would defeat nohup. One with a handler,
// such as a sanitizer's for SIGSEGV, is that handler's business.
bool has_default_action(int signal) {
    struct sigaction action = {};
    return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL;
}

// The C library keeps the signals below SIGRTMIN for itself: it neither blocks them nor changes
// their action. They still end a process, so this asks the kernel directly.
bool exchange_reserved_action(int signal, sighandler_t expected, sighandler_t wanted) {
    struct {
        sighandler_t handler;
        std::uint64_t flags, restorer, mask;
    } action = {};
    ::syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof action.mask);
    if (action.handler != expected) return false;
    action.handler = wanted;
    return ::syscall(SYS_rt_sigaction, signal, &action, nullptr, sizeof action.mask) == 0;
}

Result<Descriptor> open_signalfd(const sigset_t& wanted) {
    Descriptor signals(::signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!signals) return errno_error("cannot watch for signals");
    return signals;
}

}  // namespace

HeldSignals::HeldSignals() {
    ::sigemptyset(&held_);
    for (int signal = 1; signal <= SIGRTMAX; ++signal) {
        if (signal >= first_kernel_realtime_signal && signal < SIGRTMIN) {
            if (exchange_reserved_action(signal, SIG_DFL, SIG_IGN)) ignored_.push_back(signal);
        } else if (asks_to_stop(signal) && has_default_action(signal)) {
            ::sigaddset(&held_, signal);
        }
    }
    for (const int signal : always_heard_signals) ::sigaddset(&held_, signal);
    for (const int signal : write_signals) ::sigaddset(&held_, signal);
    for (const int signal : {SIGCHLD, wake_signal}) ::sigaddset(&held_, signal);
    ::pthread_sigmask(SIG_BLOCK, &held_, &previous_mask_);

    // If SIGCHLD is ignored, the kernel throws a child's status away.
    struct sigaction standard = {};
    standard.sa_handler = SIG_DFL;
    ::sigaction(SIGCHLD, &standard, &previous_child_action_);
}

HeldSignals::~HeldSignals() {
    sigset_t stale;
    ::sigemptyset(&stale);
    for (const int signal : write_signals) ::sigaddset(&stale, signal);
    const timespec at_once = {};
    while (::sigtimedwait(&stale, nullptr, &at_once) > 0) continue;
    restore();
}

Result<Descriptor> HeldSignals::open() const {
    return open_signalfd(held_);
}

void HeldSignals::restore() const {
    for (const int signal : ignored_) exchange_reserved_action(signal, SIG_IGN, SIG_DFL);
    ::sigaction(SIGCHLD, &previous_child_action_, nullptr);
    ::pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr);
}

HeldSuspension::HeldSuspension() {
    sigset_t blocked;
    ::pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    ::sigemptyset(&held_);
    for (const int signal : {SIGTSTP, SIGTTIN, SIGTTOU}) {
        struct sigaction action = {};
        ::sigaction(signal, nullptr, &action);
        if (action.sa_handler != SIG_IGN && ::sigismember(&blocked, signal) == 0) {
            ::sigaddset(&held_, signal);
        }
    }
    ::pthread_sigmask(SIG_BLOCK, &held_, nullptr);
}

HeldSuspension::~HeldSuspension() {
    ::pthread_sigmask(SIG_UNBLOCK, &held_, nullptr);
}

Result<Descriptor> HeldSuspension::open() const {
    return open_signalfd(held_);
}

bool HeldSuspension::is_pending() const {
    sigset_t pending;
    ::sigemptyset(&pending);
    ::sigpending(&pending);
    ::sigandset(&pending, &pending, &held_);
    return ::sigisemptyset(&pending) == 0;
}

void HeldSuspension::let_through() const {
    ::pthread_sigmask(SIG_UNBLOCK, &held_, nullptr);
    ::pthread_sigmask(SIG_BLOCK, &held_, nullptr);
}

bool asks_to_stop(int signal) {
    return signal != SIGKILL && !is_among(signal, harmless_signals) &&
           !is_among(signal, write_signals);
}

bool is_interrupted() {
    sigset_t pending;
    ::sigpending(&pending);
    for (int signal = 1; signal <= SIGRTMAX; ++signal) {
        if (::sigismember(&pending, signal) == 1 && asks_to_stop(signal)) return true;
    }
    return false;
}

}  // namespace upc::process
