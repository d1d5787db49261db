// Finds a hub, or starts one.
//
// A hub listens on an abstract socket, which needs no directory and goes with its process. Its name
// is made of all that its ranks must have in common. The rank that binds that name starts the hub.
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "hub.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/process/file_identity.hpp"

namespace upc::runs {
namespace {

// A name is taken and not yet listened on only for a moment, unless somebody else has it.
constexpr int max_connection_attempts = 1000;
constexpr useconds_t connection_pause_us = 2000;

class HubAddress {
public:
    HubAddress(const Planning& planning, const process::JobRank& job_rank) {
        std::string key = planning.key + '\0' + job_rank.job;
        for (const char* file : {"/proc/self/exe", "/proc/self/ns/pid", "/proc/self/ns/user"}) {
            key += '\0' + process::describe_identity(file);
        }
        const std::string name =
            fmt::format("uprobe-count/{}/{:016x}", ::geteuid(), std::hash<std::string>()(key));
        name.copy(address_.sun_path + 1, name.size());
        size_ = offsetof(sockaddr_un, sun_path) + 1 + name.size();
    }

    // Each gives a closed descriptor if it fails.
    [[nodiscard]] Descriptor connect() const { return open(::connect); }
    [[nodiscard]] Descriptor listen() const {
        Descriptor socket = open(::bind);
        if (socket && ::listen(socket.get(), SOMAXCONN) != 0) socket.close();
        return socket;
    }

private:
    [[nodiscard]] Descriptor open(int (*use)(int, const sockaddr*, socklen_t)) const {
        Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
        const auto* const address = reinterpret_cast<const sockaddr*>(&address_);
        if (socket && use(socket.get(), address, size_) != 0) socket.close();
        return socket;
    }

    sockaddr_un address_ = {.sun_family = AF_UNIX};
    socklen_t size_ = 0;
};

// A launcher waits until nobody has its rank's pipes open, and signals the rank's process group.
void leave_the_rank(const Descriptor& kept) {
    ::setsid();
    std::vector<int> inherited;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
        inherited.push_back(static_cast<int>(*parse_unsigned(entry.path().filename().string())));
    }
    for (const int number : inherited) {
        if (number != kept.get()) ::close(number);
    }
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; ++standard) {
        ::open("/dev/null", O_RDWR);
    }
    // It would otherwise share that rank's core, and sample the probes' cost on no other.
    cpu_set_t all;
    std::memset(&all, 0xff, sizeof all);
    ::sched_setaffinity(0, sizeof all, &all);
}

[[noreturn]] void become_hub(Descriptor listener, const Planning& planning,
                             const RunRequest& request) {
    // Until its probes are in it hears no rank, so a job that is cancelled has to end it this way.
    // Any ranks that are left then start another.
    std::signal(SIGTERM, SIG_DFL);
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    try {
        leave_the_rank(listener);
        Hub(std::move(listener), request).run(planning);
    } catch (...) {
        // The probes have been taken out, and the ranks see that it is gone.
        ::_exit(1);
    }
    ::_exit(0);
}

}  // namespace

std::optional<pid_t> peer_of_own_user(const Descriptor& socket) {
    ucred peer = {};
    socklen_t size = sizeof peer;
    if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return std::nullopt;
    return peer.uid == ::geteuid() ? std::optional(peer.pid) : std::nullopt;
}

std::optional<Channel> connect_to_hub(const Planning& planning, const RunRequest& request) {
    const HubAddress address(planning, *request.job_rank);
    for (int attempt = 0; attempt < max_connection_attempts; ++attempt) {
        Descriptor listener = address.listen();
        // Before the fork, so that a new hub finds a rank.
        Descriptor socket = address.connect();
        if (!socket) {
            ::usleep(connection_pause_us);
            continue;
        }
        const pid_t hub = listener ? ::fork() : 1;
        if (hub == 0) become_hub(std::move(listener), planning, request);
        if (hub < 0 || !peer_of_own_user(socket)) break;
        return Channel(std::move(socket));
    }
    return std::nullopt;
}

}  // namespace upc::runs
