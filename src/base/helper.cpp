#include "uprobe-count/base/helper.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "uprobe-count/base/file.hpp"

namespace upc {
namespace {

// A group with 100,000 members takes about a megabyte.
constexpr std::size_t max_helper_output_bytes = 16U << 20U;

Result<std::string> written_to(const Descriptor& file, std::string_view program) {
    ::lseek(file.get(), 0, SEEK_SET);
    return read_all(file.get(), program, max_helper_output_bytes);
}

}  // namespace

Result<HelperOutput> run_helper(std::vector<std::string> words) {
    const std::string& program = words.front();
    // Unlike pipes, files need no reader while the helper runs.
    const Descriptor answer(::memfd_create("answer", MFD_CLOEXEC));
    const Descriptor complaint(::memfd_create("complaint", MFD_CLOEXEC));
    if (!answer || !complaint) return errno_error("cannot run {}", program);
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);

    posix_spawn_file_actions_t streams;
    ::posix_spawn_file_actions_init(&streams);
    ::posix_spawn_file_actions_adddup2(&streams, answer.get(), STDOUT_FILENO);
    ::posix_spawn_file_actions_adddup2(&streams, complaint.get(), STDERR_FILENO);
    ::posix_spawn_file_actions_addopen(&streams, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    // Ctrl-C must end it, even while this process holds that signal back.
    posix_spawnattr_t settings;
    sigset_t none;
    ::sigemptyset(&none);
    ::posix_spawnattr_init(&settings);
    ::posix_spawnattr_setsigmask(&settings, &none);
    ::posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSIGMASK);
    pid_t pid = 0;
    const int failure =
        ::posix_spawnp(&pid, program.c_str(), &streams, &settings, arguments.data(), environ);
    ::posix_spawnattr_destroy(&settings);
    ::posix_spawn_file_actions_destroy(&streams);
    if (failure != 0) return system_error(failure, "cannot run " + program);

    TEMP_FAILURE_RETRY(::waitpid(pid, nullptr, 0));
    HelperOutput output;
    TRY_ASSIGN(output.answer, written_to(answer, program));
    TRY_ASSIGN(output.complaint, written_to(complaint, program));
    return output;
}

}  // namespace upc
