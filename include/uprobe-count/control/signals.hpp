#pragma once

#include <csignal>

#include "uprobe-count/base/file.hpp"

namespace upc::control {

// Holds back the signals that would end the process, while it has something in the kernel to
// remove. One that nobody took arrives when this ends. Writes to a closed pipe or past the file
// size limit just fail.
class HeldSignals {
public:
    HeldSignals();
    HeldSignals(const HeldSignals&) = delete;
    HeldSignals& operator=(const HeldSignals&) = delete;
    ~HeldSignals();

    // A signalfd that takes them, and SIGCHLD.
    [[nodiscard]] Result<Descriptor> open() const;
    // Makes things as they were, as a child must before it runs a command.
    void restore() const;

private:
    sigset_t held_ = {};
    sigset_t previous_mask_ = {};
    struct sigaction previous_child_action_ = {};
};

bool asks_to_stop(int signal);
// Whether such a signal is being held back.
bool is_interrupted();

}  // namespace upc::control
