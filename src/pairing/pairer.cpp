// An exit belongs to the open call of its row at the same frame address in the same process. Order
// alone would do for a program that only calls and returns. It fails for exceptions and longjmp,
// which skip exits, and for fibers and signal stacks, which interleave them.
//
// The two look alike: a record arrives from a frame above calls that are still open. So such calls
// are parked, not dropped. One ends untimed only when its frame is used again, its thread ends, or
// room runs out; if its exit comes first, on whichever thread, it is timed.
//
// Self time needs no knowledge of which calls will return. Each call stack sums the self time of
// the calls that returned on it, and what that sum gained during a call is its children's time.
// Only a call that was crossed (parked, or ended around a parked one) may overlap another without
// lying inside it, so its self time goes to its caller alone instead.
#include "pairer.hpp"

#include <algorithm>

#include "disturbance.hpp"

namespace upc::pairing {
namespace {

using ActionKind = model::Action::Kind;
using Outcome = Call::Outcome;

// A cycle of more probed functions than this is not seen as recursion.
constexpr std::size_t max_recursion_search = 4096;

// Where the site's file has an address of the process.
model::LinkAddress in_file(std::uint64_t address, const MergedRecord& record) {
    return record.site->address + (address - record.layout->address.number(record.bytes()));
}

std::uint64_t row_bit(model::RowIndex row) {
    return std::uint64_t{1} << row % 64;
}

OpenCall* nearest_of_row(OpenCall* call, model::RowIndex row) {
    for (std::size_t left = max_recursion_search; left > 0; --left, call = call->below.get()) {
        if (call == nullptr || (call->row_bits & row_bit(row)) == 0) break;
        if (call->row == row) return call;
    }
    return nullptr;
}

std::uint32_t depth_inside(const OpenCall* caller) {
    return caller == nullptr ? 0 : caller->depth + (caller->hidden ? 0 : 1);
}

std::uint64_t parent_id_inside(const OpenCall* caller) {
    return caller == nullptr ? 0 : caller->hidden ? caller->parent_id : caller->id;
}

// `enter` if no jump led here.
ActionKind take_jump(CallStack& call_stack, model::RowIndex row) {
    const auto jump = std::ranges::find(call_stack.jumps, row, &PendingJump::row);
    if (jump == call_stack.jumps.end()) return ActionKind::enter;
    const ActionKind kind = jump->kind;
    call_stack.jumps.erase(jump);
    return kind;
}

}  // namespace

Pairer::Pairer(PartState& state, SiteTable& table, ThreadTable& threads, const ValueReader& reader,
               const Consumers& consumers)
    : state_(state),
      table_(table),
      threads_(threads),
      selector_(consumers.selector),
      sinks_(consumers.sinks),
      needs_{.values = selector_.has_condition()} {
    call_.reader = &reader;
    for (CallSink* sink : sinks_) {
        const SinkNeeds needs = sink->needs();
        if (needs.entries) entry_sinks_.push_back(sink);
        needs_.values |= needs.values;

        needs_.paths |= needs.paths;
    }
    state_.paths.assign(1, {});
}

Pairer::Context Pairer::context_of(ProbeHit hit) {
    const SiteRules& site = *hit.record.site;
    const std::uint64_t goroutine =
        site.goroutine_field ? hit.record.field(*site.goroutine_field) : 0;
    return {goroutine != 0 ? goroutine_stack(hit.thread.process, goroutine) : hit.thread.call_stack,
            goroutine};
}

void Pairer::on_hit(const MergedRecord& record, ThreadState& thread, bool follows_gap) {
    const ProbeHit hit{record, thread};
    const SiteRules& site = *hit.record.site;
    const Context context = context_of(hit);
    if (walker_ != nullptr) {
        walker_->on_probe({site.index, 0, hit.record.layout, hit.record.bytes()},
                          hit.thread.identity, hit.thread.process, hit.record.time_ns);
    }
    if (spans_) spans_->advance(record.time_ns);
    RunningSums& sums = context.call_stack.sums;
    sums.cost_ns += hit.record.cost.before_ns;
    last_id_before_hit_ = last_id_;
    thread.last_hit_ns = record.time_ns;
    if (!site.returns.empty()) leave(site.returns, hit, context);
    if (!site.bypasses.empty()) leave_out_of_order(site.bypasses, hit, context);
    for (const SiteAction& step : site.openings) {
        if (applies(step, hit)) open(step, hit, context, follows_gap);
    }
    if (!site.leaves.empty()) leave(site.leaves, hit, context);
    sums.cost_ns += hit.record.cost.after_ns;
}

// The program did not run between the two records, so that time is what the second cost. Much more
// of it is an interrupt, which is never taken out.
void Pairer::on_second_copy(const MergedRecord& record, ThreadState& thread) {
    const std::uint64_t since_ns =
        record.time_ns - std::exchange(thread.last_hit_ns, record.time_ns);
    context_of({record, thread}).call_stack.sums.cost_ns +=
        std::min(since_ns, 2 * record.cost.total_ns());
}

bool Pairer::is_exit_of(const OpenCall& open, const SiteAction& step, ProbeHit hit,
                        const FrameKey& frame) const {
    if (open.planned_row != step.row || open.frame != frame) return false;
    if (step.return_point || step.cuts_short) return ends_here(open, step, hit);
    return may_be_equal(open.return_address, return_address_of(step, hit));
}

// For the steps whose meaning depends on where the call returns to.
bool Pairer::ends_here(const OpenCall& open, const SiteAction& step, ProbeHit hit) const {
    const RowRules& row = table_.rows[open.row];
    const model::LinkAddress returns_to = in_file(open.return_address, hit.record);
    if (!step.return_point) {
        if (!may_be_equal(open.return_address, return_address_of(step, hit))) return false;
        const auto point = row.return_points.find(returns_to);
        return point == row.return_points.end() || point->second > hit.record.time_ns;
    }
    const bool is_same = open.return_address == 0 || returns_to == step.return_point->address;
    if (step.kind == ActionKind::bypass) return is_same;
    if (!step.return_point->is_shared) return is_same || is_unknown(open.return_address);
    return is_same && open.time_ns >= hit.record.site->enabled_ns &&
           hit.record.time_ns < row.stop_sharing_ns;
}

bool Pairer::applies(const SiteAction& step, ProbeHit hit) const {
    if (hit.record.time_ns >= table_.rows[step.row].stop_ns) return false;
    return !step.condition ||
           table_.machine->condition_holds(step.condition->code,
                                           hit.record.field(step.condition->tested_field));
}

void Pairer::open(const SiteAction& step, ProbeHit hit, const Context& context, bool follows_gap) {
    if (step.is_call) return open_call(step, hit, context);
    const ActionKind jump = context.call_stack.jumps.empty()
                                ? ActionKind::enter
                                : take_jump(context.call_stack, step.row);
    if (step.kind == ActionKind::loop_back || step.kind == ActionKind::tail_jump) {
        context.call_stack.jumps.push_back({step.row, step.kind, hit.record.cpu});
        return;
    }
    const RowRules& row = table_.rows[step.row];
    // The record before this one is lost, and may have been the jump back. Counting the entry could
    // make `calls` too high, where loss is said to make it too low.
    if (jump == ActionKind::loop_back || (follows_gap && row.has_loop)) return;

    if (step.kind == ActionKind::hit) {
        count_alone(step, hit, context, Outcome::hit);
    } else if (open_gaps_ == 0) {
        const FrameKey frame = frame_of(step, hit, context.goroutine);
        const OpenCall* const top = context.call_stack.top;
        enter(step, hit, context.call_stack, frame,
              jump == ActionKind::tail_jump ||
                  (top != nullptr && top->frame == frame && is_callee_of(*top, step, hit)));
    } else if (!row.counts_returns) {
        count_alone(step, hit, context, Outcome::lost);
    }
}

void Pairer::enter(const SiteAction& step, ProbeHit hit, CallStack& call_stack,
                   const FrameKey& frame, bool after_tail_jump) {
    if (call_stack.top != nullptr && call_stack.top->frame.address < frame.address) {
        park_deeper(call_stack, frame.address);
    }
    if (!after_tail_jump && open_.candidates(frame) != nullptr) settle_frame(step, hit, frame);
    if (open_.full()) evict();

    RowRules& row = table_.rows[step.row];
    // Before the call, which so lies inside a span that it begins and outside one that it ends.
    if (spans_ && !row.counts_returns && spans_->has_end_at(step.row)) {
        describe_hit(step, hit, {call_stack, frame.goroutine}, Outcome::open);
        pass_to_spans(hit, call_stack, false);
    }
    OpenCall* const caller = call_stack.top;
    OpenCall& open = open_.add(++last_id_, frame);
    open.row = open.planned_row = step.row;
    open.is_tail_call = false;
    open.parked = false;
    open.crossed = false;
    open.hidden = row.counts_returns;
    open.return_address = return_address_of(step, hit);
    open.call_stack = &call_stack;
    open.below = CallLink::to(caller);
    open.caller = CallLink::to(caller);
    open.outer = CallLink::to(row.open_calls == 0 ? nullptr : nearest_of_row(caller, step.row));
    open.row_bits = (caller == nullptr ? 0 : caller->row_bits) | row_bit(step.row);
    open.time_ns = hit.record.time_ns;
    open.tid = hit.thread.identity.tid;
    open.cpu = hit.record.cpu;
    open.depth = depth_inside(caller);
    open.parent_id = parent_id_inside(caller);
    open.path = 0;
    if (needs_.paths && !open.hidden) open.path = path_to(call_stack, step.row);
    open.at_entry = call_stack.sums;
    open.handed = {};
    open.handed_on = {};
    open.entry.site = hit.record.site->index;
    open.entry.action = step.action;
    open.entry.layout = nullptr;
    open.entry.bytes = {};
    open.stack = walker_ == nullptr ? nullptr : walker_->stack_of(step.action);
    if (step.has_values && (needs_.values || row.filter)) {
        open_.keep_record(open, hit.record_of(step));
    }
    call_stack.top = &open;
    ++call_stack.open_calls;
    ++row.open_calls;

    if (entry_sinks_.empty() || open.hidden) return;
    describe(open, hit.thread.identity, Outcome::open);
    for (CallSink* sink : entry_sinks_) sink->on_entry(call_);
}

void Pairer::leave(std::span<const SiteAction> steps, ProbeHit hit, const Context& context) {
    // First from the top of the stack down, which is all that a well-nested program needs.
    bool any = false;
    for (bool again = true; again && context.call_stack.top != nullptr;) {
        again = false;
        for (const SiteAction& step : steps) {
            OpenCall* top = context.call_stack.top;
            while (top != nullptr && top->is_tail_call) top = top->below.get();
            if (top == nullptr || top->planned_row != step.row || !applies(step, hit)) continue;
            const FrameKey frame = frame_of(step, hit, context.goroutine);
            if (!is_exit_of(*top, step, hit, frame)) continue;
            top == context.call_stack.top
                ? returned(*top, step, hit)
                : end_with_tail_calls(*top, step, hit, context.call_stack);
            again = context.call_stack.top != nullptr && context.call_stack.top->frame == frame;
            any = true;
        }
    }
    // Calls at one frame are parked together, so with one found on the stack, none is elsewhere.
    if (!any || steps.size() > 1) leave_out_of_order(steps, hit, context);
}

void Pairer::leave_out_of_order(std::span<const SiteAction> steps, ProbeHit hit,
                                const Context& context) {
    for (const SiteAction& step : steps) {
        if (table_.rows[step.row].open_calls == 0 || !applies(step, hit)) continue;
        const FrameKey frame = frame_of(step, hit, context.goroutine);
        for (OpenCall* next = open_.candidates(frame); next != nullptr;) {
            OpenCall& open = *std::exchange(next, next->next);
            if (!is_exit_of(open, step, hit, frame)) continue;
            if (step.kind == ActionKind::bypass) {
                give_up(open, Outcome::abandoned);
                continue;
            }
            end_with_tail_calls(open, step, hit, context.call_stack);
        }
    }
}

void Pairer::returned(OpenCall& open, const SiteAction& step, ProbeHit hit) {
    CallStack& call_stack = *open.call_stack;
    call_stack.top = open.below.get();
    // Where entry and exit are one instruction, the function's work lies before both.
    const bool untimed = open.hidden || (open.id > last_id_before_hit_ && !step.condition);
    describe(open, hit.thread.identity, untimed ? Outcome::hit : Outcome::returned);
    call_.exit = hit.record_of(step);
    call_.exit_cpu = hit.record.cpu;
    if (open.hidden) {
        call_.id = ++last_id_;
        call_.time_ns = hit.record.time_ns;
        call_.cpu = hit.record.cpu;
        if (needs_.paths) call_.path = path_to(call_stack, step.row);
    }
    if (untimed) {
        deliver();
        if (spans_ && !step.cuts_short) pass_to_spans(hit, call_stack, true);
        return remove(open);
    }
    const RunningSums inside = call_stack.sums - open.at_entry;
    const auto raw_ns =
        static_cast<std::int64_t>(hit.record.time_ns - std::min(hit.record.time_ns, open.time_ns));
    if (step.cuts_short) state_.partly_timed.insert(open.row);
    if (was_disturbed(*state_.part, open.time_ns, raw_ns, inside.cost_ns,
                      table_.rows[open.row].longest_sound_ns)) {
        state_.partly_timed.insert(open.row);
        call_.outcome = Outcome::disturbed;
        deliver();
        if (spans_ && !step.cuts_short) pass_to_spans(hit, call_stack, true);
        return remove(open);
    }
    measure(open, raw_ns, inside);
    // A call that its filter rejects is as if it were not probed: its time stays its caller's own.
    const bool counts = deliver();
    if (counts) (open.crossed ? open.handed : call_stack.sums.covered) += call_.self;
    if (spans_) {
        if (counts) spans_->cover(call_, call_stack);
        if (!step.cuts_short) pass_to_spans(hit, call_stack, true);
    }
    remove(open);
}

// Gives `call_` its times.
void Pairer::measure(OpenCall& open, std::int64_t raw_ns, const RunningSums& inside) {
    call_.duration =
        Elapsed{raw_ns, raw_ns} - Elapsed{0, static_cast<std::int64_t>(inside.cost_ns)};
    call_.self = call_.duration - inside.covered - open.handed;
    if (call_.self.raw_ns < 0) call_.self = {};
    if (const auto& calibration = state_.part->calibration) {
        call_.resolution_ns = calibration->resolution_after(call_.duration.correction_ns());
    }
    if (state_.has_scheduler_events && open.frame.goroutine == 0) call_.off_cpu = inside.off_cpu;
    if (open.outer.call != nullptr || !open.claims.empty()) call_.claims = &open.claims;
}

void Pairer::count_alone(const SiteAction& step, ProbeHit hit, const Context& context,
                         Outcome outcome) {
    describe_hit(step, hit, context, outcome);
    call_.id = ++last_id_;
    if (needs_.paths) call_.path = path_to(context.call_stack, step.row);
    deliver();
    if (spans_) pass_to_spans(hit, context.call_stack, false);
}

void Pairer::describe_hit(const SiteAction& step, ProbeHit hit, const Context& context,
                          Outcome outcome) {
    const OpenCall* const caller = context.call_stack.top;
    call_ = {.parent_id = parent_id_inside(caller),
             .row = step.row,
             .outcome = outcome,
             .thread = &hit.thread.identity,
             .goroutine = context.goroutine,
             .cpu = hit.record.cpu,
             .depth = depth_inside(caller),
             .time_ns = hit.record.time_ns,
             .entry = hit.record_of(step),
             .stack = walker_ == nullptr ? nullptr : walker_->stack_of(step.action),
             .reader = call_.reader};
}

void Pairer::describe(const OpenCall& open, const Thread& thread, Call::Outcome outcome) {
    call_.id = open.id;
    call_.parent_id = open.parent_id;
    call_.row = open.row;
    call_.announced = !open.hidden;
    call_.outcome = outcome;
    call_.thread = &thread;
    call_.goroutine = open.frame.goroutine;
    call_.cpu = open.cpu;
    call_.depth = open.depth;
    call_.path = open.path;
    call_.time_ns = open.time_ns;
    call_.frame_address = open.frame.address;
    call_.duration = {};
    call_.self = {};
    call_.resolution_ns.reset();
    call_.off_cpu.reset();
    call_.entry = open.entry;
    call_.stack = open.stack;
    call_.exit = {};
    call_.claims = nullptr;
}

// False if the filter of its row rejects the call.
bool Pairer::deliver(const Call& call) {
    const CallExpression* const filter = table_.rows[call.row].filter.get();
    if (filter != nullptr && !filter->holds(call)) {
        for (CallSink* sink : entry_sinks_) sink->on_withdrawn(call.id);
        return false;
    }
    const bool selected = selector_.accepts(call);
    for (CallSink* sink : sinks_) selected ? sink->on_call(call) : sink->on_unselected(call);
    return true;
}

void Pairer::remove(OpenCall& open) {
    if (open.crossed || !open.claims.empty()) hand_on(open);
    --open.call_stack->open_calls;
    --table_.rows[open.row].open_calls;
    if (open.planned_row != open.row) --table_.rows[open.planned_row].open_calls;
    open_.remove(open);
}

CallStack& Pairer::goroutine_stack(std::int32_t process, std::uint64_t goroutine) {
    if (goroutines_.size() >= goroutine_prune_size_) {
        std::erase_if(goroutines_, [](const auto& entry) { return entry.second.is_idle(); });
        goroutine_prune_size_ = std::max(goroutine_prune_size_, 2 * goroutines_.size());
    }
    return goroutines_[{process, goroutine}];
}

PathIndex Pairer::path_to(const CallStack& call_stack, model::RowIndex row) {
    const OpenCall* caller = call_stack.top;
    while (caller != nullptr && caller->hidden) caller = caller->below.get();
    if (caller != nullptr && caller->path == 0) return 0;
    return path_below(caller != nullptr ? caller->path : SpanPairer::path_around(call_stack), row);
}

PathIndex Pairer::path_below(PathIndex parent, model::RowIndex row) {
    const std::uint64_t key = std::uint64_t{parent} << 32U | row;
    if (const auto known = paths_.find(key); known != paths_.end()) return known->second;
    if (state_.paths.size() >= max_paths) return 0;
    state_.paths.push_back({parent, row});
    return paths_[key] = state_.paths.size() - 1;
}

}  // namespace upc::pairing
