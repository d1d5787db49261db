#include "uprobe-count/control/run.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "attach_warnings.hpp"
#include "run_recorder.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/control/calibrator.hpp"
#include "uprobe-count/control/copied_code.hpp"
#include "uprobe-count/control/host.hpp"
#include "uprobe-count/control/installation.hpp"
#include "uprobe-count/control/kernel_events.hpp"
#include "uprobe-count/control/overhead.hpp"
#include "uprobe-count/control/overwrite_guard.hpp"
#include "uprobe-count/control/pacer.hpp"
#include "uprobe-count/control/subject.hpp"
#include "uprobe-count/control/task_watcher.hpp"
#include "uprobe-count/stacks/tracker.hpp"
#include "uprobe-count/tracefs/buffer_reader.hpp"

namespace upc::control {
namespace {

// A record is stamped a moment before it can be read. One thread's records keep their order
// whatever this is, since a thread finishes one before it begins the next.
constexpr std::uint64_t commit_margin_ns = 1'000'000;

bool times_calls(const model::Plan& plan) {
    return std::ranges::any_of(plan.sites, [](const model::Site& site) {
        return std::ranges::count(site.actions, model::Action::Kind::leave, &model::Action::kind) !=
               0;
    });
}

// With a fair share of the CPU among a hundred busy threads, the reader would fall behind them. It
// takes no more time than their records need.
void prepare_to_read() {
    constexpr int boost = 15;
    ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) - boost);
}

}  // namespace

// Members go in reverse order: the buffers' files and the waiting child before the lease, then
// the guard that holds writers off, and the signals last.
struct Run::Contents {
    Contents(tracefs::Tracefs opened, RunRequest asked)
        : tracefs(std::move(opened)), request(std::move(asked)) {}

    Result<> arm(model::Plan plan);
    Result<> follow_subject();
    void watch_the_loader();
    Result<> start();
    void read_until_the_end();
    Result<> sweep();
    void deliver(const Facts& facts);
    Result<> stop(std::span<const model::RowIndex> rows, const std::string& reason);
    bool leave_overwritten_files();
    void keep_to_budget();
    void direct_sampler();
    void conclude();
    void note_what_was_missed();
    void note_what_changed();
    void alert(std::string warning);

    HeldSignals held_signals;
    tracefs::Tracefs tracefs;
    RunRequest request;
    RunListener listener;
    Descriptor signals;
    std::vector<Descriptor> claims;
    model::Part part;
    std::optional<OverwriteGuard> guard;
    std::optional<Lease> lease;
    std::optional<Subject> subject;
    std::optional<tracefs::BufferReader> reader;
    std::optional<recording::Skimmer> skimmer;
    std::optional<TaskWatcher> watcher;
    std::optional<OverheadMeter> meter;
    std::optional<Pacer> pacer;
    std::unique_ptr<PaceSampler> sampler;  // where calls are timed
    RunRecorder recorder;
    TrapWatcher traps;
    std::vector<ShadowedSemaphore> semaphores;
    bool was_escorted = false;
    bool has_explained_trap = false;
    std::set<std::uint32_t> overwritten;  // binaries
    bool read_failed = false;
};

Result<> Run::Contents::arm(model::Plan plan) {
    TRY_ASSIGN(signals, held_signals.open());
    remove_dead_runs(tracefs);
    TRY_ASSIGN(Lease acquired, Lease::acquire(tracefs, new_run_owner()));
    const tracefs::Instance& instance = lease.emplace(std::move(acquired)).instance();
    TRY_ASSIGN(part, describe_part(instance, request.buffer_bytes, request.placement));
    part.plan = std::move(plan);
    if (request.launch) part.origin.command = request.launch->arguments;

    if (request.launch) {
        TRY_ASSIGN(Subject command, Subject::spawn(*request.launch, instance, held_signals));
        subject.emplace(std::move(command));
    }
    guard.emplace(part.plan.binaries);
    // So that a running process is never seen with its entries probed and its exits not yet.
    TRY(instance.set_recording(false));
    const auto prepare_buffer = [&instance, bytes = part.buffer_bytes] {
        return instance.prepare_buffer(bytes);
    };
    TRY_ASSIGN(Installation probes,
               Installation::define(*lease, part, sites_from(part.plan, 0), prepare_buffer));
    Calibrator calibrator(*lease, part);
    TRY(probes.enable());
    prepare_to_read();
    TRY_ASSIGN(reader, tracefs::BufferReader::open(instance));
    calibrator.measure(*reader);
    if (times_calls(part.plan)) sampler = calibrator.start_sampler(*reader);

    TRY(follow_subject());
    TRY(enable_task_events(instance, part));
    traps.enable(instance, part);
    if (request.scheduler_events) TRY(enable_scheduler_events(instance, part));
    watch_the_loader();
    semaphores = find_shadowed_semaphores(part.plan, part.generations.back().sites);
    TRY(calibrator.discard_records(*reader));
    stamp_start(part.origin);
    return {};
}

// Not before the calibration, whose records a pid filter would reject.
Result<> Run::Contents::follow_subject() {
    // All in one write: adding to a filter waits for a grace period.
    std::vector<std::int32_t> ids;
    if (part.pace_sampling) ids.push_back(part.pace_sampling->tid);
    if (subject) {
        ids.push_back(subject->roots().front().id);
        return lease->instance().follow(ids);
    }
    TRY_ASSIGN(Subject processes,
               Subject::attach(request.pids, request.with_children, ids, lease->instance()));
    warn_of_unseen_calls(subject.emplace(std::move(processes)), part);
    return {};
}

// Stacks do without what this kernel lacks, or this user may not filter.
void Run::Contents::watch_the_loader() {
    for (const auto& [group, name, filter] : stacks::loader_events(part)) {
        if (*filter != '\0' && !lease->instance().set_filter(group, name, filter)) return;
        if (!enable_kernel_event(lease->instance(), part, group, name)) return;
    }
}

Result<> Run::Contents::start() {
    TRY(recorder.open(request, part, listener.warn));
    std::vector<int> descriptors = reader->descriptors();
    descriptors.insert(descriptors.end(),
                       {signals.get(), guard->descriptor(), listener.wake_descriptor});
    pacer.emplace(descriptors);
    TRY_ASSIGN(skimmer, recording::Skimmer::create(part));
    watcher.emplace(semaphores, in_initial_pid_namespace());

    const auto program = request.launch ? identity_at(request.launch->program) : std::nullopt;
    const bool may_be_launcher =
        program && (!request.placement || request.placement->ranks.value_or(1) == 1) &&
        std::ranges::none_of(part.plan.binaries, [&](const model::Binary& binary) {
            return is_same_inode(binary.identity, *program);
        });
    if (may_be_launcher) pacer->wake_when_opened(part.plan.binaries);
    const bool escort = request.launch && !semaphores.empty() &&
                        are_loaded_at_start(request.launch->program, part.plan, semaphores);

    TRY(lease->instance().set_recording(true));
    const std::uint64_t now_ns = kernel_now_ns();
    meter.emplace(part, request.max_overhead_percent, now_ns);
    TRY_ASSIGN(was_escorted,
               subject->start(escort ? std::span(semaphores) : std::span<ShadowedSemaphore>()));
    for (const auto& [id, pid] : subject->roots()) watcher->add_root(id, pid, now_ns);
    return {};
}

void Run::Contents::read_until_the_end() {
    const std::uint64_t end_ns =
        request.duration_ns ? kernel_now_ns() + *request.duration_ns : UINT64_MAX;
    while (!subject->take_signals(signals) && !subject->has_ended() && kernel_now_ns() < end_ns) {
        if (!leave_overwritten_files()) return;
        if (!sweep() || (listener.keep_going && !listener.keep_going())) return;
        keep_to_budget();
        direct_sampler();
        pacer->wait(std::min(end_ns, watcher->next_look_ns().value_or(end_ns)));
    }
}

Result<> Run::Contents::sweep() {
    const std::uint64_t now_ns = kernel_now_ns();
    const auto release = [this](std::uint64_t time_ns) {
        if (listener.pipeline == nullptr || time_ns < commit_margin_ns) return;
        listener.pipeline->release(time_ns - commit_margin_ns);
    };
    Result<> swept = reader->sweep(now_ns, [&](const tracefs::Batch& batch) -> Result<> {
        skimmer->skim(batch.pages, [&](const recording::SkimmedRecord& record) {
            if (part.pace_sampling && record.tid() == part.pace_sampling->tid) return;
            const std::optional<std::uint64_t> tag = record.tag();
            if (tag) return meter->count_record(batch.cpu, *tag);
            watcher->note(record);
            traps.note(record);
        });
        deliver(watcher->look(kernel_now_ns()));
        recorder.append_pages(batch.cpu, batch.pages);
        if (listener.pipeline != nullptr) listener.pipeline->add_pages(batch.cpu, batch.pages);
        release(batch.complete_before_ns);
        return {};
    });
    deliver(watcher->look(kernel_now_ns()));
    release(now_ns);
    if (!swept) {
        read_failed = part.incomplete = true;
        warn_readers(part, "tracing ended early: " + swept.error().message);
    }
    return swept;
}

void Run::Contents::deliver(const Facts& facts) {
    if (facts.tasks.empty() && facts.mappings.empty()) return;
    recorder.append_facts(facts);
    if (listener.pipeline == nullptr) return;
    listener.pipeline->add_tasks(facts.tasks);
    listener.pipeline->add_mappings(facts.mappings);
}

Result<> Run::Contents::stop(std::span<const model::RowIndex> rows, const std::string& reason) {
    return stop_rows(*lease, part, rows, reason, [this]() -> Result<> {
        meter->update();
        TRY(skimmer->update(part));
        recorder.save(part);
        return listener.pipeline != nullptr ? listener.pipeline->update() : Result<>();
    });
}

// False if the tracing has to end, which takes all probes out, or has no purpose any more.
bool Run::Contents::leave_overwritten_files() {
    const std::vector<std::uint32_t> binaries = guard->find_overwritten();
    if (binaries.empty()) return true;
    const std::vector<bool> live = live_rows(part);
    std::vector<model::RowIndex> rows;
    for (model::RowIndex row = 0; row < live.size(); ++row) {
        if (live[row] && std::ranges::count(binaries, part.plan.rows[row].binary) != 0) {
            rows.push_back(row);
        }
    }
    const Result<> stopped = stop(rows, "its binary was overwritten");
    for (const std::uint32_t binary : binaries) {
        overwritten.insert(binary);
        if (stopped) guard->release(binary);
        alert(part.plan.binaries[binary].path +
              " was opened to be overwritten, so its probes were taken out and later calls are not "
              "counted; start a new run for the new file");
    }
    if (!stopped) {
        part.incomplete = true;
        alert("tracing ended early: " + stopped.error().message);
    }
    return stopped && (subject->is_command() || overwritten.size() < part.plan.binaries.size());
}

void Run::Contents::keep_to_budget() {
    const std::vector<model::RowIndex> rows = meter->review(kernel_now_ns());
    if (rows.empty()) return;
    const Result<> stopped = stop(rows, "over the overhead budget");
    if (!stopped) {
        listener.warn(stopped.take_error().note("so the overhead stays above --max-overhead"));
    }
    // What piled up meanwhile would count against the probes that are left.
    (void)sweep();
    meter->restart_window(kernel_now_ns());
}

void Run::Contents::direct_sampler() {
    if (!sampler) return;
    // Its trial sites go with the first generation. Its thread must stay, or one of the program's
    // could get the id whose records are ignored.
    if (part.generations.front().disabled_ns) return sampler->visit({});
    if (auto cpus = meter->busy_cpus(kernel_now_ns())) sampler->visit(*std::move(cpus));
}

void Run::Contents::alert(std::string warning) {
    if (listener.alert) listener.alert({.message = warning});
    warn_readers(part, std::move(warning));
}

void Run::Contents::note_what_was_missed() {
    const auto missed = [this](std::string warning) {
        part.incomplete = true;
        warn_readers(part, std::move(warning));
    };
    if (!is_undisturbed(*lease, part)) {
        missed("something else disabled or removed these probes while they were in use");
    }
    (void)lease->instance().set_recording(false);
    if (!read_failed) (void)sweep();
    part.end_ns = kernel_now_ns();
    part.lost_events = lease->instance().lost_events();

    const bool saw_every_start =
        subject->is_command() ? was_escorted && watcher->execs() <= 1 : watcher->execs() == 0;
    for (const ShadowedSemaphore& semaphore : semaphores) {
        if (!saw_every_start) missed(describe(semaphore, part.plan));
    }
    if (std::optional<std::string> trap = traps.explain(subject->status())) {
        has_explained_trap = part.incomplete = true;
        alert(*std::move(trap));
    }
}

void Run::Contents::note_what_changed() {
    for (std::uint32_t index = 0; index < part.plan.binaries.size(); ++index) {
        if (overwritten.contains(index)) continue;
        const model::Binary& binary = part.plan.binaries[index];
        // A way in through /proc ends with the process that it goes through.
        const FileFate fate = binary.open_path == binary.path ? fate_of(binary) : FileFate::intact;
        if (fate != FileFate::intact && fate != FileFate::deleted) {
            warn_readers(part, describe(fate, binary));
        }
    }
    const std::size_t outliving = subject->has_ended() ? watcher->count_descendants() : 0;
    if (outliving > 0) {
        warn_readers(part, fmt::format("the traced program left {} running, whose later calls are "
                                       "not counted",
                                       plural(outliving, "program")));
    }
}

void Run::Contents::conclude() {
    leave_overwritten_files();
    note_what_was_missed();
    sampler.reset();
    note_what_changed();
    if (listener.pipeline != nullptr) listener.pipeline->finish();
    recorder.close(part);
}

Run::Run(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
Run::~Run() = default;

Result<std::unique_ptr<Run>> Run::prepare(model::Plan plan, RunRequest request) {
    TRY_ASSIGN(tracefs::Tracefs tracefs, tracefs::Tracefs::open());
    auto contents = std::make_unique<Contents>(std::move(tracefs), std::move(request));
    TRY(contents->arm(std::move(plan)));
    return std::unique_ptr<Run>(new Run(std::move(contents)));
}

const model::Part& Run::part() const {
    return contents_->part;
}

Result<> Run::trace(const RunListener& listener) {
    Contents& run = *contents_;
    run.listener = listener;
    if (is_interrupted()) return error("interrupted");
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
    if (std::optional<Diagnostic> slowed = contents_->meter->complaint()) {
        advice.push_back(*std::move(slowed));
    }
    return advice;
}

bool Run::has_failed() const {
    return contents_->read_failed || contents_->recorder.has_failed();
}

const std::string& Run::recorded_part() const {
    return contents_->recorder.whole_part_folder();
}

bool Run::claim(const std::string& name) {
    Result<Descriptor> lock = contents_->tracefs.try_lock(name);
    if (!lock || !*lock) return false;
    contents_->claims.push_back(*std::move(lock));
    return true;
}

Result<> Run::remove_probes() {
    contents_->reader.reset();
    const Result<> removed = contents_->lease->release();
    contents_->guard.reset();
    if (removed) return {};
    return removed.take_error().hint("once that is over, remove what is left: uprobe-count clean");
}

void Run::terminate_command() {
    contents_->subject->send_to_command(SIGTERM);
}

int Run::await_status() {
    Contents& run = *contents_;
    const int status = run.subject->await_status(run.signals);
    // A copy keeps its breakpoints when the probes are gone.
    if (!run.has_explained_trap) {
        if (const auto trap = run.traps.explain(status)) run.listener.warn({.message = *trap});
    }
    return status;
}

std::optional<int> Run::take_stop_signal() {
    contents_->subject->take_signals(contents_->signals);
    return contents_->subject->take_stop_signal();
}

}  // namespace upc::control
