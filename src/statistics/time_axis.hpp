// Divides time into intervals. Times here count from the start of the earliest part.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sum.hpp"
#include "uprobe-count/pairing/sink.hpp"
#include "uprobe-count/statistics/accumulator.hpp"
#include "uprobe-count/statistics/report.hpp"

namespace upc::statistics {

// Folded calls cannot be divided more finely than they were stored, so the intervals before some
// time may be longer. Each later grid has only intervals that are unions of an earlier one's.
struct TimeGrid {
    std::uint64_t fine_ns = 1;
    std::uint64_t coarse_ns = 1;    // a multiple of that
    std::uint64_t boundary_ns = 0;  // and so is this

    [[nodiscard]] std::uint64_t start_of(std::uint64_t time_ns) const {
        return time_ns - time_ns % (time_ns < boundary_ns ? coarse_ns : fine_ns);
    }
    [[nodiscard]] std::uint64_t end_of(std::uint64_t start_ns) const {
        return start_ns < boundary_ns ? std::min(start_ns + coarse_ns, boundary_ns)
                                      : start_ns + fine_ns;
    }
};

// One row's calls in one interval.
struct Cell {
    Accumulator sums = Accumulator::detailed();
    std::vector<Sum> value_sums;  // one for each of Query::sums

    void merge(const Cell& other);
};

// One row's calls over time.
struct History {
    std::map<std::uint64_t, Cell> cells;  // by the start of the interval

    void merge(const History& other);
    void regrid(const TimeGrid& grid);
    void pack(recording::Archive& archive);
};

// Records that were lost between two times.
struct Loss {
    std::uint64_t begin_ns = 0;
    std::uint64_t end_ns = 0;
    std::uint64_t events = 0;

    void pack(recording::Archive& archive) { archive(begin_ns, end_ns, events); }
};

class TimeAxis {
public:
    using Cells = std::array<Cell*, 2>;  // either may be null

    explicit TimeAxis(const IntervalQuery& query);

    void preview(const model::Origin& origin);
    void begin_part(const pairing::PartState& state);
    void end_part(const pairing::PartState& state);
    // For a time of the part's records.
    [[nodiscard]] std::uint64_t place_of(std::uint64_t time_ns) const;
    [[nodiscard]] const TimeGrid& grid() const { return grid_; }

    Cells add(const pairing::Call& call, const pairing::Claim& claim, History& history,
              History& untaken, std::size_t sum_count);
    void add_gap(const pairing::LossGap& gap);

    // If so, count the cells and call make_room().
    [[nodiscard]] bool is_crowded() const;
    // True if the intervals have become longer, and every History needs regrid(). Where the
    // intervals were given as they came, it stops keeping them instead.
    bool make_room(std::size_t cells);
    [[nodiscard]] bool keeps_history() const { return query_.in_report; }

    // For a checkpoint's figures, in intervals of this length up to that time of the records. Every
    // History needs regrid() afterwards.
    void admit_folded(std::uint64_t interval_ns, std::uint64_t until_ns);
    // Their times count from the start of the part.
    void add_folded(std::uint64_t start_ns, const Cell& cell, History& history, History& untaken);
    void add_folded(const Loss& loss);
    [[nodiscard]] std::vector<Loss> losses() const;
    // The part's calls before this time of the records are not all there.
    void begin_at(std::uint64_t time_ns);

    // `busy` has the starts of the intervals with calls. `state` is null between parts.
    [[nodiscard]] std::vector<TimeInterval> list(const std::set<std::uint64_t>& busy,
                                                 const pairing::PartState* state) const;
    // Those that end by a time of the records, and are new or busy.
    std::vector<TimeInterval> take(const std::set<std::uint64_t>& busy,
                                   const pairing::PartState* state,
                                   std::optional<std::uint64_t> until_ns);
    [[nodiscard]] std::vector<std::string> warnings() const;

private:
    [[nodiscard]] bool is_automatic() const { return query_.every_ns == 0; }
    [[nodiscard]] std::uint64_t spanned_intervals() const;
    Cells cells_at(std::uint64_t place_ns, History& history, History& untaken);
    void add_loss(Loss loss);
    void use_grid(std::uint64_t fine_ns, std::uint64_t coarse_ns, std::uint64_t boundary_ns);
    [[nodiscard]] std::uint64_t end_of_part(const pairing::PartState& state) const;
    [[nodiscard]] std::vector<TimeInterval> between(std::uint64_t from_ns, std::uint64_t to_ns,
                                                    const std::set<std::uint64_t>& busy,
                                                    const pairing::PartState* state) const;

    IntervalQuery query_;
    TimeGrid grid_;
    std::size_t cells_ = 0;  // at most
    std::uint64_t first_call_ns_ = UINT64_MAX;
    std::uint64_t last_call_ns_ = 0;
    std::map<std::uint64_t, Loss> losses_;  // by the interval in which they end

    std::uint64_t earliest_wall_ns_ = UINT64_MAX;
    std::uint64_t part_start_ns_ = 0;
    std::uint64_t part_place_ns_ = 0;
    std::uint64_t since_ns_ = UINT64_MAX;  // these two are the selection's, over all parts
    std::uint64_t until_ns_ = 0;
    std::uint64_t whole_from_ns_ = 0;
    std::uint64_t end_ns_ = 0;  // of the parts that have ended
    bool has_unmarked_loss_ = false;
    bool gave_up_history_ = false;
    std::uint64_t taken_until_ns_ = 0;
};

}  // namespace upc::statistics
