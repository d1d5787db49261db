#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"
#include "uprobe-count/pairing/call.hpp"
#include "uprobe-count/pairing/call_expression.hpp"

namespace upc::pairing {

// For each span. That many take about 150 MB.
constexpr std::size_t default_max_open_spans = 250'000;

// Which calls count.
struct Selection {
    std::string where;  // in the language of filters; may be empty
    // Limits on the time of entry, counted from the start of the call's part.
    std::optional<std::uint64_t> since_ns;
    std::optional<std::uint64_t> until_ns;
    bool raw = false;            // all times are the uncorrected ones, those in `where` included
    bool with_children = false;  // a selected call brings the calls inside it
    bool unfinished = false;     // only the calls and spans that never ended
    std::size_t max_open_spans = default_max_open_spans;
    // That limit is counted back from the end of the part instead.
    bool since_end = false;
    bool until_end = false;

    [[nodiscard]] bool takes_all() const {
        return where.empty() && !since_ns && !until_ns && !unfinished;
    }
};

// Applies a selection. The pipeline asks it once for each call.
class Selector {
public:
    Selector() = default;
    explicit Selector(Selection selection);

    void preview(const model::Part& part);
    // Also after the part has changed. Fails if the condition makes sense for no part.
    Result<> use_part(const model::Part& part);

    [[nodiscard]] const Selection& selection() const { return selection_; }
    [[nodiscard]] bool has_condition() const { return !selection_.where.empty(); }
    // The range of the part in use, on the records' clock.
    [[nodiscard]] std::uint64_t since_ns() const { return since_ns_; }
    [[nodiscard]] std::uint64_t until_ns() const { return until_ns_; }
    [[nodiscard]] bool in_range(std::uint64_t time_ns) const {
        return time_ns >= since_ns_ && time_ns < until_ns_;
    }
    [[nodiscard]] bool accepts(const Call& call) const {
        if (selection_.unfinished && !call.never_ended()) return false;
        return in_range(call.time_ns) && (!condition_ || (*condition_)->holds(call));
    }
    // The same for a call that has only begun, if nothing that follows can change the answer.
    [[nodiscard]] std::optional<bool> accepts_from_entry(const Call& call) const;
    [[nodiscard]] std::vector<filter::Condition> outer_uses() const;
    // False if the condition refuses every call of this rank, whatever else is true of the call.
    [[nodiscard]] bool admits_rank(std::int64_t rank) const;
    // What the condition says of all the row's calls, if their probe alone settles that.
    [[nodiscard]] std::optional<bool> admits_row(model::RowIndex row) const;

private:
    Selection selection_;
    std::optional<GivenExpression> condition_;
    std::uint64_t since_ns_ = 0;
    std::uint64_t until_ns_ = UINT64_MAX;
    std::optional<std::uint64_t> part_start_ns_;
    std::uint64_t part_end_ns_ = 0;  // as it was when the part was first used
};

}  // namespace upc::pairing
