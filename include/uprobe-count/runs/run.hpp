#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "uprobe-count/model/part.hpp"
#include "uprobe-count/pairing/pipeline.hpp"
#include "uprobe-count/plan/planner.hpp"
#include "uprobe-count/process/child.hpp"
#include "uprobe-count/process/launcher.hpp"

namespace upc::runs {

// Which binaries a command gets a private copy of.
enum class Isolation : std::uint8_t { installed_libraries, all, none };

struct RunRequest {
    std::optional<process::Launch> launch;  // or else `pids`
    std::vector<std::int32_t> pids;
    bool with_children = false;  // the descendants that `pids` already have
    Isolation isolation = Isolation::installed_libraries;
    std::optional<std::uint64_t> duration_ns;
    std::optional<std::uint64_t> buffer_bytes;
    std::optional<double> max_overhead_percent;
    bool scheduler_events = false;
    bool samples_cost =
        true;  // while calls are timed; else the first calibration serves throughout
    std::optional<process::JobRank> job_rank;

    std::string directory;         // of the recording; empty for none
    std::uint64_t keep_bytes = 0;  // see model::Part
    bool force = false;
    std::optional<process::User> owner;  // of the recording, if not this process's user
};

// How a run gets its plan, if another process may make it.
struct Planning {
    std::function<Result<plan::Planned>()> make;
    // Shows the plan's warnings. It is called once, in this process, and may block.
    std::function<void(const model::Plan&, std::span<const Diagnostic>)> announce;
    // Equal for runs that would make the same plan, and read its records in the same way. Empty if
    // that is not known.
    std::string key;
};

// Whether the run is one of several that a launcher starts, each with a command.
bool is_one_of_many_ranks(const RunRequest& request);
// Makes the plan and any private copies in this process, and announces them.
Result<plan::Planned> plan_here(const Planning& planning, RunRequest& request);

// None of these may block: the probes stay in until it returns.
struct RunListener {
    pairing::Pipeline* pipeline = nullptr;  // of Run::part(); may be null
    std::function<void(const Diagnostic&)> warn;
    // For a caller that prints no statistics: those of their warnings that must still be seen,
    // since the probes harmed the program or had to go. May be empty.
    std::function<void(const Diagnostic&)> alert;
    std::function<void()> started;  // from now on no call is missed; may be empty
    // Called after each drain, ten times a second or more. False ends the tracing. May be empty.
    std::function<bool()> keep_going;
    int wake_descriptor = -1;  // drain at once when it is readable, as for a key press
};

// One run, from putting its probes in to taking them out. It holds signals back while it lives, and
// removes everything however it ends.
class Run {
public:
    // Arms the probes. A command is not yet running, and if this fails it never will be.
    static Result<std::unique_ptr<Run>> prepare(plan::Planned planned, RunRequest request);
    // The same, but the ranks of a job that have the same key share one plan and one set of probes.
    // The process must have no other thread.
    static Result<std::unique_ptr<Run>> prepare(const Planning& planning, RunRequest request);
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();

    [[nodiscard]] const model::Part& part() const;

    // Starts the command, and reads until it ends, the time is up or an attachment is interrupted.
    // The part and the pipeline are then finished. Only a failure to start is an error.
    Result<> trace(const RunListener& listener);
    // What to tell the user after the statistics.
    [[nodiscard]] std::vector<Diagnostic> advice() const;
    // Whether the kernel's buffers could not be read, or the recording not written, to the end.
    [[nodiscard]] bool has_failed() const;
    // The directory of its part in the recording. Empty unless all of that was written.
    [[nodiscard]] const std::string& recorded_part() const;

    // Whether it has completed a recording that all the ranks of its job share.
    [[nodiscard]] bool is_last_of_job() const;
    // Whether this rank speaks for its job on this machine. At most one of those that ask does.
    bool speaks_for_job();

    // Takes a few grace periods, so print first.
    Result<> remove_probes();
    void terminate_command();
    // Waits for a command that outlasts the tracing. The listener of trace() may still be warned.
    int await_status();
    // The last signal that asked to stop, if one has come since the last call.
    std::optional<int> take_stop_signal();

private:
    struct Contents;
    explicit Run(std::unique_ptr<Contents> contents);
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::runs
