// Two ways in which the running kernel can make an otherwise safe probe fatal. Distributions
// backport both the faults and their fixes, so these ask the system and not its version number.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>

#include "backend.hpp"
#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::x86_64 {
namespace {

// From Linux 6.11 on, a function with an r: returns through this system call. Until 6.14 and the
// backports of its fix, a seccomp filter sees the call, does not know it, and may kill the process.
constexpr long uretprobe_call = 335;

enum class Answer : std::uint8_t { reached_the_kernel, no_such_call, filtered };

bool install_filter_against_the_call() {
    std::array<sock_filter, 4> rules = {{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, uretprobe_call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    }};
    const sock_fprog filter = {rules.size(), rules.data()};
    return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

// The kernel answers SIGILL when the call does not come from its own trampoline.
[[noreturn]] void make_the_call(bool behind_filter) {
    ::prctl(PR_SET_DUMPABLE, 0);  // an inherited filter may kill this process
    sigset_t illegal;
    ::sigemptyset(&illegal);
    ::sigaddset(&illegal, SIGILL);
    ::sigprocmask(SIG_UNBLOCK, &illegal, nullptr);
    std::signal(SIGILL, [](int) { ::syscall(SYS_exit, Answer::reached_the_kernel); });

    Answer answer = Answer::filtered;
    if (!behind_filter || install_filter_against_the_call()) {
        ::syscall(uretprobe_call);
        if (errno != EPERM) {
            answer = errno == ENOSYS ? Answer::no_such_call : Answer::reached_the_kernel;
        }
    }
    for (;;) ::syscall(SYS_exit, answer);
}

Answer try_the_call(bool behind_filter) {
    // A child that sends no SIGCHLD can be waited for even where that signal is ignored.
    const auto child = static_cast<pid_t>(::syscall(SYS_clone, 0, nullptr, nullptr, nullptr, 0));
    if (child == 0) make_the_call(behind_filter);
    int status = 0;
    const bool has_answered = child > 0 &&
                              TEMP_FAILURE_RETRY(::waitpid(child, &status, __WALL)) == child &&
                              WIFEXITED(status);
    return has_answered ? static_cast<Answer>(WEXITSTATUS(status)) : Answer::filtered;
}

bool seccomp_sees_return_probes() {
    if (try_the_call(true) != Answer::filtered) return false;
    if (::prctl(PR_GET_SECCOMP) <= 0) return try_the_call(false) != Answer::no_such_call;
    // A filter that we inherited may give any answer for a call that it does not know.
    const Result<std::string> symbols = read_file("/proc/kallsyms");
    return !symbols || symbols->empty() || symbols->find("sys_uretprobe") != std::string::npos;
}

// glibc turns shadow stacks on when a tunable says so, which may be set for the command alone.
bool asks_for_shadow_stacks(std::string_view words) {
    return std::ranges::any_of(split(words, '\0'), [](std::string_view word) {
        const auto holds = [&](std::string_view text) { return word.find(text) != word.npos; };
        return holds("GLIBC_TUNABLES=") && ((holds("SHSTK") && !holds("-SHSTK")) ||
                                            holds("x86_shstk=on") || holds("x86_shstk=permissive"));
    });
}

bool find_shadow_stacks() {
    const std::int32_t self = ::getpid();
    if (asks_for_shadow_stacks(read_proc(self, "environ") + read_proc(self, "cmdline")))
        return true;
    // A kernel without shadow stacks has no such line, which saves looking at every process.
    constexpr std::string_view features = "\nx86_Thread_features:";
    if (read_proc(self, "status").find(features) == std::string::npos) return false;
    return std::ranges::any_of(all_processes(), [&](std::int32_t pid) {
        return read_proc(pid, "status").find(fmt::format("{}\tshstk", features)) !=
               std::string::npos;
    });
}

bool shadow_stacks_are_in_use() {
    static const bool in_use = find_shadow_stacks();
    return in_use;
}

}  // namespace

// Before Linux commit abf08854d224, a probed `call` leaves the shadow stack stale, and the next
// `ret` faults.
Probing Backend::probing_on_this_system(const Instruction& instruction) const {
    const bool is_unsafe = instruction.flow == Flow::call && shadow_stacks_are_in_use();
    return is_unsafe ? Probing::breaks_shadow_stack : instruction.probing;
}

std::string_view Backend::why_return_probes_are_unsafe() const {
    if (!is_host()) return "";
    // Any process that runs the file may have inherited a filter, also one that has yet to start.
    static const bool may_be_killed = seccomp_sees_return_probes();
    if (may_be_killed) return "on this kernel a seccomp filter can kill a process for an r:";
    // Linux 6.6 to 6.10 replace the return address and leave its copy on the shadow stack.
    return shadow_stacks_are_in_use() ? "shadow stacks are in use on this machine" : "";
}

}  // namespace upc::x86_64
