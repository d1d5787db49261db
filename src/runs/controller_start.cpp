// Puts a run's probes in.
#include <sys/resource.h>

#include <algorithm>

#include "controller.hpp"
#include "uprobe-count/calibration/calibrator.hpp"
#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/install/kernel_events.hpp"
#include "uprobe-count/install/new_part.hpp"
#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/runs/copied_code.hpp"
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
    // Each step of niceness weighs about a quarter more, so this makes the reader worth some 28
    // threads. With less it loses records sooner; with more it holds the program up in its bursts.
    constexpr int boost = 15;
    ::setpriority(PRIO_PROCESS, 0, ::getpriority(PRIO_PROCESS, 0) - boost);
}

}  // namespace

Result<std::unique_ptr<Controller>> Controller::create(const tracefs::Tracefs& tracefs,
                                                       plan::Planned planned,
                                                       const RunRequest& request,
                                                       RecordConsumer& consumer) {
    std::unique_ptr<Controller> controller(new Controller(request, consumer));
    install::remove_dead_runs(tracefs);
    TRY_ASSIGN(install::Session session,
               install::Session::acquire(tracefs, install::new_run_owner()));
    const tracefs::Instance& instance = controller->session_.emplace(std::move(session)).instance();
    model::Part& part = controller->part_;
    TRY_ASSIGN(part, install::describe_part(instance, request.buffer_bytes, request.job_rank));
    part.plan = std::move(planned.plan);
    install::hash_code(part.plan);
    controller->cost_settings_ = {request.max_overhead_percent, std::move(planned.learner),
                                  std::move(planned.editor)};
    return controller;
}

Result<> Controller::arm(const FollowTracees& follow) {
    const tracefs::Instance& instance = session_->instance();
    TRY_ASSIGN(suspension_signals_, held_suspension_.emplace().open());
    guard_.emplace(part_.plan.binaries);
    other_tracers_.look_before_enabling(*session_, part_);
    // So that a running process is never seen with its entries probed and its exits not yet.
    TRY(instance.set_recording(false));
    const auto prepare_buffer = [&instance, bytes = part_.buffer_bytes] {
        return instance.prepare_buffer(bytes);
    };
    TRY_ASSIGN(install::Installation probes,
               install::Installation::define(
                   *session_, part_, CostController::first_generations(part_.plan, cost_settings_),
                   {.in_background = prepare_buffer}));
    calibration::Calibrator calibrator(*session_, part_,
                                       cost_settings_.learner || cost_settings_.editor);
    TRY(probes.enable());
    prepare_to_read();
    TRY_ASSIGN(reader_, tracefs::BufferReader::open(instance));
    calibrator.measure(*reader_);
    if (request_.samples_cost && times_calls(part_.plan)) {
        sampler_ = calibrator.start_sampler(*reader_);
    }

    // Not before the calibration, whose records a pid filter would reject.
    std::vector<std::int32_t> own_ids;
    if (part_.cost_sampling) own_ids.push_back(part_.cost_sampling->tid);
    TRY(follow(std::move(own_ids)));
    TRY(install::enable_task_events(instance, part_));
    TrapWatcher::enable(instance, part_);
    if (request_.scheduler_events) TRY(install::enable_scheduler_events(instance, part_));
    watch_the_loader();
    return calibrator.discard_records(*reader_);
}

// Stacks do without what this kernel lacks, or this user may not filter.
void Controller::watch_the_loader() {
    const tracefs::Instance& instance = session_->instance();
    for (const auto& [group, name, filter] : stacks::loader_events(part_)) {
        if (*filter != '\0' && !instance.set_filter(group, name, filter)) return;
        if (!install::enable_kernel_event(instance, part_, group, name)) return;
    }
}

Result<> Controller::start() {
    TRY_ASSIGN(skimmer_, recording::Skimmer::create(part_));
    TRY(session_->instance().set_recording(true));
    const auto keep_up = [this] {
        if (!read_failed_) must_end_ |= !drain();
        direct_sampler();
    };
    costs_.emplace(
        *session_, part_, std::move(cost_settings_), [this] { return publish(); }, keep_up);
    return {};
}

}  // namespace upc::runs
