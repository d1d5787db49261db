// The ways in which a call ends with no exit seen: its frame is used again, its thread or process
// ends, records are lost, or room runs out.
#include <algorithm>
#include <unordered_set>

#include "pairer.hpp"

namespace upc::pairing {

// Calls that are open at a frame that is entered again never returned, unless they jumped here.
void Pairer::settle_frame(const SiteAction& step, ProbeHit hit, const FrameKey& frame) {
    const std::vector<model::Site>& sites = state_.part->plan.sites;
    for (OpenCall* next = open_.candidates(frame); next != nullptr;) {
        OpenCall& earlier = *std::exchange(next, next->next);
        if (earlier.frame != frame) continue;
        const model::Action& began = sites[earlier.entry.site].actions[earlier.entry.action];
        const model::Action& begins = sites[hit.record.site->index].actions[step.action];
        if (earlier.row == step.row ||
            !std::ranges::binary_search(began.continues_in, begins.function)) {
            give_up(earlier, Call::Outcome::abandoned);
        }
    }
}

void Pairer::give_up(OpenCall& open, Call::Outcome outcome) {
    // The bottom of a stack can go without disturbing the rest, which matters in a deep recursion.
    const bool is_bottom = open.below.get() == nullptr && open.call_stack->top != &open;
    if (outcome != Call::Outcome::evicted || !is_bottom) park(open);
    if (!open.hidden) {
        const ThreadState* const thread = threads_.find(open.tid);
        const Thread gone{.tid = open.tid};
        describe(open, thread != nullptr ? thread->identity : gone, outcome);
        if (call_.never_ended()) {
            state_.with_unseen_ends.insert(call_.row);
            if (!selector_.selection().unfinished && !selector_.accepts_from_entry(call_))
                state_.with_undecided_calls.insert(call_.row);
            if (open.time_ns < table_.rows[open.row].return_probe_renewed_ns) {
                call_.outcome = Call::Outcome::disturbed;
                if (selector_.selection().unfinished) state_.with_undecided_calls.insert(call_.row);
            }
        }
        deliver();
    }
    remove(open);
}

// A quarter at a time, so that the search is rare. Parked calls go first: most will never return.
void Pairer::evict() {
    std::vector<OpenCall*> calls = open_.all();
    std::ranges::reverse(calls);
    const auto unparked = std::ranges::stable_partition(calls, &OpenCall::parked);
    const std::size_t parked = calls.size() - unparked.size();
    const std::size_t quarter = calls.size() / 4 + 1;
    calls.resize(parked > quarter / 4 ? std::min(parked, quarter) : quarter);
    for (OpenCall* call : calls) give_up(*call, Call::Outcome::evicted);
}

void Pairer::begin_gap(std::uint32_t cpu) {
    ++open_gaps_;
    if (walker_ != nullptr) walker_->on_gap();
    end_all(Call::Outcome::lost);
    // The entry that such a jump led to may be lost, and it must not cancel a later one.
    const auto forget_jumps = [cpu](CallStack& call_stack) {
        std::erase_if(call_stack.jumps, [cpu](const PendingJump& jump) { return jump.cpu == cpu; });
    };
    for (auto& [key, call_stack] : goroutines_) forget_jumps(call_stack);
    for (auto& [tid, thread] : threads_.all()) {
        forget_jumps(thread.call_stack);
        thread.activity = ThreadState::Activity::running;
    }
}

void Pairer::end_thread(ThreadState& thread) {
    CallStack& call_stack = thread.call_stack;
    call_stack.jumps.clear();
    while (call_stack.top != nullptr) give_up(*call_stack.top, Call::Outcome::abandoned);
    if (spans_) spans_->end_thread(call_stack);
    if (call_stack.open_calls == 0) return;
    for (OpenCall* call : open_.all()) {
        if (call->call_stack == &call_stack) give_up(*call, Call::Outcome::abandoned);
    }
}

void Pairer::end_process(std::int32_t process) {
    const auto first = goroutines_.lower_bound({process, 0});
    const auto past = goroutines_.upper_bound({process, UINT64_MAX});
    if (first == past) return;
    for (OpenCall* call : open_.all()) {
        if (call->frame.process == process && call->frame.goroutine != 0) {
            give_up(*call, Call::Outcome::abandoned);
        }
    }
    for (auto goroutine = first; spans_ && goroutine != past; ++goroutine)
        spans_->end_thread(goroutine->second);
    goroutines_.erase(first, past);
}

void Pairer::end_all(Call::Outcome outcome) {
    const std::vector<OpenCall*> calls = open_.all();
    // One whose caller has ended without it was skipped, and so were the calls inside that one.
    std::unordered_set<const OpenCall*> skipped;
    for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
        const CallLink caller = (*call)->caller;
        if (outcome == Call::Outcome::unfinished && (*call)->parked && caller.call != nullptr &&
            (caller.get() == nullptr || skipped.contains(caller.call))) {
            skipped.insert(*call);
        }
    }
    for (OpenCall* call : calls)
        give_up(*call, skipped.contains(call) ? Call::Outcome::abandoned : outcome);
    if (spans_) spans_->end_all(outcome);
}

}  // namespace upc::pairing
