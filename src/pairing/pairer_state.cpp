// The calls that are open at a checkpoint. Replaying their entries would not bring them back, since
// their self time and their probes' cost come from all the calls that they have held so far.
#include <algorithm>

#include "pairer.hpp"
#include "stored_state.hpp"

namespace upc::pairing {

void pack(recording::Archive& archive, PendingJump& jump) {
    archive(jump.row, jump.kind, jump.cpu);
}

void pack(recording::Archive& archive, FrameKey& frame) {
    archive(frame.address, frame.goroutine, frame.process);
}

namespace {

// One hit may make two records, and a thread remembers which it has had.
constexpr std::uint64_t second_copy_margin_ns = 1'000'000'000;

void pack_call_stack(StoredState& stored, CallStack& call_stack) {
    stored.archive(call_stack.sums, call_stack.jumps);
    stored.call_stacks.push_back(&call_stack);
}

// All but what the caller needs to make the call, and its links to others.
void pack_open_call(const StoredState& stored, OpenCall& open, std::vector<std::uint8_t>& bytes) {
    stored.pack_row(open.row);
    stored.pack_row(open.planned_row);
    stored.archive(open.is_tail_call, open.crossed, open.hidden, open.return_address,
                   open.parent_id, open.row_bits, open.time_ns, open.tid, open.cpu, open.depth,
                   open.at_entry, open.handed, open.handed_on);
    stored.pack_path(open.path);
    stored.pack_stack(open.stack);
    stored.pack_record(open.entry, bytes);
    stored.pack_claims(open.claims);
}

}  // namespace

// A probe set sees no thread end, and finds an idle one in its facts again.
void Pairer::pack_threads(StoredState& stored) {
    recording::Archive& archive = stored.archive;
    std::vector<std::int32_t> tids;
    for (const auto& [tid, thread] : threads_.all()) {
        if (state_.part->origin.set_name.empty() || !thread.call_stack.is_idle() ||
            thread.last_hit_ns + second_copy_margin_ns >= state_.last_ns) {
            tids.push_back(tid);
        }
    }
    archive(tids);
    if (archive.is_reading()) threads_.hold_at_least(tids.size());
    for (const std::int32_t tid : tids) {
        ThreadState& thread = threads_.get(tid, state_.last_ns);
        Thread identity = thread.identity;
        archive(identity, thread.process, thread.activity, thread.activity_since_ns,
                thread.last_hit_ns, thread.generations);
        if (archive.require(identity.tid == tid) && identity.pid) thread.identity = identity;
        pack_call_stack(stored, thread.call_stack);
    }
    std::vector<std::pair<std::int32_t, std::uint64_t>> keys;
    for (const auto& [key, call_stack] : goroutines_) {
        if (!call_stack.is_idle()) keys.push_back(key);
    }
    archive(keys);
    for (const auto& key : keys) pack_call_stack(stored, goroutines_[key]);
}

void Pairer::store_calls(StoredState& stored) {
    recording::Archive& archive = stored.archive;
    std::unordered_map<const CallStack*, std::size_t> numbers;
    for (const CallStack* call_stack : stored.call_stacks)
        numbers.emplace(call_stack, numbers.size());
    std::vector<OpenCall*> calls = open_.all();
    std::ranges::reverse(calls);
    archive.length(calls.size());
    for (OpenCall* open : calls) {
        archive(open->id, open->frame, numbers[open->call_stack], open->caller.id, open->outer.id);
        pack_open_call(stored, *open, open->entry_bytes);
    }
    for (const CallStack* call_stack : stored.call_stacks) {
        std::vector<std::uint64_t> ids;
        for (const OpenCall* open = call_stack->top; open != nullptr; open = open->below.get())
            ids.push_back(open->id);
        std::ranges::reverse(ids);
        archive(ids);
    }
}

void Pairer::restore_calls(StoredState& stored) {
    recording::Archive& archive = stored.archive;
    std::map<std::uint64_t, OpenCall*> calls;
    for (std::size_t left = archive.length(); left > 0; --left) {
        const auto id = archive.read<std::uint64_t>();
        const auto frame = archive.read<FrameKey>();
        const auto number = archive.read<std::size_t>();
        const std::uint64_t previous_id = calls.empty() ? 0 : calls.rbegin()->first;
        if (!archive.require(id > previous_id && id <= last_id_ &&
                             number < stored.call_stacks.size())) {
            return;
        }
        OpenCall& open = open_.add(id, frame);
        for (CallLink* link : {&open.caller, &open.outer}) {
            archive(link->id);
            archive.require(link->id < id);
            // One that has ended is a link whose id does not match.
            const auto known = calls.find(link->id);
            if (link->id != 0) link->call = known != calls.end() ? known->second : &open;
        }
        std::vector<std::uint8_t> bytes;
        pack_open_call(stored, open, bytes);
        if (!archive.is_sound()) return;
        open_.keep_record(open, SiteRecord(open.entry));
        open.parked = true;
        open.call_stack = stored.call_stacks[number];
        ++open.call_stack->open_calls;
        ++table_.rows[open.row].open_calls;
        if (open.planned_row != open.row) ++table_.rows[open.planned_row].open_calls;
        calls[id] = &open;
    }
    for (CallStack* call_stack : stored.call_stacks) {
        for (const std::uint64_t id : archive.read<std::vector<std::uint64_t>>()) {
            OpenCall* const open = calls[id];
            if (!archive.require(open != nullptr && open->parked && open->call_stack == call_stack))
                return;
            open->parked = false;
            open->below = CallLink::to(std::exchange(call_stack->top, open));
        }
    }
}

void Pairer::pack_paths(const StoredState& stored) {
    recording::Archive& archive = stored.archive;
    const std::size_t count = archive.length(state_.paths.size() - 1);
    for (PathIndex index = 1; index <= count && archive.is_sound(); ++index) {
        CallPath path = archive.is_reading() ? CallPath() : state_.paths[index];
        archive(path.parent);
        stored.pack_row(path.row);
        if (archive.require(path.parent < index) && archive.is_reading() && needs_.paths)
            path_below(path.parent, path.row);
    }
}

// To the sinks, the calls and spans that were read begin now, in their first order.
void Pairer::announce_open_calls() {
    if (entry_sinks_.empty()) return;
    std::vector<Call> calls = spans_ ? spans_->open_spans() : std::vector<Call>();
    std::deque<Thread> gone;
    for (const OpenCall* open : open_.all()) {
        if (open->hidden) continue;
        const ThreadState* const thread = threads_.find(open->tid);
        describe(*open, thread != nullptr ? thread->identity : gone.emplace_back(Thread{open->tid}),
                 Call::Outcome::open);
        calls.push_back(call_);
    }
    std::ranges::sort(calls, {}, &Call::id);
    for (const Call& call : calls) {
        for (CallSink* sink : entry_sinks_) sink->on_entry(call);
    }
}

void Pairer::pack_state(StoredState& stored) {
    recording::Archive& archive = stored.archive;
    archive(last_id_);
    open_gaps_ = state_.open_gaps.size();
    const std::size_t rows = archive.length(table_.rows.size());
    for (std::size_t row = 0; row < rows && archive.require(row < table_.rows.size()); ++row)
        archive(table_.rows[row].longest_sound_ns);
    pack_paths(stored);
    pack_threads(stored);
    archive.is_reading() ? restore_calls(stored) : store_calls(stored);
    bool has_spans = spans_ != nullptr;
    archive(has_spans);
    if (has_spans && archive.require(spans_ != nullptr)) spans_->pack_state(stored);
    if (archive.is_reading() && archive.is_sound()) announce_open_calls();
}

}  // namespace upc::pairing
