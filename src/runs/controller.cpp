#include "controller.hpp"

#include <algorithm>

#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::runs {

std::vector<int> Controller::descriptors() const {
    std::vector<int> numbers = reader_->descriptors();
    numbers.insert(numbers.end(),
                   {suspension_signals_.get(), guard_->descriptor(), costs_->descriptor()});
    return numbers;
}

bool Controller::advance() {
    leave_overwritten_files();
    obey_suspension();
    if (must_end_ || !drain()) return false;
    direct_sampler();
    if (const Result<> changed = costs_->step(); !changed) consumer_.on_warning(changed.error());
    other_tracers_.look_now_and_then(*session_, part_);
    return true;
}

Result<> Controller::drain() {
    const std::uint64_t now_ns = process::kernel_now_ns();
    Result<> drained = reader_->drain(now_ns, [&](const tracefs::CpuPages& batch) -> Result<> {
        skimmer_->skim(batch.pages, [&](const recording::EventRecord& record) {
            if (part_.cost_sampling && record.tid() == part_.cost_sampling->tid) return;
            if (record.tag()) return costs_->count_record(batch.cpu, record);
            consumer_.on_kernel_event(record);
        });
        costs_->count_losses(batch.cpu, skimmer_->batch());
        TRY(costs_->publish_new_rows());
        consumer_.on_pages(batch.cpu, skimmer_->batch());
        consumer_.on_progress(batch.complete_before_ns);
        return {};
    });
    consumer_.on_progress(now_ns);
    if (!drained) {
        read_failed_ = true;
        install::mark_incomplete(part_, "tracing ended early: " + drained.error().message);
    }
    return drained;
}

Result<> Controller::publish() {
    TRY(skimmer_->update(part_));
    return consumer_.on_part_changed();
}

void Controller::end_early(const Diagnostic& cause) {
    must_end_ = part_.incomplete = true;
    alert("tracing ended early: " + cause.message);
}

void Controller::leave_overwritten_files() {
    std::vector<std::uint32_t> binaries = guard_->find_overwritten();
    std::erase_if(binaries, [this](std::uint32_t binary) { return overwritten_.contains(binary); });
    if (binaries.empty()) return;
    std::vector<model::RowIndex> rows = install::rows_counting(part_);
    std::erase_if(rows, [&](model::RowIndex row) {
        return std::ranges::count(binaries, part_.plan.rows[row].binary) == 0;
    });
    const Result<> stopped = costs_->stop(rows, "its binary was overwritten");
    for (const std::uint32_t binary : binaries) {
        overwritten_.insert(binary);
        if (stopped) guard_->release(binary);
        alert(part_.plan.binaries[binary].path +
              " was opened to be overwritten, so its probes were taken out and later calls are not "
              "counted; start a new run for the new file");
    }
    if (!stopped) end_early(stopped.error());
    must_end_ |= !request_.launch && overwritten_.size() == part_.plan.binaries.size();
}

// A stopped process cannot take its probes out for a writer. Its lease would keep the writer
// waiting, and everybody from running the file, until the kernel lost patience and let the write go
// ahead under the probes. So the probes are disabled, and the leases given up, for as long as it is
// stopped.
void Controller::obey_suspension() {
    if (must_end_ || !held_suspension_->is_pending()) return;
    const Result<> disabled = session_->disable_all();
    if (!disabled) return end_early(disabled.error());
    part_.incomplete = true;
    part_.pauses_ns.push_back(process::kernel_now_ns());
    alert("the probes were disabled while uprobe-count was suspended, so calls are missing");
    (void)publish();
    guard_->give_up_leases();

    held_suspension_->let_through();

    leave_overwritten_files();
    if (must_end_) return;
    if (const Result<> enabled = install::enable_again(*session_, part_); !enabled) {
        end_early(enabled.error());
    }
    costs_->meter().restart_window(process::kernel_now_ns());
}

void Controller::direct_sampler() {
    if (!sampler_) return;
    // Its trial sites go with the first generation. Its thread must stay, or one of the program's
    // could get the id whose records are ignored.
    if (part_.generations.front().disabled_ns) return sampler_->visit({});
    if (auto cpus = costs_->meter().busy_cpus(process::kernel_now_ns()))
        sampler_->visit(*std::move(cpus));
}

void Controller::inspect() {
    leave_overwritten_files();
    other_tracers_.look(*session_, part_);
    if (!must_end_ && !install::is_undisturbed(*session_, part_)) {
        install::mark_incomplete(
            part_, "something else disabled or removed these probes while they were in use");
    }
    for (std::uint32_t index = 0; index < part_.plan.binaries.size(); ++index) {
        if (overwritten_.contains(index)) continue;
        const model::ProbedBinary& binary = part_.plan.binaries[index];
        // A way in through /proc ends with the process that it goes through.
        if (binary.open_path != binary.path) continue;
        const install::FileFate fate = install::FileChecker(binary).fate();
        if (fate != install::FileFate::intact && fate != install::FileFate::deleted) {
            install::warn_readers(part_, install::describe(fate, binary));
        }
    }
}

void Controller::finish() {
    inspect();
    (void)session_->instance().set_recording(false);
    if (!read_failed_) (void)drain();
    part_.end_ns = process::kernel_now_ns();
    part_.lost_events = session_->instance().lost_events();
    sampler_.reset();
}

Result<> Controller::remove_probes() {
    reader_.reset();
    const Result<> removed = session_->release();
    guard_.reset();
    held_suspension_.reset();
    if (removed) return {};
    return removed.take_error().hint("once that is over, remove what is left: uprobe-count clean");
}

std::optional<Diagnostic> Controller::slowdown_warning() const {
    return costs_->meter().slowdown_warning();
}

}  // namespace upc::runs
