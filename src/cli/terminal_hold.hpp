#pragma once

#include <sys/types.h>
#include <termios.h>

#include <csignal>

#include "uprobe-count/base/file.hpp"

namespace upc::cli {

// Keeps a terminal on its second screen, with keys passed on one by one and not echoed. It is
// given back while the process is suspended, and however the process ends. One may exist at a time.
class TerminalHold {
public:
    // `modes` are the terminal's present ones. The descriptor stays the caller's.
    TerminalHold(int terminal, const termios& modes);
    TerminalHold(const TerminalHold&) = delete;
    TerminalHold& operator=(const TerminalHold&) = delete;
    ~TerminalHold();

    // Whether a suspension has cleared the screen since the last call.
    static bool was_resumed();

private:
    pid_t restorer_ = -1;
    Descriptor restorer_pipe_;
    struct sigaction previous_suspension_ = {};
};

}  // namespace upc::cli
