#include "uprobe-count/runs/run.hpp"

#include <algorithm>

#include "run_contents.hpp"
#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/process/file_identity.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::runs {
namespace {

// A record is stamped a moment before it can be read. One thread's records keep their order
// whatever this is, since a thread finishes one before it begins the next.
constexpr std::uint64_t commit_margin_ns = 1'000'000;

}  // namespace

void Run::Contents::read_until_the_end() {
    const std::uint64_t end_ns =
        request.duration_ns ? process::kernel_now_ns() + *request.duration_ns : UINT64_MAX;
    while (!tracees->take_signals(signals) && !tracees->has_ended() &&
           process::kernel_now_ns() < end_ns) {
        if (!source->advance()) return;
        look_at_tasks();
        if (listener.keep_going && !listener.keep_going()) return;
        std::vector<int> descriptors = source->descriptors();
        descriptors.insert(descriptors.end(), {signals.get(), listener.wake_descriptor});
        poll_timer.wait(std::min(end_ns, watcher->next_look_ns().value_or(end_ns)), descriptors);
    }
}

void Run::Contents::look_at_tasks() {
    const process::TaskFacts facts = watcher->look(process::kernel_now_ns());
    if (facts.tasks.empty() && facts.mappings.empty()) return;
    for (const model::Mapping& mapping : facts.mappings) check_is_probed(mapping);
    recorder.append_facts(facts);
    if (listener.pipeline == nullptr) return;
    listener.pipeline->add_tasks(facts.tasks);
    listener.pipeline->add_mappings(facts.mappings);
}

// A hard link, another mount or another mount namespace leads past a private copy.
void Run::Contents::check_is_probed(const model::Mapping& mapping) {
    if (!request.launch || !request.launch->copies || !process::in_initial_pid_namespace()) return;
    const auto mapped = process::identity_at(proc_path(mapping.pid, "root") + mapping.path);
    model::Part& part = source->part();
    for (const model::ProbedBinary& binary : part.plan.binaries) {
        if (!mapped || !binary.copy || !process::is_same_inode(*mapped, binary.identity)) continue;
        install::mark_incomplete(part,
                                 fmt::format("a traced process ran {} itself and not its private "
                                             "copy, so its calls are not counted; use --no-isolate",
                                             binary.path));
    }
}

void Run::Contents::on_kernel_event(const recording::EventRecord& record) {
    watcher->note(record);
    traps.note(record);
}

void Run::Contents::on_pages(std::uint32_t cpu, const recording::PageBatch& batch) {
    look_at_tasks();
    recorder.append_pages(cpu, batch.pages);
    if (listener.pipeline != nullptr) listener.pipeline->add_pages(cpu, batch);
}

void Run::Contents::on_progress(std::uint64_t time_ns) {
    look_at_tasks();
    if (time_ns < commit_margin_ns) return;
    if (listener.pipeline != nullptr) listener.pipeline->release(time_ns - commit_margin_ns);
    recorder.fold(source->part(), time_ns - commit_margin_ns);
}

Result<> Run::Contents::on_part_changed() {
    recorder.save(source->part());
    return listener.pipeline != nullptr ? listener.pipeline->update() : Result<>();
}

void Run::Contents::on_alert(const std::string& warning) {
    if (listener.alert) listener.alert({.message = warning});
}

void Run::Contents::on_warning(const Diagnostic& warning) {
    listener.warn(warning);
}

std::optional<std::string> Run::Contents::explain_trap() {
    const bool has_failed = tracees->status() != 0;
    return traps.explain(source->part(), tracees->fatal_signal(), has_failed);
}

void Run::Contents::conclude() {
    source->finish();
    model::Part& part = source->part();
    const bool saw_every_start =
        tracees->is_command() ? was_ptraced && watcher->execs() <= 1 : watcher->execs() == 0;
    for (const process::ShadowedSemaphore& semaphore : semaphores) {
        if (!saw_every_start)
            install::mark_incomplete(part, process::describe(semaphore, part.plan));
    }
    if (std::optional<std::string> trap = explain_trap()) {
        has_explained_trap = part.incomplete = true;
        source->alert(*std::move(trap));
    }
    const std::size_t outliving = tracees->has_ended() ? watcher->count_descendants() : 0;
    if (outliving > 0) {
        install::warn_readers(
            part, fmt::format("the traced program left {} running, whose later calls are "
                              "not counted",
                              plural(outliving, "program")));
    }
    if (listener.pipeline != nullptr) listener.pipeline->finish();
    recorder.close(part);
}

Run::Run(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
Run::~Run() = default;

const model::Part& Run::part() const {
    return contents_->source->part();
}

Result<> Run::trace(const RunListener& listener) {
    Contents& run = *contents_;
    run.listener = listener;
    if (process::is_interrupted()) return error("interrupted");
    if (const Result<> started = run.start(); !started) {
        run.recorder.discard();
        return started;
    }
    if (listener.started) listener.started();
    run.read_until_the_end();
    run.conclude();
    return {};
}

std::vector<Diagnostic> Run::advice() const {
    std::vector<Diagnostic> advice;
    if (std::optional<Diagnostic> slowed = contents_->source->slowdown_warning()) {
        advice.push_back(*std::move(slowed));
    }
    return advice;
}

bool Run::has_failed() const {
    return contents_->source->has_failed() || contents_->recorder.has_failed();
}

const std::string& Run::recorded_part() const {
    return contents_->recorder.whole_part_directory();
}

bool Run::is_last_of_job() const {
    return contents_->recorder.has_completed_job();
}

bool Run::speaks_for_job() {
    Contents& run = *contents_;
    const process::JobRank& job_rank = *run.request.job_rank;
    // A name that other jobs share would let one of them silence the rest.
    if (!job_rank.job_is_named) return job_rank.rank == 0;
    if (!run.may_speak_for_job) return false;
    Result<Descriptor> lock = run.tracefs->try_lock("printing rank of " + job_rank.job);
    if (lock) run.speakers_lock = *std::move(lock);
    return static_cast<bool>(run.speakers_lock);
}

Result<> Run::remove_probes() {
    return contents_->source->remove_probes();
}

void Run::terminate_command() {
    contents_->tracees->send_to_command(SIGTERM);
}

int Run::await_status() {
    Contents& run = *contents_;
    const int status = run.tracees->await_status(run.signals);
    // A copy keeps its breakpoints when the probes are gone.
    if (!run.has_explained_trap) {
        if (const auto trap = run.explain_trap()) run.listener.warn({.message = *trap});
    }
    return status;
}

std::optional<int> Run::take_stop_signal() {
    contents_->tracees->take_signals(contents_->signals);
    return contents_->tracees->take_stop_signal();
}

}  // namespace upc::runs
