#pragma once

#include <cstdint>
#include <map>
#include <unordered_map>
#include <vector>

#include "open_calls.hpp"
#include "sequencer.hpp"
#include "site_table.hpp"
#include "threads.hpp"
#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/pairing/stack_walker.hpp"
#include "value_reader.hpp"

namespace upc::pairing {

// One probe record, known to have all the fields of its site.
struct ProbeHit {
    const MergedRecord& record;
    ThreadState& thread;

    [[nodiscard]] SiteRecord record_of(const SiteAction& step) const {
        return {record.site->index, step.action, record.layout, record.bytes()};
    }
};

// Turns probe records, in order of time, into calls.
class Pairer {
public:
    Pairer(PartState& state, SiteTable& table, ThreadTable& threads, const ValueReader& reader,
           std::vector<CallSink*> sinks);

    // Null where the part records no callers.
    void use_walker(StackWalker* walker) { walker_ = walker; }
    // `follows_gap`: it is its CPU's first record after one.
    void on_hit(const MergedRecord& record, ThreadState& thread, bool follows_gap);

    // Most calls have no probed call inside, and need never be kept open. If these two successive
    // records of the thread are such a call, it does what on_hit() would for both, and says so.
    bool take_as_leaf(const MergedRecord& entry, const MergedRecord& exit, ThreadState& thread);

    // Gaps of different CPUs may overlap. No call is paired that is open during any.
    void begin_gap(std::uint32_t cpu);
    void end_gap() { --open_gaps_; }

    void end_thread(ThreadState& thread);
    void end_process(std::int32_t process);
    void end_all(Call::Outcome outcome);

private:
    // Where a record happened.
    struct Context {
        CallStack& call_stack;
        std::uint64_t goroutine = 0;
    };

    bool take_sole_step(const SiteAction& step, ProbeHit hit);
    void take_every_step(ProbeHit hit, bool follows_gap);
    [[nodiscard]] bool applies(const SiteAction& step, ProbeHit hit) const;
    void open(const SiteAction& step, ProbeHit hit, const Context& context, bool follows_gap);
    void enter(const SiteAction& step, ProbeHit hit, CallStack& call_stack, FrameKey frame,
               bool after_tail_jump);
    void settle_frame(const SiteAction& step, ProbeHit hit, std::uint64_t address,
                      std::uint64_t goroutine);
    void leave(ProbeHit hit, const Context& context);
    void leave_out_of_order(ProbeHit hit, const Context& context);
    void returned(OpenCall& open, const SiteAction& step, ProbeHit hit);
    void count_alone(const SiteAction& step, ProbeHit hit, const Context& context,
                     Call::Outcome outcome);

    void describe(const OpenCall& open, const Thread& thread, Call::Outcome outcome);
    void describe_alone(const SiteAction& step, ProbeHit hit, const Context& context,
                        Call::Outcome outcome);
    bool deliver();
    void give_up(OpenCall& open, Call::Outcome outcome);
    void remove(OpenCall& open);
    void evict();

    CallStack& goroutine_stack(std::int32_t process, std::uint64_t goroutine);
    PathIndex path_to(const OpenCall* caller, model::RowIndex row);

    PartState& state_;
    SiteTable& table_;
    ThreadTable& threads_;
    std::vector<CallSink*> sinks_;
    std::vector<CallSink*> entry_sinks_;
    SinkNeeds needs_;
    StackWalker* walker_ = nullptr;

    OpenCalls open_;
    std::map<std::pair<std::int32_t, std::uint64_t>, CallStack> goroutines_;
    std::size_t goroutine_prune_size_ = 4096;
    std::unordered_map<std::uint64_t, PathIndex> paths_;
    std::uint64_t last_id_ = 0;
    std::uint64_t last_id_before_hit_ = 0;
    std::uint32_t open_gaps_ = 0;
    Call call_;  // the one being delivered
};

[[gnu::always_inline]] inline void Pairer::describe(const OpenCall& open, const Thread& thread,
                                                    Call::Outcome outcome) {
    call_.id = open.id;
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
    call_.off_cpu.reset();
    call_.entry = open.entry;
    call_.stack = open.stack;
    call_.exit = {};
    call_.claims = nullptr;
}

[[gnu::always_inline]] inline bool Pairer::deliver() {
    const Predicate* const filter = table_.rows[call_.row].filter.get();
    if (filter != nullptr && !filter->holds(call_)) {
        for (CallSink* sink : entry_sinks_) sink->on_withdrawn(call_.id);
        return false;
    }
    for (CallSink* sink : sinks_) sink->on_call(call_);
    return true;
}

[[gnu::always_inline]] inline void Pairer::remove(OpenCall& open) {
    if (open.crossed || !open.claims.empty()) hand_on(open);
    --open.call_stack->open_calls;
    --table_.rows[open.row].open_calls;
    open_.remove(open);
}

}  // namespace upc::pairing
