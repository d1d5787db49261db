#include "uprobe-count/calibration/cost_factor_sampler.hpp"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

namespace upc::calibration {
namespace {

// A visit holds the program up for some tens of microseconds. More often would add to the overhead;
// less often would miss periods of a different cost, which last 30 ms or more.
constexpr std::chrono::milliseconds visit_interval{10};

}  // namespace

CostFactorSampler::CostFactorSampler(std::function<void()> sample) : sample_(std::move(sample)) {
    ::sched_getaffinity(0, sizeof allowed_, &allowed_);
}

std::unique_ptr<CostFactorSampler> CostFactorSampler::start(std::function<void()> sample) {
    std::unique_ptr<CostFactorSampler> sampler(new CostFactorSampler(std::move(sample)));
    try {
        sampler->thread_ = std::thread(&CostFactorSampler::work, sampler.get());
    } catch (const std::system_error&) {
        return nullptr;
    }
    std::unique_lock lock(sampler->mutex_);
    sampler->changed_.wait(lock, [&] { return sampler->has_started_; });
    return sampler;
}

CostFactorSampler::~CostFactorSampler() {
    if (!thread_.joinable()) return;
    // A real-time thread may never let it run on the CPU that it is bound to.
    ::pthread_setaffinity_np(thread_.native_handle(), sizeof allowed_, &allowed_);
    {
        const std::lock_guard lock(mutex_);
        is_stopping_ = true;
    }
    changed_.notify_all();
    thread_.join();
}

void CostFactorSampler::visit(std::vector<std::uint32_t> cpus) {
    std::erase_if(cpus, [this](std::uint32_t cpu) { return !CPU_ISSET(cpu, &allowed_); });
    // The reader must not wait for a thread that was preempted. It will say the same again soon.
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return;
    const bool was_asleep = std::exchange(cpus_, std::move(cpus)).empty();
    if (was_asleep && !cpus_.empty()) changed_.notify_all();
}

void CostFactorSampler::work() {
    sample_();
    std::unique_lock lock(mutex_);
    has_started_ = true;
    changed_.notify_all();
    while (true) {
        changed_.wait(lock, [this] { return is_stopping_ || !cpus_.empty(); });
        if (is_stopping_) return;
        std::vector<std::uint32_t> round = cpus_;
        lock.unlock();
        // Beginning where it woke up, it disturbs no CPU twice.
        std::ranges::rotate(round, std::ranges::find(round, ::sched_getcpu()));
        for (const std::uint32_t cpu : round) sample_on(cpu);
        lock.lock();
        changed_.wait_for(lock, visit_interval, [this] { return is_stopping_; });
    }
}

void CostFactorSampler::sample_on(std::uint32_t cpu) {
    cpu_set_t only = {};
    CPU_SET(cpu, &only);
    if (::sched_setaffinity(0, sizeof only, &only) == 0) sample_();
}

}  // namespace upc::calibration
