#include "output_thread.hpp"

#include <algorithm>
#include <system_error>

#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::cli {
namespace {

// About a million lines. Less would drop some of a burst that a terminal can still catch up with.
constexpr std::size_t max_backlog_bytes = 64U << 20U;

// An exception that left the thread would end the process with its probes in.
void run_output_job(const std::function<void()>& job) {
    try {
        job();
    } catch (const std::exception& failure) {
        print_error(error("the output is incomplete: {}", failure.what()));
    }
}

}  // namespace

OutputThread::~OutputThread() {
    if (lines_ != nullptr) std::fclose(lines_);
    if (!thread_.joinable()) return;
    {
        const std::lock_guard lock(mutex_);
        is_closing_ = true;
    }
    changed_.notify_all();
    thread_.join();
}

void OutputThread::post(std::function<void()> job) {
    if (const std::uint64_t dropped = std::exchange(dropped_lines_, 0); dropped != 0) {
        warn(error("{} of the trace left out here, since its reader fell too far behind",
                   plural(dropped, "line"))
                 .hint("record with -o DIR, and read every call with: uprobe-count trace DIR"));
    }
    try {
        if (!thread_.joinable()) thread_ = std::thread(&OutputThread::work, this);
    } catch (const std::system_error&) {
        return run_output_job(job);  // at the limit on processes, blocking is better than silence
    }
    {
        const std::lock_guard lock(mutex_);
        jobs_.push_back(std::move(job));
    }
    changed_.notify_all();
}

void OutputThread::print(std::string text) {
    post([text = std::move(text)] { cli::print(stderr, text); });
}

void OutputThread::warn(const Diagnostic& warning) {
    post([warning] { print_warning(warning); });
}

std::FILE* OutputThread::lines() {
    if (lines_ != nullptr) return lines_;
    const auto write = [](void* self, const char* text, std::size_t size) {
        static_cast<OutputThread*>(self)->take_lines({text, size});
        return static_cast<ssize_t>(size);
    };
    lines_ = ::fopencookie(this, "w", {.write = write});
    if (lines_ == nullptr) throw std::bad_alloc();
    std::setvbuf(lines_, nullptr, _IONBF, 0);  // a buffer would cut lines in two
    return lines_;
}

void OutputThread::take_lines(std::string_view text) {
    {
        const std::lock_guard lock(mutex_);
        // After a gap it waits for half the room, so that gaps are few.
        if (backlog_bytes_ > (dropped_lines_ == 0 ? max_backlog_bytes : max_backlog_bytes / 2)) {
            dropped_lines_ += std::ranges::count(text, '\n');
            return;
        }
        backlog_bytes_ += text.size();
    }
    post([this, text = std::string(text)] {
        cli::print(stderr, text);
        const std::lock_guard lock(mutex_);
        backlog_bytes_ -= text.size();
    });
}

bool OutputThread::wait(std::chrono::milliseconds patience) {
    if (dropped_lines_ != 0) post([] {});
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, patience, [this] { return jobs_.empty(); });
}

std::uint64_t OutputThread::jobs_done() {
    const std::lock_guard lock(mutex_);
    return jobs_done_;
}

void OutputThread::work() {
    std::unique_lock lock(mutex_);
    for (;;) {
        changed_.wait(lock, [this] { return is_closing_ || !jobs_.empty(); });
        if (jobs_.empty()) return;
        const std::function<void()> job = std::move(jobs_.front());
        lock.unlock();
        run_output_job(job);
        lock.lock();
        jobs_.pop_front();
        ++jobs_done_;
        changed_.notify_all();
    }
}

}  // namespace upc::cli
