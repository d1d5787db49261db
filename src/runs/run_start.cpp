// Puts a run's probes in, and lets its command go.
#include <sys/resource.h>

#include <algorithm>

#include "attach_warnings.hpp"
#include "run_contents.hpp"
#include "uprobe-count/calibration/calibrator.hpp"
#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/install/kernel_events.hpp"
#include "uprobe-count/install/new_part.hpp"
#include "uprobe-count/process/file_identity.hpp"
#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/stacks/tracker.hpp"

namespace upc::runs {
namespace {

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

Result<> Run::Contents::arm(model::Plan plan) {
    TRY_ASSIGN(signals, held_signals.open());
    install::remove_dead_runs(tracefs);
    TRY_ASSIGN(install::Session acquired,
               install::Session::acquire(tracefs, install::new_run_owner()));
    const tracefs::Instance& instance = session.emplace(std::move(acquired)).instance();
    TRY_ASSIGN(part, install::describe_part(instance, request.buffer_bytes, request.job_rank));
    part.plan = std::move(plan);
    install::hash_code(part.plan);
    if (request.launch) part.origin.command = request.launch->arguments;

    if (request.launch) {
        TRY_ASSIGN(Tracees command, Tracees::spawn(*request.launch, instance, held_signals));
        tracees.emplace(std::move(command));
    }
    TRY_ASSIGN(suspension_signals, held_suspension.emplace().open());
    guard.emplace(part.plan.binaries);
    // So that a running process is never seen with its entries probed and its exits not yet.
    TRY(instance.set_recording(false));
    const auto prepare_buffer = [&instance, bytes = part.buffer_bytes] {
        return instance.prepare_buffer(bytes);
    };
    TRY_ASSIGN(install::Installation probes,
               install::Installation::define(*session, part, install::sites_from(part.plan, 0),
                                             prepare_buffer));
    calibration::Calibrator calibrator(*session, part);
    TRY(probes.enable());
    prepare_to_read();
    TRY_ASSIGN(reader, tracefs::BufferReader::open(instance));
    calibrator.measure(*reader);
    if (request.samples_cost && times_calls(part.plan)) sampler = calibrator.start_sampler(*reader);

    TRY(follow_tracees());
    TRY(install::enable_task_events(instance, part));
    TrapWatcher::enable(instance, part);
    if (request.scheduler_events) TRY(install::enable_scheduler_events(instance, part));
    watch_the_loader();
    semaphores = process::find_shadowed_semaphores(part.plan, part.generations.back().sites);
    TRY(calibrator.discard_records(*reader));
    install::stamp_start(part.origin);
    return {};
}

// Not before the calibration, whose records a pid filter would reject.
Result<> Run::Contents::follow_tracees() {
    // All in one write: adding to a filter waits for a grace period.
    std::vector<std::int32_t> ids;
    if (part.cost_sampling) ids.push_back(part.cost_sampling->tid);
    if (tracees) {
        ids.push_back(tracees->roots().front().id);
        return session->instance().follow(ids);
    }
    TRY_ASSIGN(Tracees processes,
               Tracees::attach(request.pids, request.with_children, ids, session->instance()));
    warn_of_unseen_calls(tracees.emplace(std::move(processes)), part);
    return {};
}

// Stacks do without what this kernel lacks, or this user may not filter.
void Run::Contents::watch_the_loader() {
    for (const auto& [group, name, filter] : stacks::loader_events(part)) {
        if (*filter != '\0' && !session->instance().set_filter(group, name, filter)) return;
        if (!install::enable_kernel_event(session->instance(), part, group, name)) return;
    }
}

Result<> Run::Contents::start() {
    TRY(recorder.open(request, part, listener.warn));
    std::vector<int> descriptors = reader->descriptors();
    descriptors.insert(descriptors.end(),
                       {signals.get(), suspension_signals.get(), listener.wake_descriptor});
    poll_timer.emplace(descriptors);
    TRY_ASSIGN(skimmer, recording::Skimmer::create(part));
    watcher.emplace(semaphores, process::in_initial_pid_namespace());

    const auto program =
        request.launch ? process::identity_at(request.launch->program) : std::nullopt;
    const bool may_be_launcher =
        program && (!request.job_rank || request.job_rank->ranks.value_or(1) == 1) &&
        std::ranges::none_of(part.plan.binaries, [&](const model::ProbedBinary& binary) {
            return process::is_same_inode(binary.identity, *program);
        });
    if (may_be_launcher) poll_timer->wake_when_opened(part.plan.binaries);
    const bool needs_ptrace =
        request.launch && !semaphores.empty() &&
        process::are_loaded_at_start(request.launch->program, part.plan, semaphores);

    TRY(session->instance().set_recording(true));
    const std::uint64_t now_ns = process::kernel_now_ns();
    meter.emplace(part, request.max_overhead_percent, now_ns);
    TRY_ASSIGN(was_ptraced, tracees->start(needs_ptrace ? std::span(semaphores)
                                                        : std::span<process::ShadowedSemaphore>(),
                                           [this] { obey_suspension(); }));
    for (const auto& [id, pid] : tracees->roots()) watcher->add_root(id, pid, now_ns);
    return {};
}

}  // namespace upc::runs
