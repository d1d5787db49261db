#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "call_tree.hpp"
#include "part_facts.hpp"
#include "rank_tally.hpp"
#include "row_tally.hpp"
#include "split_lines.hpp"
#include "splitter.hpp"
#include "time_axis.hpp"
#include "uprobe-count/statistics/aggregator.hpp"

namespace upc::statistics {

// The rows of all parts that have one identity.
struct MergedRow {
    pairing::RowIdentity identity;
    model::Row row;
    RowTally* whole = nullptr;   // null with Query::by
    std::vector<bool> has_sums;  // for each of Query::sums, whether it records what that names
};

struct Aggregator::Contents {
    explicit Contents(Query asked)
        : query(std::move(asked)),
          splitter(query),
          lines(query, splitter.is_bounded(), stack_room) {
        for (const std::string& text : query.sums) sums.emplace_back(text, filter::Use::sum);
        if (query.intervals) axis.emplace(*query.intervals);
    }

    using FunctionNumbers = std::map<pairing::RowIdentity, std::uint32_t>;

    // What each call needs of its row, kept together.
    struct Route {
        RowTally* tally = nullptr;
        std::size_t summarised_keys = 0;
    };

    Result<> load_part();
    void tell_filters_apart(FunctionNumbers::const_iterator added);
    void meet_rank(std::int64_t rank);
    [[nodiscard]] ReportRow row_of(const MergedRow& function, const RowTally& tally,
                                   const PartFacts::OfRow& entry, bool has_all_records) const;
    void add_rows(Report& report, std::uint32_t index, const PartFacts::OfRow& entry,
                  std::size_t max_keys, History RowTally::*history) const;
    // Its intervals are those of the list, with the calls in that member of each tally.
    [[nodiscard]] Report report(std::vector<TimeInterval> intervals,
                                History RowTally::*history) const;

    // These are in aggregator_intervals.cpp.
    void for_each_tally(const std::function<void(std::uint32_t function, RowTally&)>& visit);
    void regrid();
    void make_room_for_intervals();
    [[nodiscard]] std::set<std::uint64_t> busy_starts(History RowTally::*history);
    void add_intervals(ReportRow& row, const RowTally& tally, const History& history,
                       const PartFacts::OfRow& entry, const Report& report) const;

    // And these in aggregator_checkpoints.cpp.
    struct Resuming;
    Result<> resume(const pairing::Resumption& resumed);
    [[nodiscard]] bool can_use_figures(Resuming& stored) const;
    void resume_axis(Resuming& stored);
    void resume_tally(Resuming& stored, model::RowIndex row, RowTally& more);
    void resume_slowest(Resuming& stored);
    void say_what_is_folded(const Resuming& stored);
    void answer_from(std::uint64_t time_ns);

    Query query;
    bool raw = false;
    Splitter splitter;
    StackTally::Room stack_room;
    SplitLines lines;
    std::vector<pairing::GivenExpression> sums;
    std::deque<MergedRow> functions;
    FunctionNumbers function_numbers;
    std::deque<RowTally> tallies;
    RankTally ranks;
    CallTree tree;
    SlowestCalls slowest;
    std::uint64_t unselected = 0;
    PartFacts facts;
    std::optional<TimeAxis> axis;
    std::map<std::string, Counters> peaks;  // by row and keys
    std::uint64_t peak_overhead_ns = 0;

    // What the folded calls of the parts leave out.
    std::optional<std::uint64_t> answered_from_ns;
    bool lacks_values = false;
    std::set<std::string> folding_warnings;
    std::map<std::uint32_t, std::uint32_t> resumed_groups;  // of the part that is being read

    const pairing::PartState* state = nullptr;  // null between parts

    std::vector<PartRow> rows;
    std::vector<Route> routes;
    std::set<std::int64_t> met_ranks;
};

}  // namespace upc::statistics
