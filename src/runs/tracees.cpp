#include "tracees.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>

#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/process/processes.hpp"

namespace upc::runs {
namespace {

constexpr const char* start_marker = "uprobe-count: the command starts";
// A round misses only tasks that were started during it, by tasks that the last one missed.
constexpr int max_attach_rounds = 100;
// A server that keeps starting brief tasks may make every round doubtful, with nothing missed.
constexpr int max_doubtful_rounds = 10;

Result<std::int32_t> id_of_marker_writer(const tracefs::Instance& instance) {
    TRY_ASSIGN(const std::string trace, instance.read("trace"));
    if (const auto id = tracefs::find_marker_writer(trace, start_marker)) return *id;
    return unknown_command_id();
}

Result<std::vector<std::int32_t>> unfollowed_descendants(std::span<const std::int32_t> pids,
                                                         const tracefs::Instance& instance) {
    std::vector<std::int32_t> descendants = descendants_of(pids);
    TRY_ASSIGN(const std::set<std::int32_t> followed, instance.followed());
    // One that has just ended has left the filter too.
    std::erase_if(descendants,
                  [&](std::int32_t pid) { return followed.contains(pid) || !is_running(pid); });
    return descendants;
}

bool should_forward(const signalfd_siginfo& signal) {
    const auto number = static_cast<int>(signal.ssi_signo);
    // A terminal sends Ctrl-C to the command by itself, but a hang-up to the session's leader
    // alone.
    return signal.ssi_code != SI_KERNEL || number == SIGALRM ||
           (number == SIGHUP && ::getsid(0) == ::getpid());
}

}  // namespace

Diagnostic unknown_command_id() {
    return error("cannot learn the command's id outside this pid namespace")
        .hint("run uprobe-count on the host, or share its pids (docker run --pid=host)");
}

Result<Tracees> Tracees::spawn(process::Launch launch, const tracefs::Instance& instance,
                               const process::HeldSignals& signals) {
    return spawn(std::move(launch), instance, signals, start_marker,
                 [&](std::optional<std::int32_t> id) {
                     return id ? Result<std::int32_t>(*id) : id_of_marker_writer(instance);
                 });
}

Result<Tracees> Tracees::spawn(process::Launch launch, const tracefs::Instance& instance,
                               const process::HeldSignals& signals, const std::string& marker,
                               const Identify& identify) {
    // The record of a write to trace_marker holds the id that the kernel knows the writer by.
    Descriptor markers;
    if (!process::in_initial_pid_namespace()) {
        TRY_ASSIGN(markers, open_file(instance.path("trace_marker"), O_WRONLY));
        launch.marker_descriptor = markers.get();
        launch.marker = marker;
    }
    TRY_ASSIGN(process::Child child, process::Child::spawn(launch, signals));
    Root root = {.pid = child.pid()};
    TRY_ASSIGN(root.id, identify(markers ? std::nullopt : std::optional(child.pid())));
    Tracees tracees;
    tracees.child_.emplace(std::move(child));
    tracees.roots_ = {root};
    return tracees;
}

// The kernel adds what a followed task starts. So once a listing holds nothing that the filter
// lacks, nothing can escape it any more. A task that is not in the filter and has ended leaves a
// doubt: either the kernel has taken it out again, or it was missed and may have left a child.
Result<Tracees> Tracees::attach(std::span<const std::int32_t> pids, bool with_children,
                                std::span<const std::int32_t> other_ids,
                                const tracefs::Instance& instance) {
    std::vector<std::int32_t> processes(pids.begin(), pids.end());
    // Never an empty filter, which would let everybody through.
    std::vector<std::int32_t> missing = processes;
    missing.insert(missing.end(), other_ids.begin(), other_ids.end());
    for (int round = 0, doubtful_rounds = 0;; ++round) {
        if (round == max_attach_rounds) {
            return error(
                       "the process starts threads or children faster than they can be attached to")
                .hint("try again");
        }
        if (with_children) {
            const std::vector<std::int32_t> descendants = descendants_of(processes);
            processes.insert(processes.end(), descendants.begin(), descendants.end());
            missing.insert(missing.end(), descendants.begin(), descendants.end());
        }
        for (const std::int32_t pid : processes) {
            std::ranges::copy(threads_of(pid), std::back_inserter(missing));
        }
        if (round > 0) {
            TRY_ASSIGN(const std::set<std::int32_t> followed, instance.followed());
            std::erase_if(missing, [&](std::int32_t tid) { return followed.contains(tid); });
            if (missing.empty()) break;
            std::erase_if(missing, [](std::int32_t tid) { return !process_of(tid); });
            doubtful_rounds = missing.empty() ? doubtful_rounds + 1 : 0;
            if (doubtful_rounds == max_doubtful_rounds) break;
        }
        if (!missing.empty()) TRY(instance.follow(missing));
        missing.clear();
    }
    Tracees tracees;
    for (const std::int32_t pid : processes) tracees.roots_.push_back({pid, pid});
    if (!with_children) {
        TRY_ASSIGN(tracees.left_out_, unfollowed_descendants(pids, instance));
    }
    return tracees;
}

Result<bool> Tracees::start(std::span<const process::ShadowedSemaphore> semaphores,
                            const std::function<void()>& meanwhile) {
    if (!child_) return false;
    const bool is_seized = !semaphores.empty() && process::ptrace_seize(child_->pid());
    child_->release();
    if (is_seized) process::step_until_raised(child_->pid(), semaphores);
    TRY(child_->await_exec(meanwhile));
    return is_seized;
}

bool Tracees::take_signals(const Descriptor& signals) {
    bool stop = false;
    signalfd_siginfo signal = {};
    while (::read(signals.get(), &signal, sizeof signal) == sizeof signal) {
        const auto number = static_cast<int>(signal.ssi_signo);
        if (!process::asks_to_stop(number)) continue;
        stop_signal_ = number;
        if (should_forward(signal)) send_to_command(number);
        // At the limit on CPU time, SIGKILL comes next.
        stop |= !child_ || (number == SIGXCPU && signal.ssi_code == SI_KERNEL);
    }
    return stop;
}

void Tracees::send_to_command(int signal) const {
    if (child_) child_->send(signal);
}

bool Tracees::has_ended() {
    if (child_) return child_->status().has_value();
    return std::ranges::none_of(roots_, is_running, &Root::pid);
}

int Tracees::await_status(const Descriptor& signals) {
    for (;;) {
        take_signals(signals);
        if (!child_) return 0;
        if (const std::optional<int> status = child_->status()) return *status;
        pollfd wanted = {.fd = signals.get(), .events = POLLIN};
        ::poll(&wanted, 1, -1);
    }
}

}  // namespace upc::runs
