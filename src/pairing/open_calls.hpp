#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "uprobe-count/pairing/call.hpp"

namespace upc::pairing {

struct OpenCall;
struct SpanStack;

// Running sums of one line of execution. What a call holds of each is the difference between its
// exit and its entry.
struct RunningSums {
    Elapsed covered;  // the self time of the calls that returned
    std::uint64_t cost_ns = 0;
    OffCpu off_cpu;

    friend RunningSums operator-(const RunningSums& left, const RunningSums& right) {
        return {left.covered - right.covered, left.cost_ns - right.cost_ns,
                left.off_cpu - right.off_cpu};
    }
};

// A jump that changes the meaning of its row's next entry.
struct PendingJump {
    model::RowIndex row = 0;
    model::Action::Kind kind = model::Action::Kind::loop_back;
    std::uint32_t cpu = 0;
};

// One line of execution: a thread, or in Go a goroutine.
struct CallStack {
    OpenCall* top = nullptr;
    std::size_t open_calls = 0;  // parked ones included
    RunningSums sums;
    std::vector<PendingJump> jumps;
    std::shared_ptr<SpanStack> spans;  // shared with each open span that began here

    // Nothing is lost if it is forgotten.
    [[nodiscard]] bool is_idle() const {
        return open_calls == 0 && jumps.empty() && spans.use_count() <= 1;
    }
};

// What tells one activation from all others at the same moment.
struct FrameKey {
    std::uint64_t address = 0;
    std::uint64_t goroutine = 0;
    std::int32_t process = 0;

    bool operator==(const FrameKey&) const = default;
};

// Refers to a call that may have ended since.
struct CallLink {
    OpenCall* call = nullptr;
    std::uint64_t id = 0;

    [[nodiscard]] OpenCall* get() const;
    static CallLink to(OpenCall* call);
};

struct OpenCall {
    std::uint64_t id = 0;  // 0 while its storage is free
    FrameKey frame;
    model::RowIndex row = 0;
    model::RowIndex planned_row =
        0;                      // that its actions name: for a pointer's target, the pointer's
    bool is_tail_call = false;  // of a row of calls
    bool parked = false;
    bool crossed = false;              // it, or a call inside it, was parked
    bool hidden = false;               // of a row that counts returns: it only waits for its exit
    std::uint64_t return_address = 0;  // 0 if not recorded

    CallStack* call_stack = nullptr;
    CallLink below;               // on the call stack
    CallLink caller;              // what was below it at its entry
    CallLink outer;               // the nearest caller of the same row
    std::uint64_t parent_id = 0;  // of the nearest caller that is not hidden
    std::uint64_t row_bits = 0;   // a bit for each row at or below it, modulo 64

    std::uint64_t time_ns = 0;
    std::int32_t tid = 0;
    std::uint32_t cpu = 0;
    std::uint32_t depth = 0;
    PathIndex path = 0;
    RunningSums at_entry;
    Elapsed handed;     // the self time of crossed calls inside it
    Elapsed handed_on;  // how much of that its caller has been given

    const model::Backtrace* stack = nullptr;
    SiteRecord entry;
    std::vector<std::uint8_t> entry_bytes;
    std::vector<Claim> claims;

    OpenCall* next = nullptr;  // in its bucket
    OpenCall** pointed_from = nullptr;
};

inline OpenCall* CallLink::get() const {
    return call != nullptr && call->id == id ? call : nullptr;
}

inline CallLink CallLink::to(OpenCall* call) {
    return {call, call == nullptr ? 0 : call->id};
}

// Holds the open calls and finds them by frame. Their storage is used again, so that a call costs
// no allocation.
class OpenCalls {
public:
    // About 30 MB. A stack of 8 MB that is all probed frames of 80 bytes still fits.
    static constexpr std::size_t max_calls = 110'000;
    static constexpr std::size_t max_record_bytes = 24U << 20U;

    [[nodiscard]] bool full() const {
        return size_ >= max_calls || record_bytes_ >= max_record_bytes;
    }
    [[nodiscard]] bool empty() const { return size_ == 0; }

    // The caller sets every member that add() has no argument for.
    OpenCall& add(std::uint64_t id, const FrameKey& frame) {
        if (free_ == nullptr) free_ = &storage_.emplace_back();
        OpenCall& call = *std::exchange(free_, free_->next);
        call.id = id;
        call.frame = frame;
        call.pointed_from = &buckets_[bucket_of(frame)];
        call.next = std::exchange(*call.pointed_from, &call);
        if (call.next != nullptr) call.next->pointed_from = &call.next;
        ++size_;
        return call;
    }

    void keep_record(OpenCall& call, const SiteRecord& record) {
        call.entry_bytes.assign(record.bytes.begin(), record.bytes.end());
        call.entry = record;
        call.entry.bytes = call.entry_bytes;
        record_bytes_ += record.bytes.size();
    }

    void remove(OpenCall& call) {
        *call.pointed_from = call.next;
        if (call.next != nullptr) call.next->pointed_from = call.pointed_from;
        record_bytes_ -= call.entry.bytes.size();
        call.id = 0;
        call.claims.clear();
        call.next = std::exchange(free_, &call);
        --size_;
    }

    // The first of a list, through OpenCall::next, that has all calls at this frame, newest first.
    [[nodiscard]] OpenCall* candidates(const FrameKey& frame) const {
        return buckets_[bucket_of(frame)];
    }

    // Newest first.
    [[nodiscard]] std::vector<OpenCall*> all();

private:
    // A chain averages three or four calls when the table is full. Fewer buckets would lengthen
    // each search, and more would take cache from the usual program, which has few calls open.
    static constexpr unsigned bucket_bits = 15;

    static std::size_t bucket_of(const FrameKey& frame) {
        const auto process = static_cast<std::uint64_t>(frame.process);
        const std::uint64_t mixed = frame.address + frame.goroutine * 1021 + (process << 24U);
        return mixed * 0x9e3779b97f4a7c15U >> (64 - bucket_bits);
    }

    std::deque<OpenCall> storage_;
    OpenCall* free_ = nullptr;
    std::array<OpenCall*, std::size_t{1} << bucket_bits> buckets_{};
    std::size_t size_ = 0;
    std::size_t record_bytes_ = 0;
};

// The functions below keep each call stack. A call that is taken off it without having returned
// is parked: an exception may have skipped it, or its stack may only be switched out.

// Parks the calls whose frames lie deeper than this address.
void park_deeper(CallStack& call_stack, std::uint64_t frame_address);
// Parks the call, and so those above it, unless it is parked already.
void park(OpenCall& call);
// Makes the call the top of this call stack, with its parked callers below it.
void resume(OpenCall& call, CallStack& call_stack);
// Gives the calls around it what this one has gathered from the calls inside it.
void hand_on(OpenCall& call);
// Moves the claims of a recursive call to the call of its row around it.
void merge_claims(std::vector<Claim>& outer, std::vector<Claim>& inner);

}  // namespace upc::pairing
