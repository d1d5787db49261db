#include "uprobe-count/runs/run.hpp"

#include <algorithm>

#include "run_contents.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/install/installation.hpp"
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
        leave_overwritten_files();
        obey_suspension();
        if (must_end || !drain() || (listener.keep_going && !listener.keep_going())) return;
        keep_to_budget();
        direct_sampler();
        poll_timer->wait(std::min(end_ns, watcher->next_look_ns().value_or(end_ns)),
                         guard->descriptor());
    }
}

Result<> Run::Contents::drain() {
    const std::uint64_t now_ns = process::kernel_now_ns();
    const auto release = [this](std::uint64_t time_ns) {
        if (listener.pipeline == nullptr || time_ns < commit_margin_ns) return;
        listener.pipeline->release(time_ns - commit_margin_ns);
    };
    Result<> drained = reader->drain(now_ns, [&](const tracefs::CpuPages& batch) -> Result<> {
        skimmer->skim(batch.pages, [&](const recording::EventRecord& record) {
            if (part.cost_sampling && record.tid() == part.cost_sampling->tid) return;
            const std::optional<std::uint64_t> tag = record.tag();
            if (tag) return meter->count_record(batch.cpu, *tag);
            watcher->note(record);
            traps.note(record);
        });
        deliver(watcher->look(process::kernel_now_ns()));
        recorder.append_pages(batch.cpu, batch.pages);
        if (listener.pipeline != nullptr) listener.pipeline->add_pages(batch.cpu, skimmer->batch());
        release(batch.complete_before_ns);
        return {};
    });
    deliver(watcher->look(process::kernel_now_ns()));
    release(now_ns);
    if (!drained) {
        read_failed = part.incomplete = true;
        install::warn_readers(part, "tracing ended early: " + drained.error().message);
    }
    return drained;
}

void Run::Contents::deliver(const process::TaskFacts& facts) {
    if (facts.tasks.empty() && facts.mappings.empty()) return;
    recorder.append_facts(facts);
    if (listener.pipeline == nullptr) return;
    listener.pipeline->add_tasks(facts.tasks);
    listener.pipeline->add_mappings(facts.mappings);
}

Result<> Run::Contents::stop(std::span<const model::RowIndex> rows, const std::string& reason) {
    return install::stop_rows(*session, part, rows, reason, [this]() -> Result<> {
        meter->update();
        TRY(skimmer->update(part));
        recorder.save(part);
        return listener.pipeline != nullptr ? listener.pipeline->update() : Result<>();
    });
}

void Run::Contents::end_early(const Diagnostic& cause) {
    must_end = part.incomplete = true;
    alert("tracing ended early: " + cause.message);
}

void Run::Contents::leave_overwritten_files() {
    std::vector<std::uint32_t> binaries = guard->find_overwritten();
    std::erase_if(binaries, [this](std::uint32_t binary) { return overwritten.contains(binary); });
    if (binaries.empty()) return;
    std::vector<model::RowIndex> rows = install::rows_counting(part);
    std::erase_if(rows, [&](model::RowIndex row) {
        return std::ranges::count(binaries, part.plan.rows[row].binary) == 0;
    });
    const Result<> stopped = stop(rows, "its binary was overwritten");
    for (const std::uint32_t binary : binaries) {
        overwritten.insert(binary);
        if (stopped) guard->release(binary);
        alert(part.plan.binaries[binary].path +
              " was opened to be overwritten, so its probes were taken out and later calls are not "
              "counted; start a new run for the new file");
    }
    if (!stopped) end_early(stopped.error());
    must_end |= !tracees->is_command() && overwritten.size() == part.plan.binaries.size();
}

// A stopped process cannot take its probes out for a writer. Its lease would keep the writer
// waiting, and everybody from running the file, until the kernel lost patience and let the write go
// ahead under the probes. So the probes are disabled, and the leases given up, for as long as it is
// stopped.
void Run::Contents::obey_suspension() {
    if (must_end || !held_suspension->is_pending()) return;
    const Result<> disabled = session->instance().disable(session->group(), "*");
    if (!disabled) return end_early(disabled.error());
    part.incomplete = true;
    part.pauses_ns.push_back(process::kernel_now_ns());
    alert("the probes were disabled while uprobe-count was suspended, so calls are missing");
    recorder.save(part);
    guard->give_up_leases();

    held_suspension->let_through();

    leave_overwritten_files();
    if (must_end) return;
    if (const Result<> enabled = install::enable_again(*session, part); !enabled) {
        end_early(enabled.error());
    }
    meter->restart_window(process::kernel_now_ns());
}

void Run::Contents::keep_to_budget() {
    const std::vector<model::RowIndex> rows = meter->review(process::kernel_now_ns());
    if (rows.empty()) return;
    const Result<> stopped = stop(rows, "over the overhead budget");
    if (!stopped) {
        listener.warn(stopped.take_error().note("so the overhead stays above --max-overhead"));
    }
    // What piled up meanwhile would count against the probes that are left.
    (void)drain();
    meter->restart_window(process::kernel_now_ns());
}

void Run::Contents::direct_sampler() {
    if (!sampler) return;
    // Its trial sites go with the first generation. Its thread must stay, or one of the program's
    // could get the id whose records are ignored.
    if (part.generations.front().disabled_ns) return sampler->visit({});
    if (auto cpus = meter->busy_cpus(process::kernel_now_ns())) sampler->visit(*std::move(cpus));
}

void Run::Contents::alert(std::string warning) {
    if (std::ranges::count(part.warnings, warning) != 0) return;
    if (listener.alert) listener.alert({.message = warning});
    install::warn_readers(part, std::move(warning));
}

void Run::Contents::note_what_was_missed() {
    if (!must_end && !install::is_undisturbed(*session, part)) {
        install::mark_incomplete(
            part, "something else disabled or removed these probes while they were in use");
    }
    (void)session->instance().set_recording(false);
    if (!read_failed) (void)drain();
    part.end_ns = process::kernel_now_ns();
    part.lost_events = session->instance().lost_events();

    const bool saw_every_start =
        tracees->is_command() ? was_ptraced && watcher->execs() <= 1 : watcher->execs() == 0;
    for (const process::ShadowedSemaphore& semaphore : semaphores) {
        if (!saw_every_start)
            install::mark_incomplete(part, process::describe(semaphore, part.plan));
    }
    if (std::optional<std::string> trap = explain_trap()) {
        has_explained_trap = part.incomplete = true;
        alert(*std::move(trap));
    }
}

std::optional<std::string> Run::Contents::explain_trap() {
    const bool has_failed = tracees->status() != 0;
    return traps.explain(part, tracees->fatal_signal(), has_failed);
}

void Run::Contents::note_what_changed() {
    for (std::uint32_t index = 0; index < part.plan.binaries.size(); ++index) {
        if (overwritten.contains(index)) continue;
        const model::ProbedBinary& binary = part.plan.binaries[index];
        // A way in through /proc ends with the process that it goes through.
        if (binary.open_path != binary.path) continue;
        const install::FileFate fate = install::FileChecker(binary).fate();
        if (fate != install::FileFate::intact && fate != install::FileFate::deleted) {
            install::warn_readers(part, install::describe(fate, binary));
        }
    }
    const std::size_t outliving = tracees->has_ended() ? watcher->count_descendants() : 0;
    if (outliving > 0) {
        install::warn_readers(
            part, fmt::format("the traced program left {} running, whose later calls are "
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
    if (std::optional<Diagnostic> slowed = contents_->meter->slowdown_warning()) {
        advice.push_back(*std::move(slowed));
    }
    return advice;
}

bool Run::has_failed() const {
    return contents_->read_failed || contents_->recorder.has_failed();
}

const std::string& Run::recorded_part() const {
    return contents_->recorder.whole_part_directory();
}

bool Run::claim(const std::string& name) {
    Result<Descriptor> lock = contents_->tracefs.try_lock(name);
    if (!lock || !*lock) return false;
    contents_->claims.push_back(*std::move(lock));
    return true;
}

Result<> Run::remove_probes() {
    contents_->reader.reset();
    const Result<> removed = contents_->session->release();
    contents_->guard.reset();
    contents_->held_suspension.reset();
    if (removed) return {};
    return removed.take_error().hint("once that is over, remove what is left: uprobe-count clean");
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
