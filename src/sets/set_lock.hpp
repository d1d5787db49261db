#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/process/signals.hpp"

namespace upc::sets {

struct LockHolder {
    std::int32_t pid = 0;  // 0 if it cannot be seen from here
    std::string command;
    bool is_stopped = false;

    bool operator==(const LockHolder&) const = default;
};

// Keeps other commands off a probe set. They all wait meanwhile, `del --all` too, so Ctrl-Z and the
// signals that end a process are held back until it is released. Print nothing while holding it:
// output may wait on a pager for ever.
class SetLock {
public:
    using OnWait = std::function<void(const LockHolder&)>;

    // `on_wait` is called once the wait is long enough to notice, and again if the holder changes.
    static Result<std::unique_ptr<SetLock>> acquire(const std::string& directory,
                                                    const OnWait& on_wait);

private:
    SetLock() = default;

    // The lock goes first, and then the signals arrive.
    process::HeldSuspension held_suspension_;
    process::HeldSignals held_signals_;
    Descriptor directory_;
};

}  // namespace upc::sets
