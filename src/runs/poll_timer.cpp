#include "poll_timer.hpp"

#include <poll.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <vector>

#include "uprobe-count/process/namespaces.hpp"

namespace upc::runs {
namespace {

// Also what a SIGKILL can lose. Each wake-up takes a part-filled page from every busy CPU.
constexpr std::uint64_t idle_interval_ns = 100'000'000;
// So that a short run's busy CPUs are known early in it.
constexpr std::uint64_t first_interval_ns = 1'000'000;
// Exec takes a few times this long, from opening the file to running it.
constexpr std::uint64_t alert_interval_ns = 150'000;

}  // namespace

PollTimer::PollTimer() : interval_ns_(first_interval_ns) {}

void PollTimer::wake_when_opened(std::span<const model::ProbedBinary> binaries) {
    opens_ = Descriptor(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    if (!opens_) return;
    for (const model::ProbedBinary& binary : binaries) {
        ::inotify_add_watch(opens_.get(), model::probed_path(binary).c_str(), IN_OPEN);
    }
}

void PollTimer::wait(std::uint64_t deadline_ns, std::span<const int> readers,
                     std::span<const int> writers) {
    const std::uint64_t left_ns = deadline_ns - std::min(process::kernel_now_ns(), deadline_ns);
    const timespec timeout = {.tv_nsec = static_cast<long>(std::min(left_ns, interval_ns_))};
    // A number that has been closed may come back as another file's.
    std::erase_if(broken_, [&](int number) { return std::ranges::count(readers, number) == 0; });
    std::vector<pollfd> watched = {{opens_.get(), POLLIN, 0}};
    for (const int reader : readers) {
        if (!broken_.contains(reader)) watched.push_back({reader, POLLIN, 0});
    }
    for (const int writer : writers) watched.push_back({writer, POLLOUT, 0});
    ::ppoll(watched.data(), watched.size(), &timeout, nullptr);
    interval_ns_ = std::min(interval_ns_ + interval_ns_ / 2, idle_interval_ns);
    // One that is in error would never let the reader sleep again.
    for (const pollfd& entry : watched) {
        if ((entry.revents & (POLLERR | POLLNVAL | POLLHUP)) != 0) broken_.insert(entry.fd);
    }
    std::array<char, 4096> events;
    if (opens_ && ::read(opens_.get(), events.data(), events.size()) > 0) {
        interval_ns_ = alert_interval_ns;
    }
}

}  // namespace upc::runs
