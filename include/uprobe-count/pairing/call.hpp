// A call, a hit or a span, as sinks receive it. It points into the pipeline's buffers, so it and
// all that it points to last only until the sink returns.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "uprobe-count/base/bytes.hpp"
#include "uprobe-count/model/backtrace.hpp"
#include "uprobe-count/model/plan.hpp"
#include "uprobe-count/model/value.hpp"

namespace upc::recording {
struct EventLayout;
}

namespace upc::pairing {

class ValueReader;

struct Thread {
    std::int32_t tid = 0;
    std::optional<std::int32_t> pid;  // absent where the process could not be learned
    std::string comm;                 // may be empty, and may hold any bytes
    std::optional<std::int64_t> rank;

    bool operator==(const Thread&) const = default;
};

// Tells lines of execution apart: a thread's id, or in Go a process and its goroutine.
using ThreadKey = std::pair<std::int32_t, std::uint64_t>;

// A length of time as it was measured, and with the probes' own cost taken out. They are equal
// without a calibration. The cost is an estimate, so `corrected_ns` may be below zero: it stays so
// in sums, which keeps them unbiased, and is shown as zero.
struct Elapsed {
    std::int64_t raw_ns = 0;
    std::int64_t corrected_ns = 0;

    // Times in a damaged recording may be anything, so these wrap instead of overflowing.
    Elapsed& operator+=(Elapsed other) {
        __builtin_add_overflow(raw_ns, other.raw_ns, &raw_ns);
        __builtin_add_overflow(corrected_ns, other.corrected_ns, &corrected_ns);
        return *this;
    }
    Elapsed& operator-=(Elapsed other) {
        __builtin_sub_overflow(raw_ns, other.raw_ns, &raw_ns);
        __builtin_sub_overflow(corrected_ns, other.corrected_ns, &corrected_ns);
        return *this;
    }
    friend Elapsed operator+(Elapsed left, Elapsed right) { return left += right; }
    friend Elapsed operator-(Elapsed left, Elapsed right) { return left -= right; }

    [[nodiscard]] std::uint64_t correction_ns() const {
        return static_cast<std::uint64_t>(raw_ns) - static_cast<std::uint64_t>(corrected_ns);
    }
    [[nodiscard]] std::uint64_t shown_ns(bool raw) const {
        const std::int64_t chosen = raw ? raw_ns : corrected_ns;
        return chosen < 0 ? 0 : chosen;
    }
};

// Where a call's thread was while it did not run.
struct OffCpu {
    std::uint64_t blocked_ns = 0;  // asleep
    std::uint64_t waiting_ns = 0;  // ready to run, with no CPU

    friend OffCpu operator+(OffCpu left, OffCpu right) {
        return {left.blocked_ns + right.blocked_ns, left.waiting_ns + right.waiting_ns};
    }
    friend OffCpu operator-(OffCpu left, OffCpu right) {
        return {left.blocked_ns - right.blocked_ns, left.waiting_ns - right.waiting_ns};
    }
};

// The three parts of one call's duration.
struct TimeSplit {
    std::uint64_t running_ns = 0;
    std::uint64_t blocked_ns = 0;
    std::uint64_t waiting_ns = 0;
};

// What an outer() gives.
struct OuterValue {
    std::uint64_t call_id = 0;                  // of the call or span that recorded it
    std::shared_ptr<const model::Value> value;  // named as that outer() is; null if none did
};

// The calls of one row that lay directly inside one call.
struct ChildCalls {
    model::RowIndex row = 0;
    std::uint64_t calls = 0;
    std::uint64_t timed = 0;
    Elapsed time;
    std::uint64_t resolution_ns = 0;  // of that sum
};

// What one site recorded for one of its actions.
struct SiteRecord {
    model::SiteIndex site = 0;
    std::uint32_t action = 0;                        // into Site::actions
    const recording::EventLayout* layout = nullptr;  // null if there is no record
    Bytes bytes;

    explicit operator bool() const { return layout != nullptr; }
    // Empty if the record has no such field.
    [[nodiscard]] Bytes field(model::FieldIndex index) const;
    // The site's address in the process.
    [[nodiscard]] std::uint64_t address() const;
};

// Time that calls add to the totals of a group.
struct Claim {
    std::uint32_t group = 0;
    Elapsed time;
    OffCpu off_cpu;
};

// A chain of nested calls. Path 0 is the empty one, and a parent comes before its children.
using PathIndex = std::uint32_t;
// Recursion makes paths without end, and each costs memory. A lower limit cuts more trees short.
constexpr std::size_t max_paths = 200'000;
struct CallPath {
    PathIndex parent = 0;
    model::RowIndex row = 0;
};

struct Call {
    enum class Outcome : std::uint8_t {
        open,        // only in CallSink::on_entry
        hit,         // a line, a return or anything else that has no duration
        returned,    // the only outcome with times
        abandoned,   // skipped by an exception or longjmp, or its thread exited or called exec;
                     // of a span, its key began again
        unfinished,  // still open when the records end
        lost,        // records were lost while it was open
        evicted,     // too many calls were open at once
        disturbed,   // taking probes out may have made it that long, or hidden its return
    };

    std::uint64_t id = 0;         // counts from 1 in each part, in order of entry
    std::uint64_t parent_id = 0;  // of the probed call in which it began; 0 if there is none
    model::RowIndex row = 0;
    Outcome outcome = Outcome::hit;
    bool announced = false;          // by CallSink::on_entry, to the sinks that need entries
    bool encloses_thread = false;    // a span that holds the calls which begin on its thread
    const Thread* thread = nullptr;  // on which it ended; of a span, on which it began
    std::uint64_t goroutine = 0;     // its address; 0 outside Go
    std::uint32_t cpu = 0;           // of the entry
    std::uint32_t exit_cpu = 0;      // where there is an `exit`
    std::int32_t exit_tid = 0;       // of a timed span
    std::uint32_t depth = 0;         // how many probed calls it is inside
    PathIndex path = 0;         // itself included; 0 without SinkNeeds::paths, or past max_paths
    std::uint64_t time_ns = 0;  // of the entry
    std::uint64_t frame_address = 0;

    Elapsed duration;
    Elapsed self;
    // A shorter corrected time says nothing. Absent without a calibration.
    std::optional<std::uint64_t> resolution_ns;
    std::optional<OffCpu> off_cpu;  // where the scheduler's events were recorded

    // Where the entry was an earlier record, `entry` needs SinkNeeds::values.
    SiteRecord entry;
    SiteRecord exit;
    const model::Backtrace* stack = nullptr;  // at `entry`; needs a StackWalker

    const ValueReader* reader = nullptr;
    std::vector<Claim>* claims = nullptr;  // of the recursive calls inside it
    std::span<const OuterValue> outer;     // needs SinkNeeds::outer
    std::span<const ChildCalls> children;  // needs Selection::with_children

    [[nodiscard]] bool timed() const { return outcome == Outcome::returned; }
    // As opposed to one whose end may have been missed.
    [[nodiscard]] bool never_ended() const {
        return outcome == Outcome::abandoned || outcome == Outcome::unfinished;
    }
    [[nodiscard]] ThreadKey thread_key() const {
        return {goroutine == 0 ? thread->tid : thread->pid.value_or(0), goroutine};
    }
    // Nothing without `off_cpu`.
    [[nodiscard]] std::optional<TimeSplit> time_split(bool raw) const;

    // Decodes the value for Row::value_keys[key], which becomes its name. Nothing where this call's
    // sites have no such value, as when the overloads of a name differ in their parameters.
    [[nodiscard]] std::optional<model::Value> value(std::size_t key) const;
    [[nodiscard]] bool read_at_exit(std::size_t key) const;
    // All that it has, in the order of Row::value_keys.
    [[nodiscard]] std::vector<model::Value> values() const;

    // What this call adds to the total of a group of calls: its duration, less what recursive calls
    // of that group inside it have added. Ask once for a group, and from one sink only.
    [[nodiscard]] Claim claim(std::uint32_t group) const {
        return claims == nullptr ? whole_claim(group) : claim_in_recursion(group);
    }
    // The same for a group that no call inside it can be in.
    [[nodiscard]] Claim whole_claim(std::uint32_t group = 0) const {
        return {group, duration, off_cpu.value_or(OffCpu())};
    }
    [[nodiscard]] Claim claim_in_recursion(std::uint32_t group) const;
};

}  // namespace upc::pairing
