#include "uprobe-count/control/run.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/control/calibrator.hpp"
#include "uprobe-count/control/host.hpp"
#include "uprobe-count/control/installation.hpp"
#include "uprobe-count/control/kernel_events.hpp"
#include "uprobe-count/control/overhead.hpp"
#include "uprobe-count/control/pacer.hpp"
#include "uprobe-count/control/processes.hpp"
#include "uprobe-count/control/subject.hpp"
#include "uprobe-count/control/task_watcher.hpp"
#include "uprobe-count/recording/writer.hpp"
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
    rlimit files = {};
    if (::getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;  // two for each CPU
    ::setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

// Members go in reverse order: the buffers' files and the waiting child before the lease, and the
// signals last.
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
    void keep_to_budget();
    void direct_sampler();
    void conclude();
    void note_what_was_missed();
    void check_written(const Result<>& outcome);

    HeldSignals held_signals;
    tracefs::Tracefs tracefs;
    RunRequest request;
    RunListener listener;
    Descriptor signals;
    std::vector<Descriptor> claims;
    model::Part part;
    std::optional<Lease> lease;
    std::optional<Subject> subject;
    std::optional<tracefs::BufferReader> reader;
    std::optional<recording::Skimmer> skimmer;
    std::optional<TaskWatcher> watcher;
    std::optional<OverheadMeter> meter;
    std::optional<Pacer> pacer;
    std::unique_ptr<PaceSampler> sampler;  // where calls are timed
    std::unique_ptr<recording::Writer> writer;
    std::optional<stacks::Keeper> keeper;  // with a writer
    std::vector<ShadowedSemaphore> semaphores;
    bool was_escorted = false;
    std::optional<Diagnostic> write_failure;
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
    TRY_ASSIGN(Subject processes, Subject::attach(request.pids, ids, lease->instance()));
    subject.emplace(std::move(processes));
    for (const std::int32_t pid : request.pids) {
        for (const std::string& path : unprobed_copies(pid, part.plan)) {
            part.incomplete = true;
            warn_readers(part,
                         fmt::format("process {} runs another copy of {}, whose calls are not "
                                     "counted; attach to that process alone",
                                     pid, path));
        }
    }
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
    if (writer) {
        TRY_ASSIGN(keeper, stacks::Keeper::open(*writer, part));
    }
    std::vector<int> descriptors = reader->descriptors();
    descriptors.insert(descriptors.end(), {signals.get(), listener.wake_descriptor});
    pacer.emplace(descriptors);
    TRY_ASSIGN(skimmer, recording::Skimmer::create(part));
    watcher.emplace(part, semaphores, in_initial_pid_namespace());

    const auto program = request.launch ? identity_at(request.launch->program) : std::nullopt;
    const bool may_be_launcher =
        program && !request.placement &&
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
            tag ? meter->count_record(batch.cpu, *tag) : watcher->note(record);
        });
        deliver(watcher->look(kernel_now_ns()));
        if (writer && !write_failure) check_written(writer->append_pages(batch.cpu, batch.pages));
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
    if (writer && !write_failure) check_written(writer->append_facts(facts.tasks, facts.mappings));
    if (listener.pipeline == nullptr) return;
    listener.pipeline->add_tasks(facts.tasks);
    listener.pipeline->add_mappings(facts.mappings);
}

void Run::Contents::keep_to_budget() {
    const std::vector<model::RowIndex> rows = meter->review(kernel_now_ns());
    if (rows.empty()) return;
    const auto publish = [this]() -> Result<> {
        meter->update();
        TRY(skimmer->update(part));
        if (writer && !write_failure) check_written(writer->save(part));
        return listener.pipeline != nullptr ? listener.pipeline->update() : Result<>();
    };
    const Result<> stopped = stop_rows(*lease, part, rows, "over the overhead budget", publish);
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

// A recording that cannot be written is no reason to stop the command, or to stop counting.
void Run::Contents::check_written(const Result<>& outcome) {
    if (outcome || write_failure) return;
    write_failure = outcome.error();
    listener.warn(outcome.take_error()
                      .note("the recording keeps what it has so far, and gets no more")
                      .hint("make room, or give -o a folder on another disk"));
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
}

void Run::Contents::conclude() {
    note_what_was_missed();
    sampler.reset();
    for (const model::Binary& binary : part.plan.binaries) {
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
    if (listener.pipeline != nullptr) listener.pipeline->finish();
    if (!writer) return;
    if (!write_failure) {
        check_written(writer->save(part));
        if (!write_failure) check_written(keeper->keep());
        return;
    }
    model::Part stored = part;
    stored.incomplete = true;
    warn_readers(stored, "the recording ends early: " + write_failure->message);
    (void)writer->save(stored);  // if not, the missing end tells its readers as much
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
    if (!run.request.folder.empty()) {
        std::optional<recording::FileOwner> owner;
        if (run.request.owner) owner = {run.request.owner->id, run.request.owner->group};
        TRY_ASSIGN(run.writer, recording::Writer::create(run.request.folder, run.part,
                                                         run.request.force, owner));
    }
    if (const Result<> started = run.start(); !started) {
        if (run.writer) run.writer->discard();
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
    return contents_->read_failed || contents_->write_failure;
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
    if (removed) return {};
    return removed.take_error().hint("once that is over, remove what is left: uprobe-count clean");
}

int Run::await_status() {
    return contents_->subject->await_status(contents_->signals);
}

}  // namespace upc::control
