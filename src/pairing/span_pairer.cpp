// A call's exit names its frame, so it cannot be taken for another call's. A span's end names at
// most a key, and one missing record could pair it with the wrong beginning. So whenever records
// may be missing, all open spans are given up: at a gap, at a pause, and when a probe is stopped.
//
// Spans without a key nest on their thread, as calls do. Those with one overlap freely, and are
// found by process and key.
#include "span_pairer.hpp"

#include <algorithm>

#include "disturbance.hpp"
#include "uprobe-count/base/bytes.hpp"

namespace upc::pairing {
namespace {

// The records that begin a span's open ones may take this much each, on average.
constexpr std::size_t kept_bytes_per_span = 1024;

// The innermost open span of a rule that began before the call or span with this id.
OpenSpan* span_around(const SpanStack& spans, std::size_t rule, std::uint64_t id) {
    if (rule >= spans.nested.size()) return nullptr;
    const auto later = spans.nested[rule].lower_bound(id);
    return later == spans.nested[rule].begin() ? nullptr : std::prev(later)->second;
}

const std::shared_ptr<const Thread>& snapshot_of(const Thread& thread, SpanStack& spans) {
    if (!spans.thread || *spans.thread != thread) spans.thread = std::make_shared<Thread>(thread);
    return spans.thread;
}

}  // namespace

void OpenSpan::keep_records() {
    const std::size_t entry_size = entry.bytes.size();
    bytes.reserve(entry_size + exit.bytes.size());
    for (const Bytes record : {entry.bytes, exit.bytes})
        bytes.insert(bytes.end(), record.begin(), record.end());
    entry.bytes = Bytes(bytes).first(entry_size);
    exit.bytes = Bytes(bytes).subspan(entry_size);
}

const SpanWindow* SpanPairer::Rule::window() const {
    const auto next = std::ranges::upper_bound(windows, closed_until_ns, {}, &SpanWindow::end_ns);
    return next == windows.end() ? nullptr : &*next;
}

void SpanPairer::update() {
    const model::Part& part = *state_.part;
    const std::vector<model::Row>& rows = part.plan.rows;
    for (model::RowIndex row = rules_by_row_.size(); row < rows.size(); ++row) {
        const std::optional<model::SpanEnds>& ends = rows[row].span;
        if (!ends) continue;
        rules_.push_back({.number = static_cast<std::uint32_t>(rules_.size()), .row = row});
        if (!ends->from.keys.empty()) rules_.back().keys.emplace(part.plan, reader_, *ends);
        state_.spans.push_back({.row = row});
    }
    rules_by_row_.assign(rows.size(), {});
    for (Rule& rule : rules_) {
        rule.windows = span_windows(part, rule.row);
        state_.spans[rule.number].stop = forced_stop(part, rule.row, rule.windows);
        for (const SpanWindow& window : rule.windows) {
            for (const auto* side : {&window.from, &window.to}) {
                for (const model::RowIndex row : *side) {
                    std::vector<Rule*>& own = rules_by_row_[row];
                    if (own.empty() || own.back() != &rule) own.push_back(&rule);
                }
            }
        }
    }
    next_stop_ns_ = 0;
}

void SpanPairer::close_windows(std::uint64_t time_ns) {
    next_stop_ns_ = UINT64_MAX;
    for (Rule& rule : rules_) {
        const SpanWindow* window = rule.window();
        while (window != nullptr && window->end_ns <= time_ns && window->end_ns != UINT64_MAX) {
            rule.closed_until_ns = window->end_ns;
            window = rule.window();
            // Where it goes on, it would be wrong to say that these never ended.
            if (window != nullptr) counts_of(rule).interrupted += rule.open.size();
            give_up_all(rule, window != nullptr ? Call::Outcome::lost : Call::Outcome::unfinished);
        }
        if (window != nullptr) next_stop_ns_ = std::min(next_stop_ns_, window->end_ns);
    }
}

bool SpanPairer::is_at(const Rule& rule, const Passage& passage, bool at_start) const {
    const SpanWindow* const window = rule.window();
    if (window == nullptr || passage.time_ns < window->begin_ns ||
        !std::ranges::binary_search(at_start ? window->from : window->to, passage.call.row)) {
        return false;
    }
    const std::vector<model::Row>& rows = state_.part->plan.rows;
    const model::SpanEnds& ends = *rows[rule.row].span;
    return rows[passage.call.row].kind == model::Row::Kind::returns ||
           passage.is_return == (at_start ? ends.from : ends.to).at_return;
}

// Ends come first, so that one point can end a span and begin the next.
void SpanPairer::pass(const Passage& passage) {
    const std::vector<Rule*>& rules = rules_by_row_[passage.call.row];
    for (Rule* rule : rules) {
        if (!passage.in_gap && is_at(*rule, passage, false)) end(*rule, passage);
    }
    for (Rule* rule : rules) {
        if (is_at(*rule, passage, true)) begin(*rule, passage);
    }
}

std::string SpanPairer::key_prefix(const Rule& rule) {
    std::string prefix;
    append_binary(prefix, rule.number);
    return prefix;
}

bool SpanPairer::read_key(const Rule& rule, const Passage& passage, bool at_start) {
    const model::Plan& plan = state_.part->plan;
    const model::SpanEnds& ends = *plan.rows[rule.row].span;
    key_.assign(key_prefix(rule));
    if (rule.keys->append(key_, plan, passage.call, (at_start ? ends.from : ends.to).keys))
        return true;
    ++counts_of(rule).unreadable_keys;
    return false;
}

void SpanPairer::fill(OpenSpan& span, const Rule& rule, const Passage& passage) {
    const Call& start = passage.call;
    CallStack& call_stack = passage.call_stack;
    if (!call_stack.spans) call_stack.spans = std::make_shared<SpanStack>();
    span = {.id = outlets_.next_id(),
            .parent_id = start.parent_id,
            .time_ns = passage.time_ns,
            .goroutine = start.goroutine,
            .cpu = passage.cpu,
            .depth = start.depth,
            .path = outlets_.path_below(rule.keys ? 0 : path_around(call_stack), rule.row),
            .process = passage.process,
            .began_on = call_stack.spans,
            .thread = snapshot_of(*start.thread, *call_stack.spans),
            .at_start = call_stack.sums,
            .stack = start.stack};
    // The number of a goroutine is in the record too.
    if (state_.part->plan.rows[rule.row].value_keys.empty() && start.goroutine == 0) return;
    span.entry = start.entry;
    span.exit = start.exit;
    span.keep_records();
}

void SpanPairer::begin(Rule& rule, const Passage& passage) {
    OpenSpan fresh;
    if (passage.in_gap || (rule.keys && !read_key(rule, passage, true))) {
        fill(fresh, rule, passage);
        Call call =
            describe(rule, fresh, passage.in_gap ? Call::Outcome::lost : Call::Outcome::hit);
        call.announced = call.encloses_thread = false;
        outlets_.deliver(call);
        return;
    }
    if (rule.keys) {
        const auto& known = spans_of(passage.process).by_key;
        if (const auto earlier = known.find(key_); earlier != known.end()) {
            ++counts_of(rule).begun_twice;
            give_up(rule, *earlier->second.span, Call::Outcome::abandoned);
        }
    }
    make_room(rule);
    fill(fresh, rule, passage);
    outlets_.announce(describe(rule, hold(rule, std::move(fresh)), Call::Outcome::open));
}

OpenSpan& SpanPairer::hold(Rule& rule, OpenSpan fresh) {
    OpenSpan& span = rule.open.emplace_hint(rule.open.end(), fresh.id, std::move(fresh))->second;
    rule.kept_bytes += span.bytes.size();
    if (rule.keys) {
        span.key =
            &processes_[span.process].by_key.emplace(key_, KeyedSpan{&rule, &span}).first->first;
    } else {
        auto& nested = span.began_on->nested;
        if (nested.size() <= rule.number) nested.resize(rule.number + 1);
        nested[rule.number].emplace(span.id, &span);
    }
    return span;
}

// A probe set sees no process end.
SpanPairer::ProcessSpans& SpanPairer::spans_of(std::int32_t process) {
    if (processes_.size() >= process_prune_size_) {
        std::erase_if(processes_, [](const auto& entry) { return entry.second.by_key.empty(); });
        process_prune_size_ = std::max(process_prune_size_, 2 * processes_.size());
    }
    return processes_[process];
}

// The oldest go. Without a key they are the outermost, so the others still meet their own ends.
void SpanPairer::make_room(Rule& rule) {
    const std::size_t limit = state_.selection().max_open_spans;
    while (rule.open.size() >= limit || rule.kept_bytes >= limit * kept_bytes_per_span) {
        ++counts_of(rule).evicted;
        give_up(rule, rule.open.begin()->second, Call::Outcome::evicted);
    }
}

void SpanPairer::end(Rule& rule, const Passage& passage) {
    OpenSpan* span = nullptr;
    if (rule.keys) {
        if (!read_key(rule, passage, false)) return;
        if (const auto process = processes_.find(passage.process); process != processes_.end()) {
            const auto found = process->second.by_key.find(key_);
            if (found != process->second.by_key.end()) span = found->second.span;
        }
    } else if (passage.call_stack.spans) {
        span = span_around(*passage.call_stack.spans, rule.number, UINT64_MAX);
    }
    if (span != nullptr) return complete(rule, *span, passage);
    ++counts_of(rule).stray_ends;
}

void SpanPairer::complete(Rule& rule, OpenSpan& span, const Passage& passage) {
    const CallStack& call_stack = passage.call_stack;
    Call call = describe(rule, span, Call::Outcome::returned);
    call.exit_cpu = passage.cpu;
    call.exit_tid = passage.call.thread->tid;
    const auto raw_ns =
        static_cast<std::int64_t>(passage.time_ns - std::min(passage.time_ns, span.time_ns));
    call.duration = {raw_ns, raw_ns};
    // Between threads, nothing says which hits held the span up.
    if (span.began_on == call_stack.spans) {
        const RunningSums inside = call_stack.sums - span.at_start;
        call.duration -= Elapsed{0, static_cast<std::int64_t>(inside.cost_ns)};
        if (const auto& calibration = state_.part->calibration)
            call.resolution_ns = calibration->resolution_after(call.duration.correction_ns());
        if (state_.has_scheduler_events && span.goroutine == 0) call.off_cpu = inside.off_cpu;
    } else {
        ++counts_of(rule).changed_thread;
    }
    if (was_disturbed(*state_.part, span.time_ns, raw_ns, call.duration.correction_ns(),
                      rule.longest_sound_ns)) {
        state_.partly_timed.insert(rule.row);
        return give_up(rule, span, Call::Outcome::disturbed);
    }
    call.self = call.duration - span.covered;
    if (call.self.raw_ns < 0) call.self = {};
    if (!rule.keys) call.claims = &span.claims;
    if (outlets_.deliver(call) && !rule.keys) {
        // A call that lies between the two spans has this one's time as its own.
        const std::uint64_t innermost_call = passage.is_return           ? passage.call.id
                                             : call_stack.top != nullptr ? call_stack.top->id
                                                                         : 0;
        for (std::size_t number = 0; number < span.began_on->nested.size(); ++number) {
            OpenSpan* const outer = span_around(*span.began_on, number, span.id);
            if (outer != nullptr && innermost_call < outer->id) outer->covered += call.self;
        }
    }
    remove(rule, span);
}

void SpanPairer::cover(const Call& call, const CallStack& call_stack) const {
    if (!call_stack.spans) return;
    for (const Rule& rule : rules_) {
        if (OpenSpan* const span = span_around(*call_stack.spans, rule.number, call.id))
            span->covered += call.self;
    }
}

PathIndex SpanPairer::path_around(const CallStack& call_stack) {
    const OpenSpan* innermost = nullptr;
    for (std::size_t rule = 0; call_stack.spans && rule < call_stack.spans->nested.size(); ++rule) {
        const OpenSpan* const span = span_around(*call_stack.spans, rule, UINT64_MAX);
        if (span != nullptr && (innermost == nullptr || span->id > innermost->id)) innermost = span;
    }
    return innermost == nullptr ? 0 : innermost->path;
}

Call SpanPairer::describe(const Rule& rule, const OpenSpan& span, Call::Outcome outcome) const {
    Call call;
    call.id = span.id;
    call.parent_id = span.parent_id;
    call.row = rule.row;
    call.outcome = outcome;
    call.announced = true;
    call.encloses_thread = !rule.keys;
    call.thread = span.thread.get();
    call.goroutine = span.goroutine;
    call.cpu = span.cpu;
    call.depth = span.depth;
    call.path = span.path;
    call.time_ns = span.time_ns;
    call.entry = span.entry;
    call.exit = span.exit;
    call.stack = span.stack;
    call.reader = &reader_;
    return call;
}

void SpanPairer::give_up(Rule& rule, OpenSpan& span, Call::Outcome outcome) {
    outlets_.deliver(describe(rule, span, outcome));
    remove(rule, span);
}

void SpanPairer::remove(Rule& rule, OpenSpan& span) {
    if (span.key != nullptr) {
        auto& by_key = processes_[span.process].by_key;
        by_key.erase(by_key.find(*span.key));
    } else {
        span.began_on->nested[rule.number].erase(span.id);
        if (OpenSpan* const outer = span_around(*span.began_on, rule.number, span.id)) {
            outer->covered += span.covered;
            merge_claims(outer->claims, span.claims);
        }
    }
    rule.kept_bytes -= span.bytes.size();
    rule.open.erase(rule.open.find(span.id));
}

void SpanPairer::give_up_all(Rule& rule, Call::Outcome outcome) {
    // Inner spans come before the outer ones, as callees do. Those with keys keep their order.
    while (!rule.open.empty())
        give_up(rule, rule.keys ? rule.open.begin()->second : rule.open.rbegin()->second, outcome);
}

void SpanPairer::end_all(Call::Outcome outcome) {
    for (Rule& rule : rules_) give_up_all(rule, outcome);
}

void SpanPairer::end_thread(const CallStack& call_stack) {
    if (!call_stack.spans) return;
    for (Rule& rule : rules_) {
        while (OpenSpan* const span = span_around(*call_stack.spans, rule.number, UINT64_MAX))
            give_up(rule, *span, Call::Outcome::unfinished);
    }
}

// A process goes on without its first thread, for as long as it has another.
void SpanPairer::on_task_exit(std::int32_t tid, std::int32_t process, ThreadTable& threads) {
    const auto spans = processes_.find(process);
    if (spans == processes_.end()) return;
    spans->second.leader_has_exited |= tid == process;
    const auto is_of_it = [&](const auto& entry) { return entry.second.process == process; };
    if (spans->second.leader_has_exited && std::ranges::none_of(threads.all(), is_of_it))
        end_process(process);
}

void SpanPairer::end_process(std::int32_t process) {
    const auto spans = processes_.find(process);
    if (spans == processes_.end()) return;
    std::vector<KeyedSpan> open;
    open.reserve(spans->second.by_key.size());
    for (const auto& [key, keyed] : spans->second.by_key) open.push_back(keyed);
    std::ranges::sort(open, {}, [](const KeyedSpan& keyed) { return keyed.span->id; });
    for (const auto& [rule, span] : open) give_up(*rule, *span, Call::Outcome::unfinished);
    processes_.erase(process);
}

}  // namespace upc::pairing
