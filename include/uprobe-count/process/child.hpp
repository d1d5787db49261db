#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/process/accounts.hpp"
#include "uprobe-count/process/private_copies.hpp"
#include "uprobe-count/process/signals.hpp"

namespace upc::process {

// The file that a shell would run for this word.
Result<std::string> find_command(const std::string& word);

struct Launch {
    std::string program;
    std::vector<std::string> arguments;  // its name first
    std::optional<User> user;
    std::shared_ptr<const PrivateCopies> copies;  // that it sees in place of their originals
    // The child writes `marker` here before it waits, if this is a descriptor.
    int marker_descriptor = -1;
    std::string marker;
};

// A command that waits before its exec until it is released, so that a pid filter can name it from
// its first instruction. It waits on a socket and is never stopped: if this process dies first, the
// child just ends.
class Child {
public:
    static Result<Child> spawn(const Launch& launch, const HeldSignals& signals);
    Child(Child&& other) noexcept;
    Child& operator=(Child&&) = delete;
    ~Child();

    [[nodiscard]] pid_t pid() const { return pid_; }
    void release();
    // Waits until the exec has succeeded or failed. Ctrl-Z can stop the child just before it, so
    // `meanwhile` is called now and then.
    Result<> await_exec(const std::function<void()>& meanwhile);

    // Its exit status as a shell gives it, once it has ended.
    std::optional<int> status();
    // The signal that ended it, as far as status() has seen.
    [[nodiscard]] std::optional<int> fatal_signal() const;
    void send(int signal) const;

private:
    Child(pid_t pid, Descriptor gate, std::string program);

    pid_t pid_;
    Descriptor gate_;  // open until the exec
    std::string program_;
    std::optional<int> status_;  // as waitpid() gives it
};

}  // namespace upc::process
