// Measures what a hit costs on this machine, now, by probing routines of our own and calling them.
//
// Events of its own would each cost a grace period to take out again. So its sites join the events
// that a run has defined anyway, and leave with them. That also gives them the run's record size.
#pragma once

#include <memory>
#include <vector>

#include "uprobe-count/calibration/cost_estimate.hpp"
#include "uprobe-count/calibration/cost_factor_sampler.hpp"
#include "uprobe-count/calibration/host_routines.hpp"
#include "uprobe-count/install/session.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/tracefs/buffer_reader.hpp"

namespace upc::calibration {

// A failure here is no reason not to trace. It leaves the part without a calibration, and with a
// warning that its times are not corrected. The session and the part must outlive the calibrator.
class Calibrator {
public:
    // Adds sites to the events of the part's first generation, which is defined and not yet
    // enabled. A plan that `may_grow` may come to have single-stepped sites, though it has none
    // now.
    Calibrator(const install::Session& session, model::Part& part, bool may_grow = false);

    // Sets the part's calibration, in a few milliseconds. The events must be enabled, with no pid
    // filter yet. It leaves the instance not recording, and its records in the buffer or read.
    void measure(tracefs::BufferReader& reader);

    // Call it right after measure(). Sets the part's cost_sampling, whose thread the pid filter
    // must let through. Null if there is no calibration, or no thread to be had.
    std::unique_ptr<CostFactorSampler> start_sampler(tracefs::BufferReader& reader);

    // Call it once only the wanted processes can make records, and before recording begins: it
    // throws away what others recorded meanwhile.
    Result<> discard_records(tracefs::BufferReader& reader) const;

private:
    struct TrialRecords {
        std::vector<std::uint64_t> timestamps_ns;  // sorted
        std::int32_t tid = 0;
    };

    Result<> join_events(bool may_grow);
    void call_routines(std::vector<TimedCall>& calls) const;
    Result<TrialRecords> read_trials(tracefs::BufferReader& reader) const;
    Result<model::Calibration> try_to_measure(tracefs::BufferReader& reader) const;

    const install::Session* session_;
    model::Part* part_;
    std::shared_ptr<const Routines> routines_;
    std::vector<Trial> trials_ = {Trial::bare};
    TrialLoads loads_;
    Result<> joined_;
};

// For a probe set, whose later probes may be of any kind and whose events outlast this process:
// measures every kind, with events of its own. The instance must be empty, and is again afterwards.
Result<> calibrate_alone(const install::Session& session, model::Part& part);

}  // namespace upc::calibration
