// The side of a run that owns the kernel: its events, its instance and their reader. It knows
// nothing of the processes that are traced. controller_start.cpp brings it up.
#pragma once

#include <functional>
#include <memory>
#include <set>
#include <span>

#include "cost_controller.hpp"
#include "overwrite_guard.hpp"
#include "record_source.hpp"
#include "uprobe-count/calibration/cost_factor_sampler.hpp"
#include "uprobe-count/install/other_tracers.hpp"
#include "uprobe-count/install/session.hpp"
#include "uprobe-count/plan/planner.hpp"
#include "uprobe-count/recording/skimmer.hpp"
#include "uprobe-count/runs/run.hpp"
#include "uprobe-count/tracefs/buffer_reader.hpp"

namespace upc::runs {

// Signals must be held back while it lives. It removes everything however it ends.
class Controller final : public RecordSource {
public:
    // Limits the instance to the traced threads, and to these of the tool's own.
    using FollowTracees = std::function<Result<>(std::vector<std::int32_t> own_ids)>;

    // Takes an instance, and defines nothing yet. The references must outlive the controller.
    static Result<std::unique_ptr<Controller>> create(const tracefs::Tracefs& tracefs,
                                                      plan::Planned planned,
                                                      const RunRequest& request,
                                                      RecordConsumer& consumer);
    [[nodiscard]] const install::Session& session() const { return *session_; }
    // Puts the probes in. Fork a command first, or it would inherit the reader's priority.
    Result<> arm(const FollowTracees& follow);

    Result<> start() override;
    [[nodiscard]] std::vector<int> descriptors() const override;
    bool advance() override;
    void obey_suspension() override;
    void finish() override;
    Result<> remove_probes() override;
    [[nodiscard]] bool has_failed() const override { return read_failed_; }
    [[nodiscard]] std::optional<Diagnostic> slowdown_warning() const override;

    // Hands over everything that has been recorded until now.
    Result<> drain();
    // Adds to the part's warnings what others have done to the probes and the files so far.
    void inspect();

private:
    Controller(const RunRequest& request, RecordConsumer& consumer)
        : RecordSource(consumer), request_(request) {}

    void watch_the_loader();
    // Call it whenever the part has changed in a way that readers must know before more pages.
    Result<> publish();
    void leave_overwritten_files();
    void end_early(const Diagnostic& cause);
    void direct_sampler();

    // Members go in reverse order: the buffers' files before the session, and then the guard that
    // holds writers off.
    const RunRequest& request_;
    std::optional<process::HeldSuspension> held_suspension_;  // while the guard lives
    Descriptor suspension_signals_;
    std::optional<OverwriteGuard> guard_;
    std::optional<install::Session> session_;
    std::optional<tracefs::BufferReader> reader_;
    std::optional<recording::Skimmer> skimmer_;
    CostController::Settings cost_settings_;
    std::optional<CostController> costs_;
    install::OtherTracers other_tracers_;
    std::unique_ptr<calibration::CostFactorSampler> sampler_;  // where calls are timed
    std::set<std::uint32_t> overwritten_;                      // binaries
    bool read_failed_ = false;
    bool must_end_ = false;  // the probes that are left have to go, or have no purpose
};

}  // namespace upc::runs
