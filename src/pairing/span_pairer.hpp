#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "open_spans.hpp"
#include "span_keys.hpp"
#include "span_windows.hpp"
#include "threads.hpp"
#include "uprobe-count/pairing/sink.hpp"

namespace upc::pairing {

struct StoredState;

// A thread passes a point: a hit, or the entry or the return of a call.
struct Passage {
    const Call& call;
    bool is_return = false;
    std::uint64_t time_ns = 0;
    std::uint32_t cpu = 0;
    CallStack& call_stack;
    std::int32_t process = 0;
    bool in_gap = false;  // records of this time may be missing
};

// Turns passages, in order of time, into spans. To the sinks a span is a call of its row.
class SpanPairer {
public:
    // What spans share with calls.
    struct Outlets {
        std::function<std::uint64_t()> next_id;
        std::function<PathIndex(PathIndex parent, model::RowIndex row)> path_below;
        std::function<void(const Call&)> announce;
        std::function<bool(const Call&)> deliver;  // false if the filter of its row rejects it
    };

    SpanPairer(PartState& state, const ValueReader& reader, Outlets outlets)
        : state_(state), reader_(reader), outlets_(std::move(outlets)) {}

    // After the part has changed.
    void update();
    // Ends the spans whose probes have been stopped by then.
    void advance(std::uint64_t time_ns) {
        if (time_ns >= next_stop_ns_) close_windows(time_ns);
    }

    [[nodiscard]] bool has_end_at(model::RowIndex row) const { return !rules_by_row_[row].empty(); }
    void pass(const Passage& passage);
    // A call has returned, and its self time is no longer that of the spans around it.
    void cover(const Call& call, const CallStack& call_stack) const;
    // That of the innermost span without a key, or 0.
    [[nodiscard]] static PathIndex path_around(const CallStack& call_stack);

    void end_thread(const CallStack& call_stack);
    // The task has been taken out of the table.
    void on_task_exit(std::int32_t tid, std::int32_t process, ThreadTable& threads);
    void end_process(std::int32_t process);
    void end_all(Call::Outcome outcome);

    // As in Pairer.
    void pack_state(const StoredState& stored);
    [[nodiscard]] std::vector<Call> open_spans() const;

private:
    // One row of the kind `span`. Its number is its place in rules_ and in PartState::spans.
    struct Rule {
        std::uint32_t number = 0;
        model::RowIndex row = 0;
        std::optional<SpanKeys> keys;
        std::vector<SpanWindow> windows;
        std::uint64_t closed_until_ns = 0;       // the end of the last window that has passed
        std::map<std::uint64_t, OpenSpan> open;  // by id
        std::size_t kept_bytes = 0;
        std::uint64_t longest_sound_ns = 0;  // for was_disturbed()

        [[nodiscard]] const SpanWindow* window() const;
    };
    struct KeyedSpan {
        Rule* rule = nullptr;
        OpenSpan* span = nullptr;
    };
    struct ProcessSpans {
        std::unordered_map<std::string, KeyedSpan> by_key;
        bool leader_has_exited = false;
    };

    void close_windows(std::uint64_t time_ns);
    [[nodiscard]] bool is_at(const Rule& rule, const Passage& passage, bool at_start) const;
    bool read_key(const Rule& rule, const Passage& passage, bool at_start);
    void begin(Rule& rule, const Passage& passage);
    // With the key in `key_`.
    OpenSpan& hold(Rule& rule, OpenSpan fresh);
    void restore_span(const StoredState& stored, Rule& rule);
    static std::string key_prefix(const Rule& rule);
    void fill(OpenSpan& span, const Rule& rule, const Passage& passage);
    ProcessSpans& spans_of(std::int32_t process);
    void make_room(Rule& rule);
    void end(Rule& rule, const Passage& passage);
    void complete(Rule& rule, OpenSpan& span, const Passage& passage);
    void give_up(Rule& rule, OpenSpan& span, Call::Outcome outcome);
    void give_up_all(Rule& rule, Call::Outcome outcome);
    [[nodiscard]] Call describe(const Rule& rule, const OpenSpan& span,
                                Call::Outcome outcome) const;
    void remove(Rule& rule, OpenSpan& span);
    SpanCounts& counts_of(const Rule& rule) { return state_.spans[rule.number].counts; }

    PartState& state_;
    const ValueReader& reader_;
    Outlets outlets_;
    std::deque<Rule> rules_;
    std::vector<std::vector<Rule*>> rules_by_row_;  // those with an end at that row
    std::unordered_map<std::int32_t, ProcessSpans> processes_;
    std::size_t process_prune_size_ = 4096;
    std::uint64_t next_stop_ns_ = UINT64_MAX;
    std::string key_;
};

}  // namespace upc::pairing
