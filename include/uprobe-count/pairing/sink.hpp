#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/pairing/call.hpp"
#include "uprobe-count/pairing/row_identity.hpp"
#include "uprobe-count/pairing/selector.hpp"

namespace upc::pairing {

// Records that one CPU lost, somewhere between these times.
struct LossGap {
    std::uint32_t cpu = 0;
    std::uint64_t begin_ns = 0;
    std::uint64_t end_ns = 0;
    std::uint64_t lost_events = 0;  // 0 where the kernel had no room to say
};

// The records of a site that were seen so far, and what their hits cost the program.
struct SiteTally {
    std::uint64_t records = 0;
    std::uint64_t cost_ns = 0;
};

// What kept the spans of one row from being plain pairs, whatever the selection.
struct SpanCounts {
    std::uint64_t begun_twice = 0;      // a key began while it was open
    std::uint64_t stray_ends = 0;       // that had no beginning
    std::uint64_t unreadable_keys = 0;  // at either end
    std::uint64_t evicted = 0;
    std::uint64_t interrupted = 0;  // open when one of its probes was stopped for a while
    std::uint64_t changed_thread = 0;

    SpanCounts& operator+=(const SpanCounts& more);
};

struct SpanTally {
    model::RowIndex row = 0;
    SpanCounts counts;
    std::optional<model::StoppedRow> stop;  // because one of its probes was stopped
};

// The checkpoint at which the reading of a part began. The sinks get only the calls that end later.
struct Resumption {
    enum class Kind : std::uint8_t {
        own,         // it was made for the same question
        folded,      // it was made for any question
        other_calls  // that, but this reader has its own spans or callers
    };

    Kind kind = Kind::own;
    std::uint64_t until_ns = 0;
    std::string figures;  // of the calls that ended earlier; see statistics::Aggregator
};

// What is known of the part that is being read. It lasts from begin_part() through end_part().
struct PartState {
    const model::Part* part = nullptr;
    std::string directory;  // that it is read from; empty if it is read as it happens
    const Selector* selector = nullptr;
    std::optional<Resumption> resumed;
    std::vector<RowIdentity> identities;  // of its rows
    std::vector<CallPath> paths;          // needs SinkNeeds::paths
    std::vector<SiteTally> sites;
    std::vector<SpanTally> spans;
    // Rows whose totals lack some time: of calls that were cut short at a tail jump, or disturbed.
    std::set<model::RowIndex> partly_timed;
    // Rows with a call whose exit was not seen, and those where an exit could have got it selected.
    std::set<model::RowIndex> with_unseen_ends;
    std::set<model::RowIndex> with_undecided_calls;
    std::uint64_t last_ns = 0;  // of the last record; 0 if there was none
    std::uint64_t gaps = 0;
    std::vector<LossGap> open_gaps;        // whose CPUs have had no record since
    std::uint64_t marked_lost_events = 0;  // the sum that the gaps state
    std::uint64_t damaged = 0;             // pages and records that made no sense
    bool lacks_types = false;     // so its values cannot be decoded, nor its filters applied
    bool lacks_children = false;  // of a selected call, for want of room to hold them
    bool lacks_pages = false;     // that were dropped before they were read
    bool has_scheduler_events = false;

    [[nodiscard]] bool recorded() const { return !directory.empty(); }
    [[nodiscard]] const Selection& selection() const { return selector->selection(); }
    [[nodiscard]] std::uint64_t lost_events() const;
    // Whether records are missing that nothing counted.
    [[nodiscard]] bool incomplete() const;
    // Records after this time are ignored, since other CPUs' records of that time are missing.
    [[nodiscard]] std::uint64_t usable_until_ns() const;
    // Whether none is missing, for any reason.
    [[nodiscard]] bool has_all_records() const;
    // Whether some are missing, and no LossGap has said so.
    [[nodiscard]] bool has_unmarked_loss() const { return gaps == 0 && !has_all_records(); }
    // What any reader of its calls must be told, apart from lost events.
    [[nodiscard]] std::vector<std::string> warnings() const;
    // What all the records so far cost the program, by the part's calibration.
    [[nodiscard]] std::uint64_t overhead_ns() const;
    [[nodiscard]] std::uint64_t overhead_ns(model::SiteIndex site) const;
};

// Work that the pipeline does only for a sink that asks.
struct SinkNeeds {
    bool entries = false;                  // on_entry(), on_withdrawn() and on_held()
    bool values = false;                   // the values that were read at the entries of calls
    bool preview = false;                  // preview()
    bool paths = false;                    // Call::path
    std::vector<filter::Condition> outer;  // the outer() expressions that Call::outer is to answer
};

// Receives the calls of one part after another.
class CallSink {
public:
    CallSink() = default;
    CallSink(const CallSink&) = delete;
    CallSink& operator=(const CallSink&) = delete;
    virtual ~CallSink() = default;

    [[nodiscard]] virtual SinkNeeds needs() const { return {}; }

    // Before any part is begun, if several will be: each of them, to check names against.
    virtual void preview(const model::Part& /*part*/) {}
    virtual Result<> begin_part(const PartState& state) = 0;
    // The part has changed. Its rows and sites keep their numbers, and there may be more.
    virtual Result<> update_part() { return {}; }
    virtual void end_part() {}

    // Once for each selected call or hit, when its outcome is known: so callees come before their
    // callers.
    virtual void on_call(const Call& call) = 0;
    // Instead, for one that the selection leaves out.
    virtual void on_unselected(const Call& /*call*/) {}
    // A call began. One of those two follows or, if its row's filter rejects it, on_withdrawn().
    virtual void on_entry(const Call& /*call*/) {}
    virtual void on_withdrawn(std::uint64_t /*id*/) {}
    // A call or hit has ended, and whether it is selected depends on a call around it. One of those
    // two follows later.
    virtual void on_held(const Call& /*call*/) {}
    virtual void on_gap(const LossGap& /*gap*/) {}
    // All records up to this time have been seen.
    virtual void on_progress(std::uint64_t /*time_ns*/) {}

    // For the sink that makes claims: the group in which it has put one of a checkpoint's.
    [[nodiscard]] virtual std::optional<std::uint32_t> resumed_group(
        std::uint32_t /*stored*/) const {
        return std::nullopt;
    }

    // True once further calls are of no use, as when the output is a closed pipe.
    [[nodiscard]] virtual bool finished() const { return false; }
};

}  // namespace upc::pairing
