// Has a run's probes put in, and lets its command go.
#include <algorithm>

#include "attach_warnings.hpp"
#include "controller.hpp"
#include "run_contents.hpp"
#include "uprobe-count/install/new_part.hpp"
#include "uprobe-count/install/packing.hpp"
#include "uprobe-count/process/file_identity.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::runs {

Result<> Run::Contents::arm(plan::Planned planned) {
    TRY_ASSIGN(signals, held_signals.open());
    TRY_ASSIGN(std::unique_ptr<Controller> created,
               Controller::create(tracefs, std::move(planned), request, *this));
    Controller& controller = *created;
    source = std::move(created);
    const tracefs::Instance& instance = controller.session().instance();
    if (request.launch) {
        TRY_ASSIGN(Tracees command, Tracees::spawn(*request.launch, instance, held_signals));
        tracees.emplace(std::move(command));
    }
    TRY(controller.arm(
        [&](std::vector<std::int32_t> ids) { return follow_tracees(instance, std::move(ids)); }));

    model::Part& part = source->part();
    if (request.launch) part.origin.command = request.launch->arguments;
    semaphores = process::find_shadowed_semaphores(part.plan, install::sites_from(part.plan, 0));
    install::stamp_start(part.origin);
    return {};
}

// All in one write: adding to a filter waits for a grace period.
Result<> Run::Contents::follow_tracees(const tracefs::Instance& instance,
                                       std::vector<std::int32_t> ids) {
    if (tracees) {
        ids.push_back(tracees->roots().front().id);
        return instance.follow(ids);
    }
    TRY_ASSIGN(Tracees processes,
               Tracees::attach(request.pids, request.with_children, ids, instance));
    warn_of_unseen_calls(tracees.emplace(std::move(processes)), source->part());
    return {};
}

Result<> Run::Contents::start() {
    const model::Part& part = source->part();
    TRY(recorder.open(request, part, listener.warn));
    watcher.emplace(semaphores, process::in_initial_pid_namespace());

    const auto program =
        request.launch ? process::identity_at(request.launch->program) : std::nullopt;
    const bool may_be_launcher =
        program && (!request.job_rank || request.job_rank->ranks.value_or(1) == 1) &&
        std::ranges::none_of(part.plan.binaries, [&](const model::ProbedBinary& binary) {
            return process::is_same_inode(binary.identity, *program);
        });
    if (may_be_launcher) poll_timer.wake_when_opened(part.plan.binaries);
    const bool needs_ptrace =
        request.launch && !semaphores.empty() &&
        process::are_loaded_at_start(request.launch->program, part.plan, semaphores);

    TRY(source->start());
    const std::uint64_t now_ns = process::kernel_now_ns();
    TRY_ASSIGN(was_ptraced, tracees->start(needs_ptrace ? std::span(semaphores)
                                                        : std::span<process::ShadowedSemaphore>(),
                                           [this] { source->obey_suspension(); }));
    for (const auto& [id, pid] : tracees->roots()) watcher->add_root(id, pid, now_ns);
    return {};
}

}  // namespace upc::runs
