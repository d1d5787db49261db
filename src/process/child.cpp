#include "uprobe-count/process/child.hpp"

#include <grp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "host_system_call.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::process {
namespace {

constexpr int status_not_started = 125;

Result<> check_executable(const std::string& path) {
    struct stat status = {};
    if (::stat(path.c_str(), &status) != 0 || ::access(path.c_str(), X_OK) != 0)
        return errno_error("cannot run {}", path);
    if (!S_ISREG(status.st_mode)) return error("cannot run {}: it is not a file", path);
    return {};
}

long bare_exec(const char* program, const char* const* arguments) {
    return bare_system_call(SYS_execve, reinterpret_cast<long>(program), arguments,
                            reinterpret_cast<long>(environ));
}

bool become(const User& user) {
    if (!user.name.empty()) {
        ::setenv("USER", user.name.c_str(), 1);
        ::setenv("LOGNAME", user.name.c_str(), 1);
        ::setenv("HOME", user.home.c_str(), 1);
    }
    return ::setgroups(user.groups.size(), user.groups.data()) == 0 && ::setgid(user.group) == 0 &&
           ::setuid(user.id) == 0;
}

// The number is negative for a failure to bind the private copies.
void tell_parent(int gate, int error_number) {
    ::send(gate, &error_number, sizeof error_number, MSG_NOSIGNAL);
}

// Nothing once the child's end is closed, which exec does.
std::optional<int> hear_child(int gate) {
    int error_number = 0;
    const ssize_t got = TEMP_FAILURE_RETRY(::read(gate, &error_number, sizeof error_number));
    return got == sizeof error_number ? std::optional(error_number) : std::nullopt;
}

[[noreturn]] void run_child(const Launch& launch, const HeldSignals& signals, int gate) {
    // With room in front for the shell, which runs a script that has no #! line.
    std::vector<const char*> words = {"sh"};
    for (const std::string& argument : launch.arguments) words.push_back(argument.c_str());
    words.push_back(nullptr);
    const char** const shell_words = words.data();
    const char* const program = launch.program.c_str();

    if (const Result<> bound = launch.copies ? launch.copies->bind() : Result<>(); !bound) {
        tell_parent(gate, -bound.error().error_number);
        ::_exit(status_not_started);
    }
    const bool marked =
        launch.marker_descriptor < 0 ||
        ::write(launch.marker_descriptor, launch.marker.data(), launch.marker.size()) > 0;
    if (!marked || (launch.user && !become(*launch.user))) {
        tell_parent(gate, errno);
        ::_exit(status_not_started);
    }
    signals.restore();
    const int ready = 0;
    bare_system_call(SYS_write, gate, &ready, sizeof ready);

    char go = 0;
    if (bare_system_call(SYS_read, gate, &go, 1) != 1) ::_exit(status_not_started);
    const long failure = bare_exec(program, shell_words + 1);
    if (failure == -ENOEXEC) {
        shell_words[1] = program;
        bare_exec("/bin/sh", shell_words);
    }
    tell_parent(gate, static_cast<int>(-failure));
    ::_exit(status_not_started);
}

}  // namespace

Result<std::string> find_command(const std::string& word) {
    if (word.find('/') != std::string::npos) {
        TRY(check_executable(word));
        return word;
    }
    const char* directories = std::getenv("PATH");
    for (const std::string_view directory :
         split(directories != nullptr ? directories : "/usr/bin:/bin", ':')) {
        std::string path = fmt::format("{}/{}", directory, word);
        if (check_executable(path)) return path;
    }
    Diagnostic problem = error("command not found: {}", word);
    if (!check_executable(word)) return problem;
    return std::move(problem).hint("for the one in this directory, write " +
                                   shell_quote("./" + word));
}

Child::Child(pid_t pid, Descriptor gate, std::string program)
    : pid_(pid), gate_(std::move(gate)), program_(std::move(program)) {}

Child::Child(Child&& other) noexcept
    : pid_(other.pid_),
      gate_(std::move(other.gate_)),
      program_(std::move(other.program_)),
      status_(other.status_) {}

Child::~Child() {
    if (!gate_ || status_) return;
    gate_.close();
    ::waitpid(pid_, nullptr, 0);
}

Result<Child> Child::spawn(const Launch& launch, const HeldSignals& signals) {
    std::array<int, 2> ends = {};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        return errno_error("cannot start the command");
    Descriptor ours(ends[0]);
    Descriptor theirs(ends[1]);
    const pid_t pid = ::fork();
    if (pid < 0) return errno_error("cannot start the command");
    if (pid == 0) {
        ours.close();
        run_child(launch, signals, theirs.get());
    }
    theirs.close();
    Child child(pid, std::move(ours), launch.program);
    const int failure = hear_child(child.gate_.get()).value_or(EINTR);
    if (failure == 0) return child;
    if (failure < 0) {
        return system_error(-failure, "cannot give the command its private copies")
            .hint("--no-isolate probes the files themselves");
    }
    if (!launch.user) return system_error(failure, "cannot start the command");
    return system_error(failure,
                        fmt::format("cannot start the command as user {}", launch.user->id))
        .hint("--as-root runs it as root");
}

void Child::release() {
    ::send(gate_.get(), "", 1, MSG_NOSIGNAL);
}

Result<> Child::await_exec(const std::function<void()>& meanwhile) {
    // A slow exec leaves the caller's other work undone for this long. A shorter pause only wakes
    // the tool more often.
    constexpr int pause_ms = 100;
    pollfd gate = {.fd = gate_.get(), .events = POLLIN};
    while (::poll(&gate, 1, pause_ms) == 0) meanwhile();
    const std::optional<int> failure = hear_child(gate_.get());
    if (!failure) {
        gate_.close();
        return {};
    }
    Diagnostic problem = system_error(*failure, "cannot run " + program_);
    if (*failure == ENOENT) problem.notes.emplace_back("the interpreter that it names is missing");
    return problem;
}

std::optional<int> Child::status() {
    int status = 0;
    if (!status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) status_ = status;
    if (!status_) return std::nullopt;
    return WIFSIGNALED(*status_) ? 128 + WTERMSIG(*status_) : WEXITSTATUS(*status_);
}

std::optional<int> Child::fatal_signal() const {
    return status_ && WIFSIGNALED(*status_) ? std::optional(WTERMSIG(*status_)) : std::nullopt;
}

void Child::send(int signal) const {
    if (!status_) ::kill(pid_, signal);
}

}  // namespace upc::process
