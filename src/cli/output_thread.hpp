// A write to a pager or to a stopped terminal can block for ever, and the thread that takes the
// probes out must never do that. O_NONBLOCK is no way out, since the traced command shares the open
// file and would get EAGAIN. So while probes are in, all printing is handed to a second thread.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "uprobe-count/base/diagnostic.hpp"

namespace upc::cli {

// Runs jobs in the order given. The thread starts with the first, and inherits the signal mask of
// that moment. Only the destructor and wait() ever wait for it.
class OutputThread {
public:
    OutputThread() = default;
    OutputThread(const OutputThread&) = delete;
    OutputThread& operator=(const OutputThread&) = delete;
    ~OutputThread();

    // What the job refers to must outlive this object.
    void post(std::function<void()> job);
    // These two print on stderr.
    void print(std::string text);
    void warn(const Diagnostic& warning);
    // A stream to stderr that takes whole lines. While its reader is too far behind, lines are left
    // out, and a warning says how many.
    std::FILE* lines();

    // Whether every job was done within that time.
    bool wait(std::chrono::milliseconds patience);
    [[nodiscard]] std::uint64_t jobs_done();

private:
    void work();
    void take_lines(std::string_view text);

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::function<void()>> jobs_;  // the first may be under way
    std::uint64_t jobs_done_ = 0;
    std::size_t backlog_bytes_ = 0;
    bool is_closing_ = false;

    // Only the posting thread uses these.
    std::uint64_t dropped_lines_ = 0;
    std::FILE* lines_ = nullptr;
    std::thread thread_;
};

}  // namespace upc::cli
