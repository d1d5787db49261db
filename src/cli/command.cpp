#include "command.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "completion.hpp"
#include "forgotten_value.hpp"
#include "help.hpp"
#include "parser.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::cli {
namespace {

using Commands = std::span<const Command>;
using Words = std::span<const std::string>;

std::size_t help_columns() {
    return std::clamp<std::size_t>(terminal_columns(stdout).value_or(80), 50, 100);
}

// If stdout came closed, the first file that we open would take its number and our output.
void reserve_standard_descriptors() {
    for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        if (::fcntl(number, F_GETFD) < 0) ::open("/dev/null", O_RDONLY | O_CLOEXEC);
    }
}

// A reader that has gone away, as `head` does, is no failure.
Result<> finish_output() {
    // The stream has forgotten why an earlier write failed, and one more shows it again.
    if (std::ferror(stdout) != 0) std::fputc('\n', stdout);
    const int error_number = std::fflush(stdout) == 0 ? 0 : errno;
    if (std::ferror(stdout) == 0) return {};
    pollfd output{.fd = STDOUT_FILENO};
    if (::poll(&output, 1, 0) > 0 && (output.revents & (POLLERR | POLLHUP)) != 0) return {};
    const char* what = "cannot write to standard output";
    return (error_number == 0 ? error("{}", what) : system_error(error_number, what))
        .note("the output is incomplete");
}

Result<const Command*> find_command(Commands commands, const std::string& name) {
    std::vector<std::string> names{"help", "--help", "--version"};
    for (const Command& command : commands) {
        if (command.name == name) return &command;
        names.push_back(command.name);
    }
    Diagnostic problem = error("there is no command '{}'", name).usage();
    if (auto near = did_you_mean(name, names)) {
        problem.hints.push_back(*near);
    } else if (name.starts_with('-')) {
        problem.hints.emplace_back("options go after the command's name");
    } else if (::access(name.c_str(), X_OK) == 0) {
        problem.hints.push_back("to probe it: uprobe-count run " + shell_quote(name) + " FUNCTION");
    }
    return std::move(problem).hint("'uprobe-count --help' lists the commands");
}

Result<int> show(std::string_view text) {
    print(stdout, text);
    return 0;
}

// help [COMMAND], and for the build: help --man COMMAND, help --names.
Result<int> help(Commands commands, Words words) {
    if (words.empty() || words[0] == "help" || words[0] == "--help") {
        return show(general_help(commands, help_columns()));
    }
    if (words[0] == "--names") {
        for (const Command& command : commands) print(stdout, command.name + "\n");
        return 0;
    }
    const bool as_manual = words[0] == "--man" && words.size() > 1;
    TRY_ASSIGN(const Command* command, find_command(commands, words[as_manual ? 1 : 0]));
    return show(as_manual ? manual_page(*command) : command_help(*command, help_columns()));
}

Result<int> parse_and_run(const Command& command, Words words) {
    const auto parsed = parse_words(command, {words.begin(), words.end()});
    if (!parsed) {
        return parsed.take_error()
            .hint("'uprobe-count help " + command.name + "' shows the options")
            .usage();
    }
    if (parsed->wants_help) return show(command_help(command, help_columns()));
    return command.run(parsed->invocation);
}

Result<int> dispatch(Commands commands, const std::string& name, Words rest) {
    if (name == "help" || name == "--help" || name == "-h") return help(commands, rest);
    if (name == "--version" || name == "-V" || name == "version") {
        return show("uprobe-count " UPROBE_COUNT_VERSION "\n");
    }
    if (name == "--complete" && !rest.empty()) {
        return show(complete(commands, rest.first(rest.size() - 1), rest.back()));
    }
    TRY_ASSIGN(const Command* command, find_command(commands, name));
    const Result<int> status = parse_and_run(*command, rest);
    if (status) return *status;
    return blame_forgotten_value(*command, rest, status.error());
}

// The last line of defence: unwinding to here lets destructors take probes out of the kernel.
Result<int> dispatch_catching(Commands commands, Words words) {
    try {
        return dispatch(commands, words.front(), words.subspan(1));
    } catch (const std::bad_alloc&) {
        return error("out of memory");
    } catch (const std::exception& failure) {
        return error("internal error: {}", failure.what());
    }
}

}  // namespace

int run_command_line(std::vector<Command> commands, std::vector<std::string> words) {
    reserve_standard_descriptors();
    if (words.empty()) {
        print(stderr, general_help(commands, help_columns()));
        return status_usage;
    }
    const Result<int> status = dispatch_catching(commands, words);
    const Result<> written = finish_output();
    if (status && written) return *status;

    const Diagnostic& problem = status ? written.error() : status.error();
    print_error(problem);
    if (problem.wrong_usage) return status_usage;
    const auto command = std::ranges::find(commands, words.front(), &Command::name);
    return command == commands.end() ? status_failure : command->failure_status;
}

}  // namespace upc::cli
