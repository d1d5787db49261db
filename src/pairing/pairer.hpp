#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "open_calls.hpp"
#include "sequencer.hpp"
#include "site_table.hpp"
#include "span_pairer.hpp"
#include "threads.hpp"
#include "uprobe-count/pairing/pipeline.hpp"
#include "value_reader.hpp"

namespace upc::pairing {

struct StoredState;

// One probe record, known to have all the fields of its site.
struct ProbeHit {
    const MergedRecord& record;
    ThreadState& thread;

    [[nodiscard]] SiteRecord record_of(const SiteAction& step) const {
        return {record.site->index, step.action, record.layout, record.bytes()};
    }
};

inline FrameKey frame_of(const SiteAction& step, ProbeHit hit, std::uint64_t goroutine) {
    std::uint64_t address = hit.record.field(step.frame.field) + step.frame.offset;
    // Less one, so that a frame at the very top does not wrap round and look the deepest.
    if (step.frame.stack_top_field) address -= hit.record.field(*step.frame.stack_top_field) + 1;
    return {address, goroutine, hit.thread.process};
}

inline std::uint64_t return_address_of(const SiteAction& step, ProbeHit hit) {
    if (!step.frame.return_address_field) return 0;
    return hit.record.field(*step.frame.return_address_field) & ~hit.record.site->signature_mask;
}

// Under an r: it is the kernel's trampoline, the start of a page. 0 stands for one not recorded.
inline bool is_unknown(std::uint64_t return_address) {
    return return_address % 4096 == 0;
}

inline bool may_be_equal(std::uint64_t return_address, std::uint64_t other) {
    return return_address == other || is_unknown(return_address) || is_unknown(other);
}

// Turns probe records, in order of time, into calls.
class Pairer {
public:
    Pairer(PartState& state, SiteTable& table, ThreadTable& threads, const ValueReader& reader,
           const Consumers& consumers);

    // Null where the part records no callers.
    void use_walker(StackWalker* walker) { walker_ = walker; }
    // After the part has changed.
    void update_spans();
    // Null where the part has none.
    [[nodiscard]] SpanPairer* spans() const { return spans_.get(); }
    // `follows_gap`: it is its CPU's first record after one.
    void on_hit(const MergedRecord& record, ThreadState& thread, bool follows_gap);

    // Another event's record of the hit that the thread has just had.
    void on_second_copy(const MergedRecord& record, ThreadState& thread);

    // Gaps of different CPUs may overlap. No call is paired that is open during any.
    void begin_gap(std::uint32_t cpu);
    void end_gap() { --open_gaps_; }

    void end_thread(ThreadState& thread);
    void end_process(std::int32_t process);
    void end_all(Call::Outcome outcome);

    // Writes all that is open to a checkpoint, or reads it from one.
    void pack_state(StoredState& stored);

    // As in Pipeline.
    void adopt(const RunningCall& call, std::uint64_t time_ns);
    void adopt_callers_as(model::RowIndex row) { running_row_ = row; }
    void visit_open_calls(std::uint64_t time_ns, const std::function<void(const Call&)>& visit);

private:
    // The open calls of one running function.
    struct Activation {
        OpenCall* innermost = nullptr;
        bool has_probed_call = false;  // among them is one that was seen in its caller
    };

    // Where a record happened.
    struct Context {
        CallStack& call_stack;
        std::uint64_t goroutine = 0;
    };

    Context context_of(ProbeHit hit);
    [[nodiscard]] bool applies(const SiteAction& step, ProbeHit hit) const;
    [[nodiscard]] bool is_exit_of(const OpenCall& open, const SiteAction& step, ProbeHit hit,
                                  const FrameKey& frame) const;
    [[nodiscard]] bool ends_here(const OpenCall& open, const SiteAction& step, ProbeHit hit) const;
    void open(const SiteAction& step, ProbeHit hit, const Context& context, bool follows_gap);
    void enter(const SiteAction& step, ProbeHit hit, CallStack& call_stack, const FrameKey& frame,
               bool after_tail_jump);
    void settle_frame(const SiteAction& step, ProbeHit hit, const FrameKey& frame);
    void leave(std::span<const SiteAction> steps, ProbeHit hit, const Context& context);
    void leave_out_of_order(std::span<const SiteAction> steps, ProbeHit hit,
                            const Context& context);
    void returned(OpenCall& open, const SiteAction& step, ProbeHit hit);
    void count_alone(const SiteAction& step, ProbeHit hit, const Context& context,
                     Call::Outcome outcome);

    void open_call(const SiteAction& step, ProbeHit hit, const Context& context);
    [[nodiscard]] const model::Action& action_of(const SiteAction& step, ProbeHit hit) const;
    [[nodiscard]] model::RowIndex row_of_callee(const SiteAction& step, ProbeHit hit) const;
    [[nodiscard]] bool is_callee_of(const OpenCall& top, const SiteAction& step,
                                    ProbeHit hit) const;
    Activation return_to(const FrameKey& frame, std::uint64_t return_address, ProbeHit hit,
                         CallStack& call_stack);
    void abandon_frame(const FrameKey& frame);
    void complete_call(OpenCall& open, model::RowIndex planned_row, bool is_tail_call,
                       std::uint64_t return_address);
    void end_with_tail_calls(OpenCall& open, const SiteAction& step, ProbeHit hit,
                             CallStack& call_stack);
    OpenCall* adopt(model::RowIndex row, std::optional<model::LinkAddress> returns_to,
                    const FrameKey& frame, ThreadState& thread, CallStack& call_stack,
                    std::uint64_t time_ns);

    void measure(OpenCall& open, std::int64_t raw_ns, const RunningSums& inside);
    void describe(const OpenCall& open, const Thread& thread, Call::Outcome outcome);
    void describe_hit(const SiteAction& step, ProbeHit hit, const Context& context,
                      Call::Outcome outcome);
    void pass_to_spans(ProbeHit hit, CallStack& call_stack, bool is_return);
    bool deliver() { return deliver(call_); }
    bool deliver(const Call& call);
    void give_up(OpenCall& open, Call::Outcome outcome);
    void remove(OpenCall& open);
    void evict();

    void pack_threads(StoredState& stored);
    void pack_paths(const StoredState& stored);
    void store_calls(StoredState& stored);
    void restore_calls(StoredState& stored);
    void announce_open_calls();

    CallStack& goroutine_stack(std::int32_t process, std::uint64_t goroutine);
    PathIndex path_to(const CallStack& call_stack, model::RowIndex row);
    PathIndex path_below(PathIndex parent, model::RowIndex row);

    PartState& state_;
    SiteTable& table_;
    ThreadTable& threads_;
    const Selector& selector_;
    std::vector<CallSink*> sinks_;
    std::vector<CallSink*> entry_sinks_;
    SinkNeeds needs_;
    StackWalker* walker_ = nullptr;

    OpenCalls open_;
    std::unique_ptr<SpanPairer> spans_;
    std::map<std::pair<std::int32_t, std::uint64_t>, CallStack> goroutines_;
    std::size_t goroutine_prune_size_ = 4096;
    std::unordered_map<std::uint64_t, PathIndex> paths_;
    std::uint64_t last_id_ = 0;
    std::uint64_t last_id_before_hit_ = 0;
    std::uint32_t open_gaps_ = 0;
    std::optional<model::RowIndex> running_row_;
    Call call_;  // the one being delivered
};

}  // namespace upc::pairing
