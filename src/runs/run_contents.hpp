// The state of a run. run_start.cpp brings it up, and run.cpp reads and ends it.
#pragma once

#include <set>

#include "overhead.hpp"
#include "overwrite_guard.hpp"
#include "poll_timer.hpp"
#include "run_recorder.hpp"
#include "tracees.hpp"
#include "uprobe-count/calibration/cost_factor_sampler.hpp"
#include "uprobe-count/install/session.hpp"
#include "uprobe-count/process/task_watcher.hpp"
#include "uprobe-count/runs/copied_code.hpp"
#include "uprobe-count/runs/run.hpp"
#include "uprobe-count/tracefs/buffer_reader.hpp"

namespace upc::runs {

// Members go in reverse order: the buffers' files and the waiting child before the session, then
// the guard that holds writers off, and the signals last.
struct Run::Contents {
    Contents(tracefs::Tracefs opened, RunRequest asked)
        : tracefs(std::move(opened)), request(std::move(asked)) {}

    Result<> arm(model::Plan plan);
    Result<> follow_tracees();
    void watch_the_loader();
    Result<> start();
    void read_until_the_end();
    Result<> drain();
    void deliver(const process::TaskFacts& facts);
    Result<> stop(std::span<const model::RowIndex> rows, const std::string& reason);
    void leave_overwritten_files();
    void obey_suspension();
    void end_early(const Diagnostic& cause);
    void keep_to_budget();
    void direct_sampler();
    void conclude();
    void note_what_was_missed();
    void note_what_changed();
    std::optional<std::string> explain_trap();
    void alert(std::string warning);

    process::HeldSignals held_signals;
    tracefs::Tracefs tracefs;
    RunRequest request;
    RunListener listener;
    Descriptor signals;
    std::optional<process::HeldSuspension> held_suspension;  // while the guard lives
    Descriptor suspension_signals;
    std::vector<Descriptor> claims;
    model::Part part;
    std::optional<OverwriteGuard> guard;
    std::optional<install::Session> session;
    std::optional<Tracees> tracees;
    std::optional<tracefs::BufferReader> reader;
    std::optional<recording::Skimmer> skimmer;
    std::optional<process::TaskWatcher> watcher;
    std::optional<OverheadMeter> meter;
    std::optional<PollTimer> poll_timer;
    std::unique_ptr<calibration::CostFactorSampler> sampler;  // where calls are timed
    RunRecorder recorder;
    TrapWatcher traps;
    std::vector<process::ShadowedSemaphore> semaphores;
    bool was_ptraced = false;
    bool has_explained_trap = false;
    std::set<std::uint32_t> overwritten;  // binaries
    bool read_failed = false;
    bool must_end = false;  // the probes that are left have to go, or have no purpose
};

}  // namespace upc::runs
