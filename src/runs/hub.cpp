#include "hub.hpp"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "isolation.hpp"
#include "uprobe-count/base/proc.hpp"
#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/recording/transfer.hpp"

namespace upc::runs {
namespace {

// Each delivery wakes a rank's tool, and gives it a part-filled page from each CPU that it ran on.
constexpr std::uint64_t delivery_interval_ns = 50'000'000;
// A rank's tool may fall behind by twice what a CPU's buffer holds, and by this much at least.
constexpr std::uint64_t min_backlog_bytes = 1U << 20U;
// The probes stay in for no longer than this for the sake of a tool that has stopped reading.
constexpr std::uint64_t last_records_patience_ns = 1'000'000'000;

std::optional<std::int32_t> parent_in_proc(std::int32_t tid) {
    if (!process::in_initial_pid_namespace()) return std::nullopt;
    if (const std::optional<std::int32_t> pid = process_of(tid); pid != tid) return pid;
    const std::optional<ProcessStatus> status = status_of(tid);
    return status ? std::optional(status->parent) : std::nullopt;
}

// An equal message leaves the old one in place, so that nobody is sent it again.
void renew(Channel::SharedBytes& message, Channel::SharedBytes newer) {
    if (!message || *message != *newer) message = std::move(newer);
}

void discard_signals(const Descriptor& signals) {
    for (signalfd_siginfo signal; ::read(signals.get(), &signal, sizeof signal) > 0;) continue;
}

std::span<const Diagnostic> failures_of(const Result<>& outcome) {
    return outcome ? std::span<const Diagnostic>() : std::span(&outcome.error(), 1);
}

}  // namespace

Hub::Hub(Descriptor listener, RunRequest request)
    : listener_(std::move(listener)),
      request_(std::move(request)),
      expected_ranks_(
          request_.job_rank->local_ranks.value_or(request_.job_rank->ranks.value_or(UINT64_MAX))),
      is_under_hydra_(request_.job_rank->job.starts_with("hydra ")),
      router_(parent_in_proc) {}

void Hub::run(const Planning& planning) {
    const Result<> outcome = trace(planning);
    controller_ = nullptr;
    // Those that get no answer start another hub. That one must not find these probes still in.
    const bool never_traced = connections_ == 0;
    if (never_traced && !outcome) accept_members();
    listener_.close();
    orphans_.end_with_the_job();
    for (Member& member : members_) {
        if (never_traced) {
            member.channel.queue(
                MessageWriter(MessageKind::failure).diagnostics(failures_of(outcome)).done());
            member.state = Member::State::released;
        }
        if (member.state == Member::State::dismissed) release(member, failures_of(outcome));
    }
    for (forget_the_departed(); !members_.empty(); forget_the_departed()) wait({});
}

Result<> Hub::trace(const Planning& planning) {
    TRY_ASSIGN(plan::Planned planned, planning.make());
    TRY(isolate(planned, request_));
    plan_warnings_ = planned.warnings;
    TRY_ASSIGN(const tracefs::Tracefs tracefs, tracefs::Tracefs::open());
    // The first hub of a job has the buffers of a lone run. There may be another for every rank.
    TRY_ASSIGN(const Descriptor first, tracefs.try_lock("buffers of " + request_.job_rank->job));
    if (first) request_.job_rank.reset();

    const process::HeldSignals held_signals;
    TRY_ASSIGN(const Descriptor signals, held_signals.open());
    TRY_ASSIGN(const std::unique_ptr<Controller> controller,
               Controller::create(tracefs, std::move(planned), request_, *this));
    controller_ = controller.get();
    TRY(controller->arm([this](std::vector<std::int32_t> ids) {
        // An empty filter would let everybody through. This is the idle task, which hits no probe.
        if (ids.empty()) ids.push_back(0);
        return controller_->session().instance().follow(ids);
    }));
    ::prctl(PR_SET_PDEATHSIG, 0);
    TRY(router_.update(controller->part()));
    TRY(controller->start());
    serve(signals);
    send_last_records();
    controller->finish();
    Result<> removed = controller->remove_probes();
    // One that came meanwhile must not end the process before it has told its last ranks.
    discard_signals(signals);
    return removed;
}

void Hub::serve(const Descriptor& signals) {
    for (;;) {
        // A launcher's signal for the whole job comes here too. The ranks decide what it means.
        discard_signals(signals);
        for (Member* const member : accept_members()) make_offer(*member);
        std::vector<Member*> leaving;
        for (Member& member : members_) hear(member);
        // After their requests, so that it reads the last records of those that want to finish.
        const bool can_go_on = controller_->advance();
        for (Member& member : members_) {
            if (member.state >= Member::State::dismissed) continue;
            if (member.wants_to_finish || !can_go_on) leaving.push_back(&member);
        }
        if (!leaving.empty()) dismiss(leaving);
        admit();
        for (Member* const member : members_in(Member::State::traced)) {
            if (complete_before_ns_ >= member->delivered_ns + delivery_interval_ns)
                deliver(*member);
        }
        forget_the_departed();
        if (!has_active_members()) return;
        for (Member* const member : members_in(Member::State::dismissed)) release(*member, {});
        std::vector<int> readers = controller_->descriptors();
        readers.insert(readers.end(), {signals.get(), listener_.get()});
        wait(std::move(readers));
    }
}

// So that the last ranks can print while the probes are being removed.
void Hub::send_last_records() {
    const std::uint64_t deadline_ns = process::kernel_now_ns() + last_records_patience_ns;
    const auto is_owed = [](const Member& member) { return member.channel.backlog_bytes() != 0; };
    while (std::ranges::any_of(members_, is_owed) && process::kernel_now_ns() < deadline_ns) {
        wait({});
        forget_the_departed();
    }
}

std::vector<Hub::Member*> Hub::accept_members() {
    std::vector<Member*> accepted;
    while (Descriptor socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        const std::optional<pid_t> tool = peer_of_own_user(socket);
        if (!tool || !may_keep_open(socket)) continue;
        std::string marker = fmt::format("{}{};", rank_marker_prefix, ++connections_);
        accepted.push_back(
            &members_.emplace_back(Member{Channel(std::move(socket)), std::move(marker)}));
        if (is_under_hydra_ && *tool > 1 && ::getpgid(*tool) == *tool) members_.back().group = tool;
        last_arrival_ns_ = process::kernel_now_ns();
    }
    return accepted;
}

void Hub::make_offer(Member& member) {
    if (request_.launch->copies) member.channel.attach(request_.launch->copies->descriptors());
    send_part(member);
    member.channel.queue(MessageWriter(MessageKind::offer)
                             .text(controller_->session().group())
                             .text(member.marker)
                             .diagnostics(plan_warnings_)
                             .done());
    member.channel.flush();
}

void Hub::hear(Member& member) {
    member.channel.receive();
    while (const std::optional<std::string_view> bytes = member.channel.take()) {
        MessageReader message(*bytes);
        member.wants_to_finish |= message.kind() == MessageKind::finish;
        if (message.kind() != MessageKind::join || member.state != Member::State::preparing)
            continue;
        member.root = static_cast<std::int32_t>(message.number());
        member.rank = static_cast<std::int64_t>(message.number());
        member.state = Member::State::waiting;
        last_arrival_ns_ = process::kernel_now_ns();
        ++joins_;
    }
}

void Hub::dismiss(std::span<Member* const> members) {
    controller_->inspect();
    check_filter(members);
    if (!controller_->has_failed()) (void)controller_->drain();
    share_losses();
    is_manifest_stale_ = true;
    std::vector<Diagnostic> advice;
    if (auto slowed = controller_->slowdown_warning()) advice.push_back(*std::move(slowed));
    for (Member* const member : members) {
        if (member->stream) {
            router_.set_dropping(*member->stream, member->is_behind = false);
            deliver(*member);
            member->lost_events += router_.take_dropped(*member->stream);
            router_.close(*std::exchange(member->stream, std::nullopt));
        }
        send_part(*member);
        member->channel.queue(MessageWriter(MessageKind::end)
                                  .number(complete_before_ns_)
                                  .number(member->lost_events)
                                  .number(controller_->has_failed())
                                  .diagnostics(advice)
                                  .done());
        member->state = Member::State::dismissed;
    }
}

void Hub::release(Member& member, std::span<const Diagnostic> failures) {
    member.channel.queue(MessageWriter(MessageKind::release).diagnostics(failures).done());
    member.channel.flush();
    member.state = Member::State::released;
}

// Nothing tells whose records the kernel lost. Equal shares make the job's total right.
void Hub::share_losses() {
    const std::uint64_t lost = controller_->session().instance().lost_events();
    std::uint64_t left = lost - std::min(lost, std::exchange(shared_losses_, lost));
    if (left == 0) return;
    const std::vector<Member*> traced = members_in(Member::State::traced);
    for (std::size_t index = 0; index < traced.size(); ++index) {
        const std::uint64_t share = left / (traced.size() - index);
        traced[index]->lost_events += std::max<std::uint64_t>(share, 1);
        left -= share;
    }
}

void Hub::send_part(Member& member) {
    const model::Part& part = controller_->part();
    if (std::exchange(is_plan_stale_, false)) {
        const recording::EncodedPlan plan = recording::encode_plan(part.plan);
        renew(plan_, MessageWriter(MessageKind::plan).text(plan.lines).texts(plan.types).done());
    }
    if (std::exchange(is_manifest_stale_, false)) {
        renew(manifest_,
              MessageWriter(MessageKind::manifest).text(recording::encode_manifest(part)).done());
    }
    if (member.plan == plan_ && member.manifest == manifest_) return;
    if (member.plan != plan_) member.channel.queue(member.plan = plan_);
    member.channel.queue(member.manifest = manifest_);
}

void Hub::deliver(Member& member) {
    if (member.is_behind) return;
    send_part(member);
    for (const auto& [cpu, pages] : router_.take_pages(*member.stream)) {
        member.channel.queue(MessageWriter(MessageKind::pages).number(cpu).text(pages).done());
    }
    member.delivered_ns = complete_before_ns_;
    member.channel.queue(MessageWriter(MessageKind::progress).number(complete_before_ns_).done());
    flush(member);
}

void Hub::flush(Member& member) {
    member.channel.flush();
    if (!member.stream) return;
    const std::uint64_t limit_bytes =
        std::max(2 * controller_->part().buffer_bytes, min_backlog_bytes) + plan_->size();
    member.is_behind = member.channel.backlog_bytes() > limit_bytes;
    router_.set_dropping(*member.stream, member.is_behind);
}

// The command of a tool that was killed goes on, and its records are for nobody.
void Hub::forget_the_departed() {
    for (Member& member : members_) {
        flush(member);
        if (member.state >= Member::State::dismissed) member.channel.receive();
        if (member.state == Member::State::released && member.channel.backlog_bytes() == 0) {
            member.channel.close();
        }
        if (!member.channel.is_closed() || !member.stream) continue;
        router_.close(*member.stream);
        if (member.group) orphans_.note_killed_tool(*member.group);
    }
    std::erase_if(members_, [](const Member& member) { return member.channel.is_closed(); });
}

void Hub::wait(std::vector<int> readers) {
    std::vector<int> writers;
    for (const Member& member : members_) {
        readers.push_back(member.channel.descriptor());
        if (member.channel.backlog_bytes() != 0) writers.push_back(member.channel.descriptor());
    }
    poll_timer_.wait(admission_time_ns().value_or(UINT64_MAX), readers, writers);
}

std::vector<Hub::Member*> Hub::members_in(Member::State state) {
    std::vector<Member*> found;
    for (Member& member : members_) {
        if (member.state == state) found.push_back(&member);
    }
    return found;
}

bool Hub::has_active_members() const {
    return std::ranges::any_of(
        members_, [](const Member& member) { return member.state < Member::State::dismissed; });
}

void Hub::on_pages(std::uint32_t cpu, const recording::PageBatch& batch) {
    router_.add(cpu, batch);
}

void Hub::on_progress(std::uint64_t time_ns) {
    router_.release(time_ns);
    complete_before_ns_ = std::max(complete_before_ns_, time_ns);
    for (Member& member : members_) {
        if (member.stream && router_.is_urgent(*member.stream)) deliver(member);
    }
}

Result<> Hub::on_part_changed() {
    is_plan_stale_ = is_manifest_stale_ = true;
    return router_.update(controller_->part());
}

void Hub::on_alert(const std::string& warning) {
    for (Member* const member : members_in(Member::State::traced)) {
        member->channel.queue(MessageWriter(MessageKind::alert).text(warning).number(0).done());
    }
}

void Hub::on_warning(const Diagnostic& warning) {
    for (Member* const member : members_in(Member::State::traced)) {
        member->channel.queue(
            MessageWriter(MessageKind::warning).diagnostics({&warning, 1}).done());
    }
}

}  // namespace upc::runs
