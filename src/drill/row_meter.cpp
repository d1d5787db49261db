#include "row_meter.hpp"

#include <algorithm>
#include <utility>

namespace upc::drill {

Spent& Spent::operator+=(const Spent& more) {
    time_ns += more.time_ns;
    resolved_ns += more.resolved_ns;
    blocked_ns += more.blocked_ns;
    waiting_ns += more.waiting_ns;
    calls += more.calls;
    short_calls += more.short_calls;
    untimed_calls += more.untimed_calls;
    has_split |= more.has_split;
    return *this;
}

Result<> RowMeter::begin_part(const pairing::PartState& state) {
    begin_ns_ = now_ns_ = state.part->origin.start_ns;
    return {};
}

void RowMeter::on_entry(const pairing::Call& call) {
    if (call.parent_id != 0) sighted_.insert(call.parent_id);
    if (call.depth == 0 && call.thread->pid) processes_.insert(*call.thread->pid);
}

void RowMeter::on_call(const pairing::Call& call) {
    if (call.timed()) {
        add(call);
    } else if (call.outcome == pairing::Call::Outcome::hit) {
        looping_.insert(call.thread_key());
    } else if (call.outcome == pairing::Call::Outcome::abandoned) {
        ++current_.rows[call.row].untimed_calls;
    }
    open_.erase(call.id);
    sighted_.erase(call.id);
}

bool RowMeter::add(const pairing::Call& call) {
    const auto known = open_.find(call.id);
    const Progress before = known != open_.end() ? known->second : Progress();
    const bool is_sighted =
        before.is_sighted || call.time_ns >= sighted_from_ns_ || sighted_.contains(call.id);
    // It lies inside another call of its row, which has this time too.
    if (call.claims != nullptr) return true;

    const pairing::OffCpu whole = call.off_cpu.value_or(pairing::OffCpu());
    const auto gain = [](std::uint64_t now, std::uint64_t then) {
        return static_cast<double>(now - std::min(now, then));
    };
    Spent spent{.blocked_ns = gain(whole.blocked_ns, before.off_cpu.blocked_ns),
                .waiting_ns = gain(whole.waiting_ns, before.off_cpu.waiting_ns),
                .calls = call.timed() ? 1U : 0U,
                .has_split = call.off_cpu.has_value()};
    spent.time_ns =
        static_cast<double>(call.duration.corrected_ns - before.duration_ns) - spent.waiting_ns;
    // A million errors of a tenth of a hit would outweigh the real work.
    const std::uint64_t noise_ns =
        std::max(2 * call.resolution_ns.value_or(0), call.duration.correction_ns());
    const bool is_short =
        call.duration.corrected_ns < static_cast<std::int64_t>(noise_ns + whole.waiting_ns);
    spent.resolved_ns = is_short ? 0 : spent.time_ns;
    spent.short_calls = is_short ? spent.calls : 0;
    current_.rows[call.row] += spent;
    if (is_sighted) current_.sighted[call.row] += spent;
    return is_sighted;
}

Interval RowMeter::take(pairing::Pipeline& pipeline) {
    pipeline.visit_open_calls(now_ns_, [this](const pairing::Call& call) {
        const bool is_sighted = add(call);
        open_[call.id] = {call.duration.corrected_ns, call.off_cpu.value_or(pairing::OffCpu()),
                          is_sighted};
        if (is_sighted) return;
        current_.blind.push_back({call.id, call.row, call.thread->tid, call.goroutine,
                                  call.frame_address, looping_.contains(call.thread_key())});
    });
    sighted_.clear();
    current_.end_ns = now_ns_;
    current_.length_ns = now_ns_ - std::exchange(begin_ns_, now_ns_);
    return std::exchange(current_, {});
}

void RowMeter::forget_sightings() {
    sighted_from_ns_ = UINT64_MAX;
    sighted_.clear();
    looping_.clear();
    for (auto& [id, progress] : open_) progress.is_sighted = false;
}

}  // namespace upc::drill
