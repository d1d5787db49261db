#include "read_ahead.hpp"

#include <array>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

namespace upc::pairing {
namespace {

// A thread that had to wait sleeps until half the ring is its to work on. With fewer batches the
// wake-ups cost a tenth of the time; more only take memory.
constexpr std::size_t ring_batches = 16;

class BatchRing {
public:
    void fill_all(const FillBatch& fill) {
        for (bool more = true; more;) {
            std::unique_lock lock(mutex_);
            if (waiting() == ring_batches) {
                changed_.wait(lock, [this] { return stopped_ || waiting() <= ring_batches / 2; });
            }
            if (stopped_) return;
            lock.unlock();
            const Result<bool> filled = fill(ring_.at(filled_ % ring_batches));
            more = filled && *filled;
            lock.lock();
            if (filled) {
                ++filled_;
            } else {
                outcome_ = filled.error();
            }
            exhausted_ = !more;
            if (exhausted_ || waiting() == ring_batches / 2) changed_.notify_all();
        }
    }

    Result<> take_all(const TakeBatch& take) {
        std::unique_lock lock(mutex_);
        while (!stopped_) {
            if (waiting() == 0) {
                changed_.wait(lock, [this] { return exhausted_ || waiting() >= ring_batches / 2; });
            }
            if (waiting() == 0) return outcome_;
            lock.unlock();
            const bool more = take(ring_.at(taken_ % ring_batches));
            lock.lock();
            ++taken_;
            stopped_ = !more;
            if (waiting() == ring_batches / 2) changed_.notify_all();
        }
        return {};
    }

    void stop() {
        const std::lock_guard lock(mutex_);
        stopped_ = true;
        changed_.notify_all();
    }

private:
    [[nodiscard]] std::size_t waiting() const { return filled_ - taken_; }

    std::array<RecordBatch, ring_batches> ring_;
    std::mutex mutex_;  // of all below; a count is written by one thread, which may read it freely
    std::size_t filled_ = 0;
    std::size_t taken_ = 0;
    bool exhausted_ = false;
    bool stopped_ = false;
    Result<> outcome_;
    std::condition_variable changed_;
};

Result<> pass_in_turns(const FillBatch& fill, const TakeBatch& take) {
    RecordBatch batch;
    while (true) {
        TRY_ASSIGN(const bool more, fill(batch));
        if (!take(batch) || !more) return {};
    }
}

}  // namespace

Result<> pass_batches(const FillBatch& fill, const TakeBatch& take, bool in_parallel) {
    if (!in_parallel) return pass_in_turns(fill, take);
    BatchRing ring;
    std::jthread filler;
    try {
        filler = std::jthread([&](const std::stop_token& leaving) {
            const std::stop_callback on_leaving(leaving, [&ring] { ring.stop(); });
            ring.fill_all(fill);
        });
    } catch (const std::system_error&) {
        return pass_in_turns(fill, take);  // at the limit of threads
    }
    return ring.take_all(take);
}

}  // namespace upc::pairing
