// The figures of a run, a probe set or some recordings: plain data, ready to print.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/model/part.hpp"
#include "uprobe-count/model/value.hpp"
#include "uprobe-count/pairing/call.hpp"
#include "uprobe-count/pairing/row_identity.hpp"
#include "uprobe-count/pairing/selector.hpp"
#include "uprobe-count/statistics/histogram.hpp"
#include "uprobe-count/statistics/query.hpp"
#include "uprobe-count/statistics/stack_figures.hpp"

namespace upc::statistics {

// Over the timed calls. A recursive call adds to `total_ns` once, but each is a sample of the rest.
struct Times {
    std::uint64_t total_ns = 0;
    std::uint64_t self_ns = 0;
    std::uint64_t mean_ns = 0;
    std::uint64_t min_ns = 0;
    std::uint64_t max_ns = 0;
    std::uint64_t p50_ns = 0;
    std::uint64_t p90_ns = 0;
    std::uint64_t p99_ns = 0;
    std::uint64_t stddev_ns = 0;
    Histogram histogram;
};

// One function's total time in each rank that probed it or, where it is never timed, its calls.
struct RankSpread {
    bool of_calls = false;
    std::uint64_t ranks = 0;
    std::uint64_t min = 0;
    std::uint64_t mean = 0;
    std::uint64_t max = 0;
    std::int64_t min_rank = 0;
    std::int64_t max_rank = 0;
};

// Numbers by size, text by its bytes, and the unavailable last.
bool comes_before(const model::Value& left, const model::Value& right);

struct ValueCount {
    model::Value value;
    std::uint64_t count = 0;
};

struct ValueSummary {
    std::string key;
    std::uint64_t count = 0;  // of readable values
    std::uint64_t unavailable = 0;
    model::Value last;
    std::optional<model::Value> min;  // of numbers
    std::optional<model::Value> max;
    std::vector<ValueCount> commonest;  // up to three, the commonest first
    bool counts_exact = true;           // false: so many values differed that they are lower bounds
};

struct ReportRow {
    pairing::RowIdentity identity;
    std::string name;
    std::string binary;
    std::string location;
    model::Row::Kind kind = model::Row::Kind::function;
    std::vector<model::Value> keys;  // one for each of Query::by; unavailable where not known
    bool other_keys = false;         // instead of `keys`: all past Query::max_keys

    std::uint64_t calls = 0;
    bool calls_exact = true;  // false: a lower bound
    bool times_exact = true;  // false: of only some calls, so sums and the maximum are lower bounds
    std::uint64_t timed = 0;
    // Why calls were not timed; see Call::Outcome.
    std::uint64_t abandoned = 0;
    std::uint64_t unfinished = 0;
    std::uint64_t lost = 0;
    std::uint64_t evicted = 0;

    std::optional<Times> raw;                // absent if no call was timed
    std::optional<Times> corrected;          // absent too if no part has a calibration
    std::uint64_t resolution_ns = 0;         // of one corrected call
    bool below_resolution = false;           // the corrected mean is less than that
    std::uint64_t overhead_ns = 0;           // what its probes cost the program; 0 in split rows
    std::optional<pairing::OffCpu> off_cpu;  // within raw->total_ns
    std::optional<RankSpread> spread;
    std::vector<ValueSummary> values;
    std::vector<StackLine> callers;  // the costliest first
    std::vector<StackLine> stacks;

    std::string filter;  // that its calls passed; `notes` says so too
    std::string untimed_reason;
    std::vector<std::string> notes;
    std::optional<std::uint64_t> stopped_after_ns;  // from the start of its part
    std::string stopped_reason;
    bool restarted = false;  // a later probe has counted for it since

    // Corrected where that exists, unless `want_raw`. Null if no call was timed.
    [[nodiscard]] const Times* times(bool want_raw) const {
        if (corrected && !want_raw) return &*corrected;
        return raw ? &*raw : nullptr;
    }
};

// The calls of one function under one chain of callers.
struct TreeNode {
    std::string name;
    std::string binary;
    std::uint32_t depth = 0;
    std::uint64_t calls = 0;
    bool calls_exact = true;
    bool times_exact = true;
    std::uint64_t timed = 0;
    pairing::Elapsed total;
    pairing::Elapsed self;
    std::uint64_t resolution_ns = 0;         // of the corrected total
    std::optional<pairing::OffCpu> off_cpu;  // within the raw total
};

struct SlowCall {
    std::string name;
    pairing::Thread thread;
    std::uint64_t time_ns = 0;
    std::uint64_t since_start_ns = 0;
    pairing::Elapsed duration;
    std::vector<model::Value> values;
    std::optional<model::Backtrace> stack;
};

// Of all the calls that could have been timed, however the query selects or splits them.
struct TimedShare {
    std::uint64_t calls = 0;
    bool calls_exact = true;
    std::uint64_t timed = 0;
};

struct Report {
    Query query;
    pairing::Selection selection;
    std::vector<model::Origin> origins;  // one for each part
    std::vector<ReportRow> rows;         // in the order of the plans, then of the keys
    std::vector<model::Skipped> skipped;
    std::vector<TreeNode> tree;  // depth first, the costliest child first
    std::vector<SlowCall> slowest;

    std::uint64_t elapsed_ns = 0;  // of the longest part
    std::uint64_t ranks = 0;       // how many were seen
    std::uint64_t lost_events = 0;
    std::uint64_t unread_events = 0;  // that a set had to leave in the kernel
    TimedShare timing;
    std::uint64_t unselected = 0;    // calls that the selection left out
    std::uint64_t buffer_bytes = 0;  // on each CPU, in the parts that lost events
    bool calibrated = false;
    std::uint64_t overhead_ns = 0;  // what the probes cost, summed over all threads
    bool incomplete = false;        // records are missing that nothing counted; see `warnings`
    std::vector<std::string> warnings;

    // If not, what is counted from records alone, such as the tree, is a lower bound.
    [[nodiscard]] bool has_all_records() const {
        return lost_events == 0 && unread_events == 0 && !incomplete;
    }
};

}  // namespace upc::statistics
