#include "uprobe-count/control/subject.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>

#include "uprobe-count/control/host.hpp"
#include "uprobe-count/control/processes.hpp"

namespace upc::control {
namespace {

constexpr const char* start_marker = "uprobe-count: the command starts";
// A round misses only threads that were started during it, by threads that the last one missed.
constexpr int max_attach_rounds = 100;

Result<std::int32_t> id_of_marker_writer(const tracefs::Instance& instance) {
    TRY_ASSIGN(const std::string trace, read_file(instance.path("trace")));
    if (const auto id = tracefs::find_marker_writer(trace, start_marker)) return *id;
    return error("cannot learn the command's id outside this pid namespace")
        .hint("run uprobe-count on the host, or share its pids (docker run --pid=host)");
}

bool should_forward(const signalfd_siginfo& signal) {
    const auto number = static_cast<int>(signal.ssi_signo);
    if (number == SIGCHLD || number == SIGPIPE || number == SIGXFSZ) return false;
    // A terminal sends Ctrl-C to the command by itself, but a hang-up to the session's leader
    // alone.
    return signal.ssi_code != SI_KERNEL || number == SIGALRM ||
           (number == SIGHUP && ::getsid(0) == ::getpid());
}

}  // namespace

Result<Subject> Subject::spawn(Launch launch, const tracefs::Instance& instance,
                               const HeldSignals& signals) {
    // The record of a write to trace_marker holds the id that the kernel knows the writer by.
    Descriptor marker;
    if (!in_initial_pid_namespace()) {
        TRY_ASSIGN(marker, open_file(instance.path("trace_marker"), O_WRONLY));
        launch.marker_descriptor = marker.get();
        launch.marker = start_marker;
    }
    TRY_ASSIGN(Child child, Child::spawn(launch, signals));
    Root root = {child.pid(), child.pid()};
    if (marker) {
        TRY_ASSIGN(root.id, id_of_marker_writer(instance));
    }
    Subject subject;
    subject.child_.emplace(std::move(child));
    subject.roots_ = {root};
    return subject;
}

Result<Subject> Subject::attach(std::span<const std::int32_t> pids,
                                std::span<const std::int32_t> other_ids,
                                const tracefs::Instance& instance) {
    Subject subject;
    for (const std::int32_t pid : pids) subject.roots_.push_back({pid, pid});
    // Never an empty filter, which would let everybody through.
    std::vector<std::int32_t> missing(pids.begin(), pids.end());
    missing.insert(missing.end(), other_ids.begin(), other_ids.end());
    for (int round = 0; round < max_attach_rounds; ++round) {
        for (const std::int32_t pid : pids) {
            std::ranges::copy(threads_of(pid), std::back_inserter(missing));
        }
        TRY_ASSIGN(const std::set<std::int32_t> followed, instance.followed());
        std::erase_if(missing, [&](std::int32_t tid) {
            return round > 0 && (followed.contains(tid) || !process_of(tid));
        });
        if (missing.empty()) return subject;
        TRY(instance.follow(missing));
        missing.clear();
    }
    return error("the process starts threads faster than they can be attached to")
        .hint("try again");
}

Result<bool> Subject::start(std::span<const ShadowedSemaphore> semaphores) {
    if (!child_) return false;
    const bool is_escorted = !semaphores.empty() && begin_escort(child_->pid());
    child_->release();
    if (is_escorted) finish_escort(child_->pid(), semaphores);
    TRY(child_->await_exec());
    return is_escorted;
}

bool Subject::take_signals(const Descriptor& signals) {
    bool stop = false;
    signalfd_siginfo signal = {};
    while (::read(signals.get(), &signal, sizeof signal) == sizeof signal) {
        const auto number = static_cast<int>(signal.ssi_signo);
        if (child_ && should_forward(signal)) child_->send(number);
        stop |= !child_ && asks_to_stop(number);
    }
    return stop;
}

bool Subject::has_ended() {
    if (child_) return child_->status().has_value();
    return std::ranges::none_of(roots_, is_running, &Root::pid);
}

int Subject::await_status(const Descriptor& signals) {
    for (;;) {
        take_signals(signals);
        if (!child_) return 0;
        if (const std::optional<int> status = child_->status()) return *status;
        pollfd wanted = {.fd = signals.get(), .events = POLLIN};
        ::poll(&wanted, 1, -1);
    }
}

}  // namespace upc::control
