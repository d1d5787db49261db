// The statistics of a run, a probe set or some recordings, ready to print. Times are already the
// raw or the corrected ones, as the selection says.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/model/backtrace.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/model/value.hpp"
#include "uprobe-count/pairing/call.hpp"
#include "uprobe-count/pairing/row_identity.hpp"
#include "uprobe-count/pairing/selector.hpp"
#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/statistics/accumulator.hpp"
#include "uprobe-count/statistics/estimate.hpp"
#include "uprobe-count/statistics/histogram.hpp"
#include "uprobe-count/statistics/query.hpp"
#include "uprobe-count/statistics/summary.hpp"

namespace upc::statistics {

// One function's total time in each rank that probed it or, where it is never timed, its calls.
struct RankSpread {
    bool of_calls = false;
    std::uint64_t ranks = 0;
    Statistic min;
    Statistic mean;
    Statistic max;
    std::int64_t min_rank = 0;
    std::int64_t max_rank = 0;
    std::vector<std::pair<std::int64_t, std::uint64_t>> totals;  // by rank
};

// Numbers by size, strings by their bytes, and the unavailable last.
bool comes_before(const model::Value& left, const model::Value& right);

struct ValueCount {
    model::Value value;
    std::uint64_t count = 0;
};

// One of Query::sums, over the calls of a row.
struct SumSummary {
    std::optional<model::Value> sum;  // absent where no call had a value to add
    std::uint64_t unavailable = 0;    // calls that should have had one
    Completeness completeness = Completeness::complete;
    // The values above zero, and the sizes of those below. Neither ever falls.
    double gains = 0;
    double losses = 0;

    // As a float, to order and compare by.
    [[nodiscard]] std::optional<double> number() const;
};

struct ValueSummary {
    std::string key;
    std::uint64_t count = 0;  // of readable values
    std::uint64_t unavailable = 0;
    model::Value last;
    std::optional<model::Value> min;  // of numbers
    std::optional<model::Value> max;
    std::optional<model::Value> sum;    // of numbers, other than those shown in hexadecimal
    double mean = 0;                    // where there is a sum
    std::vector<ValueCount> commonest;  // up to three, the commonest first
    bool counts_exact = true;           // false: so many values differed that they are lower bounds
    Completeness completeness = Completeness::complete;  // partial if some calls left no record
};

// The calls of one row that had one caller, or one stack.
struct StackLine {
    model::Backtrace backtrace;
    bool is_rest = false;  // instead: all that came after the limit was reached
    CallSummary summary;
};

struct StackTable {
    std::vector<StackLine> lines;            // the costliest first
    std::uint64_t calls_without_record = 0;  // which a set counted, and whose callers are not known
};

// The calls of one probe that lay directly inside a slow call.
struct SlowCallChild {
    std::string name;
    std::uint64_t calls = 0;
    std::optional<Statistic> total;
};

struct SlowCall {
    std::string name;
    pairing::Thread thread;
    std::uint64_t time_ns = 0;
    std::uint64_t since_start_ns = 0;
    std::uint64_t wall_ns = 0;  // since 1970
    Statistic duration;
    std::uint64_t raw_duration_ns = 0;
    std::vector<model::Value> values;
    std::optional<model::Backtrace> stack;
    std::optional<pairing::TimeSplit> time_split;
    std::vector<SlowCallChild> children;  // the costliest first; needs Selection::with_children
};

struct UntimedCalls {
    std::uint64_t calls = 0;
    std::string why;         // follows "2 calls"
    bool were_lost = false;  // which the warning of lost events covers too
};

// A stretch of time, counted from the start of the earliest part.
struct TimeInterval {
    std::uint64_t start_ns = 0;
    std::uint64_t end_ns = 0;
    std::uint64_t lost_events = 0;  // of the gaps that end in it
    bool has_all_records = true;
    bool is_late = false;  // it was given before, and these are calls that have ended since
};

// The calls of a row that began in one interval.
struct RowInterval {
    std::size_t interval = 0;  // into Report::intervals
    CallSummary raw;
    CallSummary corrected;
    Histogram histogram;
    UntimedCounts untimed_counts;
    std::vector<SumSummary> sums;
};

// Figures that a later report could lower, each at the highest that it has been.
struct Counters {
    std::uint64_t calls = 0;
    std::uint64_t sum_ns = 0;
    std::uint64_t self_ns = 0;
};

struct ReportRow {
    pairing::RowIdentity identity;
    std::string name;
    std::string binary;
    bool name_is_ambiguous = false;  // another binary has a row of this name
    std::string location;
    model::Row::Kind kind = model::Row::Kind::function;
    std::string from;  // this and the next: of a row of calls
    std::string to;
    std::vector<model::Value> keys;  // one for each of Query::by; unavailable where not known
    bool other_keys = false;         // instead of `keys`: all but the heaviest

    CallSummary summary;  // the one of the next two that was asked for
    CallSummary raw;
    CallSummary corrected;  // raw too, if none of its calls had a calibration
    Histogram histogram;
    BatchMeans batch_means;
    UntimedCounts untimed_counts;
    std::vector<UntimedCalls> untimed;
    std::uint64_t overhead_ns = 0;  // what its probes cost the program; 0 in split rows
    std::optional<RankSpread> spread;
    std::vector<SumSummary> sums;  // one for each of Query::sums
    std::vector<ValueSummary> values;
    StackTable callers;
    StackTable stacks;
    std::vector<SlowCall> slowest;
    std::vector<RowInterval> intervals;  // in order, without those in which it had no call
    Counters counters;                   // with Query::counters
    bool has_times = false;              // or would have, if it were called

    std::string filter;  // that its calls passed; `notes` says so too
    std::string untimed_reason;
    std::vector<std::string> notes;
    std::optional<std::uint64_t> stopped_after_ns;  // from the start of its part
    std::string stopped_reason;
    bool restarted = false;  // a later probe has counted for it since

    [[nodiscard]] std::string_view noun() const {
        return kind == model::Row::Kind::span ? "span" : "call";
    }
    [[nodiscard]] bool was_called() const { return summary.calls().value != 0; }
    [[nodiscard]] bool was_timed() const { return summary.timed() != 0; }
};

// The calls of one function under one chain of callers.
struct TreeNode {
    std::string name;
    std::uint32_t depth = 0;
    CallSummary summary;
};

// Of all the calls that could have been timed, however the query selects or splits them.
struct TimedShare {
    std::uint64_t calls = 0;
    bool calls_exact = true;
    std::uint64_t timed = 0;
};

struct SpanSummary {
    std::string name;
    std::string definition;
    pairing::SpanCounts counts;

    // What did not pair, in words. Its rows have these among their notes.
    [[nodiscard]] std::vector<std::string> remarks() const;
};

// How often to read a set whose buffer fills in that time: a round length, with room to spare.
std::uint64_t reading_pause_ns(std::uint64_t buffer_lasts_ns);

struct Report {
    Query query;
    pairing::Selection selection;
    std::vector<model::Origin> origins;  // one for each part
    std::vector<ReportRow> rows;         // in the order of the plans, then of the keys
    std::vector<SpanSummary> spans;
    std::vector<model::Skipped> skipped;
    std::vector<TreeNode> tree;  // depth first, the costliest child first
    std::vector<SlowCall> slowest;
    std::vector<TimeInterval> intervals;

    std::uint64_t start_wall_ns = 0;  // of the earliest part
    // Earlier calls were folded, and the query needs more than their figures. From the start.
    std::optional<std::uint64_t> answered_from_ns;
    std::uint64_t elapsed_ns = 0;  // of the longest part
    std::uint64_t ranks = 0;       // how many were seen
    std::uint64_t lost_events = 0;
    std::uint64_t unread_events = 0;  // that a set had to leave in the kernel
    TimedShare timing;
    std::uint64_t unselected = 0;       // calls that the selection left out
    std::uint64_t buffer_bytes = 0;     // on each CPU, in the parts that lost events
    std::uint64_t buffer_lasts_ns = 0;  // see model::Part
    bool calibrated = false;
    std::uint64_t overhead_ns = 0;  // what the probes cost, summed over all threads
    bool incomplete = false;        // records are missing that nothing counted; see `warnings`
    std::vector<std::string> warnings;

    [[nodiscard]] bool is_corrected() const { return calibrated && !selection.raw; }
    // If not, what is counted from records alone, such as the tree, is a lower bound.
    [[nodiscard]] bool has_all_records() const {
        return lost_events == 0 && unread_events == 0 && !incomplete;
    }
};

}  // namespace upc::statistics
