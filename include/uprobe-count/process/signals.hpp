#pragma once

#include <csignal>
#include <vector>

#include "uprobe-count/base/file.hpp"

namespace upc::process {

// Wakes the reader of a HeldSignals descriptor and means nothing more. Its default action is none.
constexpr int wake_signal = SIGURG;

// Holds back every signal that would end the process, while it has something in the kernel to
// remove. One that nobody took arrives when this ends. Writes to a closed pipe or past the file
// size limit just fail. Threads must be started after it, so that they inherit the mask.
class HeldSignals {
public:
    HeldSignals();
    HeldSignals(const HeldSignals&) = delete;
    HeldSignals& operator=(const HeldSignals&) = delete;
    ~HeldSignals();

    // A signalfd that takes them, SIGCHLD and wake_signal.
    [[nodiscard]] Result<Descriptor> open() const;
    // Makes things as they were, as a child must before it runs a command.
    void restore() const;

private:
    sigset_t held_ = {};
    sigset_t previous_mask_ = {};
    struct sigaction previous_child_action_ = {};
    std::vector<int> ignored_;  // those that cannot be blocked
};

// Holds back Ctrl-Z and the terminal's other stop signals, while the process has something that
// others would wait for. One that is pending arrives when this ends, unless a SIGCONT has cancelled
// it. Threads must be started after it, and commands forked before.
class HeldSuspension {
public:
    HeldSuspension();
    HeldSuspension(const HeldSuspension&) = delete;
    HeldSuspension& operator=(const HeldSuspension&) = delete;
    ~HeldSuspension();

    // A signalfd to poll and not to read, which would take the signal away.
    [[nodiscard]] Result<Descriptor> open() const;
    [[nodiscard]] bool is_pending() const;
    // Lets a pending signal act, and so returns when the process is continued.
    void let_through() const;

private:
    sigset_t held_ = {};
};

// True for each signal that can be caught and by default ends a process, except those that only
// report a failed write.
bool asks_to_stop(int signal);
// Whether such a signal is being held back.
bool is_interrupted();

}  // namespace upc::process
