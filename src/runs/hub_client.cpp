#include "hub_client.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "uprobe-count/base/units.hpp"
#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/process/namespaces.hpp"
#include "uprobe-count/process/signals.hpp"
#include "uprobe-count/recording/ring_pages.hpp"

namespace upc::runs {
namespace {

// A hub that runs says something ten times a second, unless the kernel keeps it waiting.
constexpr std::uint64_t hub_patience_ns = 30'000'000'000;
constexpr std::uint64_t interrupted_patience_ns = 2'000'000'000;
constexpr int signal_check_ms = 100;
// While another rank removes what a killed hub has left.
constexpr std::uint64_t cleanup_patience_ns = 10'000'000'000;
constexpr useconds_t cleanup_pause_us = 50'000;

}  // namespace

HubClient::HubClient(Channel channel, process::JobRank job_rank, RecordConsumer& consumer)
    : RecordSource(consumer), channel_(std::move(channel)), job_rank_(std::move(job_rank)) {}

HubClient::~HubClient() {
    skimmer_.reset();
    if (!session_) return;
    failure_.reset();
    finish();
    (void)remove_probes();
}

Result<std::vector<Diagnostic>> HubClient::await_offer() {
    if (!await(MessageKind::offer)) return why_not_started();
    TRY_ASSIGN(tracefs_, tracefs::Tracefs::open());
    std::optional<install::Session> found = install::Session::find(*tracefs_, group_);
    if (!found) return system_error(hub_is_gone, "cannot find the probes of the job");
    session_.emplace(*std::move(found));
    return std::move(plan_warnings_);
}

Result<std::shared_ptr<const process::PrivateCopies>> HubClient::take_copies() {
    const auto has_copy = [](const model::ProbedBinary& binary) { return binary.copy.has_value(); };
    if (std::ranges::none_of(part_.plan.binaries, has_copy)) return nullptr;
    std::vector<Descriptor> sent = channel_.take_descriptors();
    if (sent.size() != 2) return error("cannot receive the job's private copies");
    return std::make_shared<const process::PrivateCopies>(part_.plan, std::move(sent[0]),
                                                          std::move(sent[1]));
}

Result<std::int32_t> HubClient::join(std::optional<std::int32_t> id) {
    channel_.queue(
        MessageWriter(MessageKind::join).number(id.value_or(0)).number(job_rank_.rank).done());
    if (!await(MessageKind::admission)) return why_not_started();
    return root_;
}

Diagnostic HubClient::why_not_started() const {
    if (failure_) return *failure_;
    if (process::is_interrupted()) return error("interrupted");
    return system_error(hub_is_gone, "cannot reach the process that has the job's probes");
}

Result<> HubClient::start() {
    TRY_ASSIGN(skimmer_, recording::Skimmer::create(part_));
    return {};
}

bool HubClient::advance() {
    channel_.receive();
    take_messages(MessageKind::end);
    return !heard_.contains(MessageKind::end) && !channel_.is_closed() && !failure_;
}

void HubClient::finish() {
    if (std::exchange(has_finished_, true)) return;
    channel_.queue(MessageWriter(MessageKind::finish).done());
    if (await(MessageKind::end, hub_patience_ns)) return;
    has_given_up_ = !channel_.is_closed();
    channel_.close();
    part_.end_ns = process::kernel_now_ns();
    part_.incomplete = true;
    if (!skimmer_) return;
    alert(fmt::format("tracing ended early, and calls are missing: {}",
                      failure_ ? failure_->message
                               : fmt::format("the process that had the job's probes {}",
                                             has_given_up_ ? "does not answer" : "was killed")));
}

Result<> HubClient::remove_probes() {
    if (!session_) return {};
    const bool is_released = await(MessageKind::release);
    if (!is_released && channel_.is_closed() && !has_given_up_) remove_what_the_hub_left();
    channel_.close();
    session_.reset();
    return removal_;
}

// Its lock may outlast its socket by a moment.
void HubClient::remove_what_the_hub_left() const {
    const std::uint64_t deadline_ns = monotonic_ns() + cleanup_patience_ns;
    while (monotonic_ns() < deadline_ns) {
        install::remove_dead_runs(*tracefs_);
        if (!install::Session::find(*tracefs_, group_)) return;
        ::usleep(cleanup_pause_us);
    }
}

bool HubClient::await(MessageKind kind, std::uint64_t patience_ns) {
    for (std::uint64_t heard_ns = monotonic_ns();;) {
        channel_.flush();
        if (channel_.receive()) heard_ns = monotonic_ns();
        take_messages(kind);
        if (heard_.contains(kind)) return true;
        // One that cannot go on dismisses the ranks that are still waiting too.
        const bool is_too_late = kind < MessageKind::end && heard_.contains(MessageKind::end);
        if (channel_.is_closed() || failure_ || is_too_late) return false;
        if (process::is_interrupted()) patience_ns = std::min(patience_ns, interrupted_patience_ns);
        if (monotonic_ns() - heard_ns > patience_ns) return false;
        pollfd wanted = {.fd = channel_.descriptor(), .events = POLLIN};
        ::poll(&wanted, 1, signal_check_ms);
    }
}

void HubClient::take_messages(MessageKind last) {
    while (!failure_ && !heard_.contains(last)) {
        const std::optional<std::string_view> bytes = channel_.take();
        if (!bytes) return;
        MessageReader message(*bytes);
        heard_.insert(message.kind());
        if (const Result<> taken = take(message); !taken) failure_ = taken.error();
    }
}

Result<> HubClient::take(MessageReader& message) {
    switch (message.kind()) {
    case MessageKind::failure:
        for (Diagnostic& problem : message.diagnostics()) failure_ = std::move(problem);
        break;
    case MessageKind::plan: next_plan_ = {std::string(message.text()), message.texts()}; break;
    case MessageKind::manifest: return take_manifest(message.text());
    case MessageKind::offer:
        group_ = message.text();
        marker_ = message.text();
        plan_warnings_ = message.diagnostics();
        break;
    case MessageKind::admission:
        root_ = static_cast<std::int32_t>(message.number());
        is_first_ = static_cast<std::int64_t>(message.number()) == job_rank_.rank;
        break;
    case MessageKind::pages: take_pages(message); break;
    case MessageKind::progress:
        if (skimmer_) consumer_.on_progress(message.number());
        break;
    case MessageKind::alert:
        if (skimmer_) alert(std::string(message.text()));
        part_.incomplete |= skimmer_ && message.number() != 0;
        break;
    case MessageKind::warning:
        for (const Diagnostic& warning : message.diagnostics()) {
            if (skimmer_) consumer_.on_warning(warning);
        }
        break;
    case MessageKind::end:
        part_.end_ns = message.number();
        part_.lost_events = message.number();
        has_failed_ = message.number() != 0;
        for (Diagnostic& advice : message.diagnostics()) slowdown_ = std::move(advice);
        break;
    case MessageKind::release:
        for (Diagnostic& problem : message.diagnostics()) removal_ = std::move(problem);
        break;
    default: break;
    }
    return {};
}

// The hub's part, with what is this rank's own.
Result<> HubClient::take_manifest(std::string_view manifest) {
    TRY_ASSIGN(model::Part next, recording::decode_manifest(manifest));
    if (next_plan_) {
        TRY(recording::decode_plan(*std::exchange(next_plan_, std::nullopt), next.plan));
    } else {
        next.plan = std::move(part_.plan);
    }
    next.page_bytes = recording::RingPages::page_bytes;
    next.header_page = recording::RingPages::header_page;
    if (heard_.contains(MessageKind::offer)) next.origin = std::move(part_.origin);
    next.origin.job = job_rank_.job;
    next.origin.rank = job_rank_.rank;
    next.origin.job_ranks = job_rank_.ranks;
    next.incomplete |= part_.incomplete;
    for (std::string& warning : part_.warnings) install::warn_readers(next, std::move(warning));
    part_ = std::move(next);
    if (!skimmer_) return {};
    TRY(skimmer_->update(part_));
    return consumer_.on_part_changed();
}

void HubClient::take_pages(MessageReader& message) {
    if (!skimmer_) return;
    const auto cpu = static_cast<std::uint32_t>(message.number());
    skimmer_->skim(bytes_of(message.text()), [this](const recording::EventRecord& record) {
        if (!record.tag()) consumer_.on_kernel_event(record);
    });
    consumer_.on_pages(cpu, skimmer_->batch());
}

}  // namespace upc::runs
