#include "uprobe-count/control/signals.hpp"

#include <sys/signalfd.h>

#include <algorithm>
#include <array>
#include <cerrno>

namespace upc::control {
namespace {

constexpr std::array stop_signals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGALRM, SIGXCPU};
constexpr std::array write_signals = {SIGPIPE, SIGXFSZ};

bool is_ignored(int signal) {
    struct sigaction action = {};
    return ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

}  // namespace

HeldSignals::HeldSignals() {
    ::sigemptyset(&held_);
    for (const int signal : stop_signals) ::sigaddset(&held_, signal);
    for (const int signal : write_signals) ::sigaddset(&held_, signal);
    for (const int signal : {SIGUSR1, SIGUSR2, SIGCHLD}) ::sigaddset(&held_, signal);
    // A blocked signal is queued even if it is ignored, which would defeat nohup.
    if (is_ignored(SIGHUP)) ::sigdelset(&held_, SIGHUP);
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
    Descriptor signals(::signalfd(-1, &held_, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!signals) return system_error(errno, "cannot watch for signals");
    return signals;
}

void HeldSignals::restore() const {
    ::sigaction(SIGCHLD, &previous_child_action_, nullptr);
    ::pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr);
}

bool asks_to_stop(int signal) {
    return std::ranges::find(stop_signals, signal) != stop_signals.end();
}

bool is_interrupted() {
    sigset_t pending;
    ::sigpending(&pending);
    return std::ranges::any_of(stop_signals,
                               [&](int signal) { return ::sigismember(&pending, signal) == 1; });
}

}  // namespace upc::control
