// The calls that are seen in their callers: at the call instruction, and where that returns to.
//
// A function below the first level runs for other callers too, so its calls count only while a
// probed call has led to it. That call is the one whose frame and return address are the
// function's own. Merely being open would not do: an exception may have skipped it.
//
// A tail call has no return point. It ends with the call whose frame it has taken over.
#include <algorithm>

#include "pairer.hpp"
#include "uprobe-count/recording/called_pointer.hpp"

namespace upc::pairing {

const model::Action& Pairer::action_of(const SiteAction& step, ProbeHit hit) const {
    return state_.part->plan.sites[hit.record.site->index].actions[step.action];
}

// Makes the innermost call of the function that runs at this frame the top of the call stack.
Pairer::Activation Pairer::return_to(const FrameKey& frame, std::uint64_t return_address,
                                     ProbeHit hit, CallStack& call_stack) {
    park_deeper(call_stack, frame.address);
    Activation found;
    for (OpenCall* open = open_.candidates(frame); open != nullptr; open = open->next) {
        const RowRules& row = table_.rows[open->planned_row];
        if (open->frame != frame || !may_be_equal(open->return_address, return_address) ||
            hit.record.time_ns >= row.stop_ns) {
            continue;
        }
        if (found.innermost == nullptr) found.innermost = open;
        found.has_probed_call = row.is_call;
        if (row.is_call) break;
    }
    if (found.innermost != nullptr) resume(*found.innermost, call_stack);
    return found;
}

void Pairer::abandon_frame(const FrameKey& frame) {
    for (OpenCall* next = open_.candidates(frame); next != nullptr;) {
        OpenCall& earlier = *std::exchange(next, next->next);
        if (earlier.frame == frame) give_up(earlier, Call::Outcome::abandoned);
    }
}

model::RowIndex Pairer::row_of_callee(const SiteAction& step, ProbeHit hit) const {
    const model::Action& action = action_of(step, hit);
    if (!action.calls_pointer()) return step.row;
    const recording::CalledPointer pointer =
        recording::called_pointer(state_.part->plan.sites[hit.record.site->index], action,
                                  {*hit.record.layout, hit.record.bytes()});
    const auto& targets = table_.rows[step.row].targets;
    const auto target = targets.find(pointer.key());
    return target == targets.end() ? step.row : target->second;
}

void Pairer::open_call(const SiteAction& step, ProbeHit hit, const Context& context) {
    const model::CallSite& site = *action_of(step, hit).call;
    const bool is_nested = table_.rows[step.row].is_nested;
    CallStack& call_stack = context.call_stack;
    const bool is_timed = step.kind == model::Action::Kind::enter;
    const FrameKey frame = is_timed ? frame_of(step, hit, context.goroutine) : FrameKey();
    // Also for a call that does not count, whose return must not end an earlier one.
    if (is_timed && site.returns_to) {
        park_deeper(call_stack, frame.address);
        abandon_frame(frame);
    }

    Activation caller;
    std::uint64_t return_address = 0;
    if (site.caller) {
        const SiteAction of_caller{.frame = *site.caller};
        const FrameKey callers_frame = frame_of(of_caller, hit, context.goroutine);
        return_address = return_address_of(of_caller, hit);
        caller = return_to(callers_frame, return_address, hit, call_stack);
        if (!is_nested && caller.innermost == nullptr && running_row_ && open_gaps_ == 0) {
            adopt(*running_row_, {}, callers_frame, hit.thread, call_stack, hit.record.time_ns);
        }
    } else if (call_stack.top != nullptr) {
        caller.has_probed_call = table_.rows[call_stack.top->row].is_call;
    }
    if (is_nested && !caller.has_probed_call) return;
    // Without its function's own probe, nothing else clears away the last call's.
    if (is_timed && !site.returns_to && !is_nested && caller.innermost != nullptr &&
        caller.innermost->is_tail_call && caller.innermost->planned_row == step.row) {
        abandon_frame(frame);
    }

    SiteAction of_callee = step;
    of_callee.row = row_of_callee(step, hit);
    if (!is_timed || open_gaps_ != 0) {
        return count_alone(of_callee, hit, context,
                           is_timed ? Call::Outcome::lost : Call::Outcome::hit);
    }
    enter(of_callee, hit, call_stack, frame, true);
    if (site.returns_to) {
        return_address = hit.record.layout->address.number(hit.record.bytes()) +
                         (*site.returns_to - hit.record.site->address);
    }
    complete_call(*call_stack.top, step.row, !site.returns_to, return_address);
}

void Pairer::complete_call(OpenCall& open, model::RowIndex planned_row, bool is_tail_call,
                           std::uint64_t return_address) {
    open.planned_row = planned_row;
    open.is_tail_call = is_tail_call;
    open.return_address = return_address;
    if (planned_row != open.row) ++table_.rows[planned_row].open_calls;
}

// Whether a function is being entered by the probed call that is open at its frame.
bool Pairer::is_callee_of(const OpenCall& top, const SiteAction& step, ProbeHit hit) const {
    if (!table_.rows[top.row].is_call ||
        !may_be_equal(top.return_address, return_address_of(step, hit))) {
        return false;
    }
    // A tail call whose end went unseen may be left from an earlier call of the same caller.
    for (const OpenCall* open = &top; open != nullptr && open->frame == top.frame;
         open = open->below.get()) {
        if (table_.rows[open->row].is_call && !open->is_tail_call) return true;
    }
    const std::optional<model::CallEdge>& edge = state_.part->plan.rows[top.row].call;
    return std::ranges::count(edge->callees, action_of(step, hit).function) != 0;
}

void Pairer::end_with_tail_calls(OpenCall& open, const SiteAction& step, ProbeHit hit,
                                 CallStack& call_stack) {
    for (OpenCall* next = open_.candidates(open.frame); next != &open && !step.cuts_short;) {
        OpenCall& later = *std::exchange(next, next->next);
        if (!later.is_tail_call || later.frame != open.frame) continue;
        resume(later, call_stack);
        returned(later, step, hit);
    }
    resume(open, call_stack);
    returned(open, step, hit);
}

// A call begins as if the site of its row had just been hit. Null if the row has no such site.
OpenCall* Pairer::adopt(model::RowIndex row, std::optional<model::LinkAddress> returns_to,
                        const FrameKey& frame, ThreadState& thread, CallStack& call_stack,
                        std::uint64_t time_ns) {
    const model::Plan& plan = state_.part->plan;
    const std::optional<model::CallEdge>& edge = plan.rows[row].call;
    const model::RowIndex planned_row = edge ? edge->pointer_row.value_or(row) : row;
    for (const SiteRules& site : table_.sites) {
        for (const SiteAction& step : site.openings) {
            const std::optional<model::CallSite>& call =
                plan.sites[site.index].actions[step.action].call;
            if (step.row != planned_row || step.kind != model::Action::Kind::enter ||
                (call && call->returns_to != returns_to)) {
                continue;
            }
            if (!call || returns_to) abandon_frame(frame);
            const MergedRecord record{.site = &site, .time_ns = time_ns};
            enter({.kind = step.kind, .row = row, .action = step.action}, {record, thread},
                  call_stack, frame, true);
            complete_call(*call_stack.top, planned_row, call && !returns_to, 0);
            return call_stack.top;
        }
    }
    return nullptr;
}

void Pairer::adopt(const RunningCall& call, std::uint64_t time_ns) {
    if (call.row >= table_.rows.size() || open_gaps_ != 0) return;
    ThreadState& thread = threads_.get(call.tid, time_ns);
    CallStack& call_stack =
        call.goroutine != 0 ? goroutine_stack(thread.process, call.goroutine) : thread.call_stack;
    if (call.is_blocked && thread.activity == ThreadState::Activity::running) {
        thread.change_activity(ThreadState::Activity::blocked, time_ns);
    }
    // What the thread has slept so far is not this call's.
    thread.change_activity(thread.activity, time_ns);
    OpenCall* const open =
        adopt(call.row, call.returns_to, {call.frame_address, call.goroutine, thread.process},
              thread, call_stack, time_ns);
    if (open != nullptr) open->return_address = call.return_address;
}

void Pairer::visit_open_calls(std::uint64_t time_ns,
                              const std::function<void(const Call&)>& visit) {
    for (OpenCall* open : open_.all()) {
        ThreadState* const thread = threads_.find(open->tid);
        if (open->parked || open->hidden || thread == nullptr ||
            time_ns >= table_.rows[open->planned_row].stop_ns) {
            continue;
        }
        thread->change_activity(thread->activity, std::max(time_ns, thread->activity_since_ns));
        describe(*open, thread->identity, Call::Outcome::open);
        measure(*open, static_cast<std::int64_t>(time_ns - std::min(time_ns, open->time_ns)),
                open->call_stack->sums - open->at_entry);
        visit(call_);
    }
}

}  // namespace upc::pairing
