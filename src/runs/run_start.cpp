// Has a run's probes put in, and lets its command go.
#include <algorithm>

#include "attach_warnings.hpp"
#include "controller.hpp"
#include "hub.hpp"
#include "hub_client.hpp"
#include "isolation.hpp"
#include "run_contents.hpp"
#include "uprobe-count/install/new_part.hpp"
#include "uprobe-count/install/packing.hpp"
#include "uprobe-count/process/file_identity.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::runs {

namespace {

// A rank loses a hub that is ending as it comes. One that loses so many in a row does without.
constexpr int max_hubs = 5;

}  // namespace

bool is_one_of_many_ranks(const RunRequest& request) {
    return request.launch && request.job_rank && request.job_rank->ranks != 1U;
}

Result<plan::Planned> plan_here(const Planning& planning, RunRequest& request) {
    TRY_ASSIGN(plan::Planned planned, planning.make());
    TRY(isolate(planned, request));
    planning.announce(planned.plan, planned.warnings);
    return planned;
}

Result<std::unique_ptr<Run>> Run::prepare(plan::Planned planned, RunRequest request) {
    auto contents = std::make_unique<Contents>(std::move(request));
    TRY(contents->arm(std::move(planned)));
    return std::unique_ptr<Run>(new Run(std::move(contents)));
}

Result<std::unique_ptr<Run>> Run::prepare(const Planning& planning, RunRequest request) {
    bool has_announced = false;
    Planning once = planning;
    once.announce = [&](const model::Plan& plan, std::span<const Diagnostic> warnings) {
        if (!std::exchange(has_announced, true)) planning.announce(plan, warnings);
    };
    const bool may_share = is_one_of_many_ranks(request) && !planning.key.empty();
    for (int hubs = 0; may_share && hubs < max_hubs; ++hubs) {
        std::optional<Channel> hub = connect_to_hub(planning, request);
        if (!hub) break;
        auto contents = std::make_unique<Contents>(request);
        const Result<> joined = contents->join(*std::move(hub), once);
        if (joined) return std::unique_ptr<Run>(new Run(std::move(contents)));
        if (joined.error().error_number != hub_is_gone) return joined.error();
    }
    TRY_ASSIGN(plan::Planned planned, plan_here(once, request));
    return prepare(std::move(planned), std::move(request));
}

Result<> Run::Contents::hold_signals() {
    TRY_ASSIGN(signals, held_signals.emplace().open());
    return {};
}

Result<> Run::Contents::join(Channel hub, const Planning& planning) {
    auto created = std::make_unique<HubClient>(std::move(hub), *request.job_rank, *this);
    HubClient& client = *created;
    source = std::move(created);
    TRY_ASSIGN(const std::vector<Diagnostic> warnings, client.await_offer());
    planning.announce(client.part().plan, warnings);
    TRY_ASSIGN(tracefs, tracefs::Tracefs::open());
    TRY(hold_signals());
    TRY_ASSIGN(request.launch->copies, client.take_copies());
    TRY_ASSIGN(Tracees command,
               Tracees::spawn(*request.launch, client.instance(), *held_signals, client.marker(),
                              std::bind_front(&HubClient::join, &client)));
    tracees.emplace(std::move(command));
    // The first may have ended, and given the lock back, before another has asked for it.
    may_speak_for_job = client.is_first();
    complete_part();
    return {};
}

Result<> Run::Contents::arm(plan::Planned planned) {
    TRY_ASSIGN(tracefs, tracefs::Tracefs::open());
    TRY(hold_signals());
    TRY_ASSIGN(std::unique_ptr<Controller> created,
               Controller::create(*tracefs, std::move(planned), request, *this));
    Controller& controller = *created;
    source = std::move(created);
    const tracefs::Instance& instance = controller.session().instance();
    if (request.launch) {
        TRY_ASSIGN(Tracees command, Tracees::spawn(*request.launch, instance, *held_signals));
        tracees.emplace(std::move(command));
    }
    TRY(controller.arm(
        [&](std::vector<std::int32_t> ids) { return follow_tracees(instance, std::move(ids)); }));
    complete_part();
    return {};
}

void Run::Contents::complete_part() {
    model::Part& part = source->part();
    if (request.launch) part.origin.command = request.launch->arguments;
    semaphores = process::find_shadowed_semaphores(part.plan, install::sites_from(part.plan, 0));
    install::stamp_start(part.origin);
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
