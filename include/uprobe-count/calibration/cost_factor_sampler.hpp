// Follows the cost of a hit while a run goes on.
//
// That cost rises by half while the core's other hardware thread is busy, and in a virtual machine
// this comes and goes many times a second, for each CPU by itself. One calibration cannot follow
// it. So a thread of ours visits the CPUs on which the probes take much of the time, and hits trial
// sites a few times in a row. Those records lie among the program's, and tell their reader what a
// hit cost there and then.
#pragma once

#include <sched.h>

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace upc::calibration {

class CostFactorSampler {
public:
    // The thread has called `sample` once when this returns, so that a record tells its id. Null at
    // the limit of threads.
    static std::unique_ptr<CostFactorSampler> start(std::function<void()> sample);
    CostFactorSampler(const CostFactorSampler&) = delete;
    CostFactorSampler& operator=(const CostFactorSampler&) = delete;
    ~CostFactorSampler();

    // From now on it visits these, as far as this process may run on them. With none it sleeps.
    void visit(std::vector<std::uint32_t> cpus);

private:
    explicit CostFactorSampler(std::function<void()> sample);
    void work();
    void sample_on(std::uint32_t cpu);

    std::function<void()> sample_;
    cpu_set_t allowed_ = {};
    std::mutex mutex_;  // of the three below
    std::vector<std::uint32_t> cpus_;
    bool has_started_ = false;
    bool is_stopping_ = false;
    std::condition_variable changed_;
    std::thread thread_;
};

}  // namespace upc::calibration
