// The side of a run that has the traced processes, and takes their records. run_start.cpp brings it
// up, and run.cpp reads and ends it.
#pragma once

#include "channel.hpp"
#include "poll_timer.hpp"
#include "record_source.hpp"
#include "run_recorder.hpp"
#include "tracees.hpp"
#include "uprobe-count/process/task_watcher.hpp"
#include "uprobe-count/runs/copied_code.hpp"
#include "uprobe-count/runs/run.hpp"

namespace upc::runs {

// Members go in reverse order: the waiting child before the probes, and the signals last.
struct Run::Contents final : RecordConsumer {
    explicit Contents(RunRequest asked) : request(std::move(asked)) {}

    Result<> hold_signals();
    Result<> arm(plan::Planned planned);
    Result<> join(Channel hub, const Planning& planning);
    void complete_part();
    Result<> follow_tracees(const tracefs::Instance& instance, std::vector<std::int32_t> ids);
    Result<> start();
    void read_until_the_end();
    void look_at_tasks();
    void check_is_probed(const model::Mapping& mapping);
    void conclude();
    std::optional<std::string> explain_trap();

    void on_kernel_event(const recording::EventRecord& record) override;
    void on_pages(std::uint32_t cpu, const recording::PageBatch& batch) override;
    void on_progress(std::uint64_t time_ns) override;
    Result<> on_part_changed() override;
    void on_alert(const std::string& warning) override;
    void on_warning(const Diagnostic& warning) override;

    std::optional<process::HeldSignals> held_signals;
    std::optional<tracefs::Tracefs> tracefs;
    RunRequest request;
    RunListener listener;
    Descriptor signals;
    bool may_speak_for_job = true;
    Descriptor speakers_lock;
    std::unique_ptr<RecordSource> source;
    std::optional<Tracees> tracees;
    std::optional<process::TaskWatcher> watcher;
    PollTimer poll_timer;
    RunRecorder recorder;
    TrapWatcher traps;
    std::vector<process::ShadowedSemaphore> semaphores;
    bool was_ptraced = false;
    bool has_explained_trap = false;
};

}  // namespace upc::runs
