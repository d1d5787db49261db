#include "time_axis.hpp"

#include <algorithm>
#include <numeric>

#include "uprobe-count/base/units.hpp"

namespace upc::statistics {
namespace {

// 36 years. Times in a damaged recording may be anything, and sums of these must not overflow.
constexpr std::uint64_t latest_place_ns = std::uint64_t{1} << 60U;
constexpr std::uint64_t first_automatic_ns = 10'000;
// More would be too narrow to see on a page, and take long to store.
constexpr std::uint64_t max_automatic_intervals = 360;
constexpr std::uint64_t min_automatic_intervals = 8;
// Beyond this, a stretch without calls is listed as one interval.
constexpr std::uint64_t max_listed_intervals = 100'000;

// Each round length divides the next, and the usual values of --every.
std::uint64_t next_round_length(std::uint64_t length_ns) {
    constexpr std::uint64_t second_ns = 1'000'000'000;
    if (length_ns < second_ns) return length_ns * (std::to_string(length_ns)[0] == '1' ? 5 : 2);
    for (const std::uint64_t seconds : {5, 10, 30, 60, 300, 600, 1800, 3600, 10800, 21600}) {
        if (seconds * second_ns > length_ns) return seconds * second_ns;
    }
    return 2 * length_ns;
}

std::uint64_t rounded_up(std::uint64_t time_ns, std::uint64_t unit_ns) {
    return (time_ns + unit_ns - 1) / unit_ns * unit_ns;
}

std::uint64_t common_multiple(std::uint64_t one_ns, std::uint64_t other_ns) {
    const std::uint64_t factor = other_ns / std::gcd(one_ns, other_ns);
    return factor > latest_place_ns / one_ns ? rounded_up(latest_place_ns, one_ns)
                                             : one_ns * factor;
}

Cell& cell_in(History& history, std::uint64_t start_ns) {
    auto& cells = history.cells;
    if (!cells.empty() && cells.rbegin()->first == start_ns) return cells.rbegin()->second;
    return cells[start_ns];
}

void mark_loss(std::vector<TimeInterval>& intervals, const Loss& loss) {
    for (auto next = std::ranges::upper_bound(intervals, loss.begin_ns, {}, &TimeInterval::end_ns);
         next != intervals.end() && next->start_ns <= loss.end_ns; ++next) {
        next->has_all_records = false;
        if (loss.end_ns < next->end_ns && !next->is_late) next->lost_events += loss.events;
    }
}

}  // namespace

std::uint64_t reading_pause_ns(std::uint64_t buffer_lasts_ns) {
    std::uint64_t pause_ns = 1'000'000;
    while (next_round_length(pause_ns) <= std::min(buffer_lasts_ns, latest_place_ns) / 2)
        pause_ns = next_round_length(pause_ns);
    return pause_ns;
}

void Cell::merge(const Cell& other) {
    sums.merge(other.sums);
    value_sums.resize(std::max(value_sums.size(), other.value_sums.size()));
    for (std::size_t sum = 0; sum < other.value_sums.size(); ++sum)
        value_sums[sum].merge(other.value_sums[sum]);
}

void History::merge(const History& other) {
    for (const auto& [start_ns, cell] : other.cells) cells[start_ns].merge(cell);
}

void History::regrid(const TimeGrid& grid) {
    for (auto& [start_ns, cell] : std::exchange(cells, {})) {
        const auto [place, is_new] = cells.try_emplace(grid.start_of(start_ns));
        is_new ? void(place->second = std::move(cell)) : place->second.merge(cell);
    }
}

void History::pack(recording::Archive& archive) {
    std::vector<std::uint64_t> starts;
    for (const auto& [start_ns, cell] : cells) starts.push_back(start_ns);
    archive(starts);
    for (const std::uint64_t start_ns : starts) {
        if (!archive.require(start_ns <= latest_place_ns)) return;
        archive(cells[start_ns].sums, cells[start_ns].value_sums);
    }
}

TimeAxis::TimeAxis(const IntervalQuery& query) : query_(query) {
    use_grid(is_automatic() ? first_automatic_ns : query.every_ns, 1, 0);
}

void TimeAxis::use_grid(std::uint64_t fine_ns, std::uint64_t coarse_ns, std::uint64_t boundary_ns) {
    grid_ = {fine_ns, common_multiple(fine_ns, coarse_ns), rounded_up(boundary_ns, fine_ns)};
    for (const auto& [start_ns, loss] : std::exchange(losses_, {})) add_loss(loss);
}

void TimeAxis::preview(const model::Origin& origin) {
    earliest_wall_ns_ = std::min(earliest_wall_ns_, origin.start_wall_ns);
}

// The parts' clocks need not agree, so they are aligned by the time of day.
void TimeAxis::begin_part(const pairing::PartState& state) {
    const model::Origin& origin = state.part->origin;
    preview(origin);
    part_start_ns_ = origin.start_ns;
    part_place_ns_ = std::min(origin.start_wall_ns - earliest_wall_ns_, latest_place_ns);
    since_ns_ = std::min(since_ns_, place_of(state.selector->since_ns()));
    until_ns_ = std::max(until_ns_, place_of(state.selector->until_ns()));
}

std::uint64_t TimeAxis::end_of_part(const pairing::PartState& state) const {
    return place_of(state.part->end_ns.value_or(state.last_ns)) + 1;
}

void TimeAxis::end_part(const pairing::PartState& state) {
    end_ns_ = std::max(end_ns_, end_of_part(state));
    has_unmarked_loss_ |= state.incomplete() || state.has_unmarked_loss();
}

std::uint64_t TimeAxis::place_of(std::uint64_t time_ns) const {
    return part_place_ns_ + std::min(time_ns - std::min(time_ns, part_start_ns_), latest_place_ns);
}

TimeAxis::Cells TimeAxis::cells_at(std::uint64_t place_ns, History& history, History& untaken) {
    first_call_ns_ = std::min(first_call_ns_, place_ns);
    last_call_ns_ = std::max(last_call_ns_, place_ns);
    const std::uint64_t start_ns = grid_.start_of(place_ns);
    const std::size_t before = history.cells.size();
    const Cells cells = {query_.in_report ? &cell_in(history, start_ns) : nullptr,
                         query_.as_they_come ? &cell_in(untaken, start_ns) : nullptr};
    cells_ += history.cells.size() - before;
    return cells;
}

TimeAxis::Cells TimeAxis::add(const pairing::Call& call, const pairing::Claim& claim,
                              History& history, History& untaken, std::size_t sum_count) {
    const Cells cells = cells_at(place_of(call.time_ns), history, untaken);
    for (Cell* cell : cells) {
        if (cell == nullptr) continue;
        cell->sums.add(call, claim);
        cell->value_sums.resize(sum_count);
    }
    return cells;
}

void TimeAxis::add_loss(Loss loss) {
    const auto [place, is_new] = losses_.try_emplace(grid_.start_of(loss.end_ns), loss);
    if (is_new) return;
    Loss& known = place->second;
    known = {std::min(known.begin_ns, loss.begin_ns), std::max(known.end_ns, loss.end_ns),
             known.events + loss.events};
}

void TimeAxis::add_gap(const pairing::LossGap& gap) {
    add_loss({place_of(gap.begin_ns), place_of(gap.end_ns), gap.lost_events});
}

std::vector<Loss> TimeAxis::losses() const {
    std::vector<Loss> all;
    for (const auto& [start_ns, loss] : losses_) all.push_back(loss);
    return all;
}

std::uint64_t TimeAxis::spanned_intervals() const {
    return (last_call_ns_ - std::min(first_call_ns_, last_call_ns_)) / grid_.fine_ns;
}

bool TimeAxis::is_crowded() const {
    if (!query_.in_report) return false;
    const std::uint64_t intervals = spanned_intervals();
    if (is_automatic() && intervals >= max_automatic_intervals) return true;
    return cells_ > query_.max_cells && intervals >= (is_automatic() ? min_automatic_intervals : 1);
}

bool TimeAxis::make_room(std::size_t cells) {
    // Evicted lines have given cells back. Counting again too soon would take long.
    if (cells < query_.max_cells / 2) cells_ = cells;
    if (!is_crowded()) return false;
    if (query_.as_they_come) {
        query_.in_report = false;
        gave_up_history_ = true;
        return false;
    }
    use_grid(is_automatic() ? next_round_length(grid_.fine_ns) : 2 * grid_.fine_ns,
             is_automatic() ? 1 : grid_.coarse_ns, grid_.boundary_ns);
    return true;
}

void TimeAxis::admit_folded(std::uint64_t interval_ns, std::uint64_t until_ns) {
    if (!is_automatic()) {
        return use_grid(grid_.fine_ns, common_multiple(grid_.coarse_ns, interval_ns),
                        std::max(grid_.boundary_ns, place_of(until_ns) + 1));
    }
    while (grid_.fine_ns < std::min(interval_ns, latest_place_ns))
        use_grid(next_round_length(grid_.fine_ns), 1, 0);
}

void TimeAxis::add_folded(std::uint64_t start_ns, const Cell& cell, History& history,
                          History& untaken) {
    for (Cell* own : cells_at(part_place_ns_ + start_ns, history, untaken)) {
        if (own != nullptr) own->merge(cell);
    }
}

void TimeAxis::add_folded(const Loss& loss) {
    add_loss({place_of(part_start_ns_ + loss.begin_ns), place_of(part_start_ns_ + loss.end_ns),
              loss.events});
}

void TimeAxis::begin_at(std::uint64_t time_ns) {
    whole_from_ns_ = std::max(whole_from_ns_, place_of(time_ns));
}

// All from one time to another, after the busy ones that come earlier.
std::vector<TimeInterval> TimeAxis::between(std::uint64_t from_ns, std::uint64_t to_ns,
                                            const std::set<std::uint64_t>& busy,
                                            const pairing::PartState* state) const {
    std::vector<TimeInterval> intervals;
    const auto add = [&](std::uint64_t start_ns, std::uint64_t end_ns) {
        const std::uint64_t first_ns = std::clamp(since_ns_, start_ns, end_ns - 1);
        intervals.push_back({.start_ns = first_ns,
                             .end_ns = std::max(std::min({end_ns, to_ns, until_ns_}), first_ns + 1),
                             .has_all_records = first_ns >= whole_from_ns_,
                             .is_late = start_ns < taken_until_ns_});
    };
    from_ns = grid_.start_of(from_ns);
    for (const std::uint64_t start_ns : busy) {
        if (start_ns < std::min(from_ns, to_ns)) add(start_ns, grid_.end_of(start_ns));
    }
    const bool joins_idle =
        (to_ns - std::min(from_ns, to_ns)) / grid_.fine_ns > max_listed_intervals;
    for (std::uint64_t start_ns = from_ns; start_ns < to_ns;) {
        std::uint64_t end_ns = grid_.end_of(start_ns);
        if (const auto next = busy.lower_bound(start_ns); joins_idle)
            end_ns = std::max(end_ns, next != busy.end() ? *next : to_ns);
        add(std::exchange(start_ns, end_ns), end_ns);
    }
    for (const auto& [start_ns, loss] : losses_) mark_loss(intervals, loss);
    bool lacks_records = has_unmarked_loss_;
    if (state != nullptr) {
        lacks_records |= state->incomplete() || state->has_unmarked_loss();
        for (const pairing::LossGap& gap : state->open_gaps)
            mark_loss(intervals, {place_of(gap.begin_ns), UINT64_MAX});
    }
    for (TimeInterval& interval : intervals) interval.has_all_records &= !lacks_records;
    return intervals;
}

std::vector<TimeInterval> TimeAxis::list(const std::set<std::uint64_t>& busy,
                                         const pairing::PartState* state) const {
    if (!query_.in_report || (is_automatic() && busy.empty())) return {};
    std::uint64_t from_ns = std::max(since_ns_, whole_from_ns_);
    std::uint64_t to_ns = std::max(end_ns_, state != nullptr ? end_of_part(*state) : 0);
    if (is_automatic()) {
        from_ns = std::max(from_ns, first_call_ns_);
        // Where records were lost, there may have been calls.
        if (!losses_.empty()) {
            const std::uint64_t lost_ns = std::max(losses_.begin()->second.begin_ns, since_ns_);
            const std::uint64_t reach_ns = max_automatic_intervals * grid_.fine_ns;
            from_ns = std::clamp(lost_ns, from_ns - std::min(from_ns, reach_ns), from_ns);
        }
        to_ns = std::min(to_ns, grid_.end_of(*busy.rbegin()));
    }
    to_ns = std::max(std::min(to_ns, until_ns_), busy.empty() ? 0 : last_call_ns_ + 1);
    if (from_ns >= to_ns && busy.empty()) return {};
    std::vector<TimeInterval> intervals = between(from_ns, to_ns, busy, state);
    for (TimeInterval& interval : intervals) interval.is_late = false;
    return intervals;
}

std::vector<TimeInterval> TimeAxis::take(const std::set<std::uint64_t>& busy,
                                         const pairing::PartState* state,
                                         std::optional<std::uint64_t> until_ns) {
    std::uint64_t to_ns = until_ns ? grid_.start_of(place_of(*until_ns)) : end_ns_;
    if (!until_ns && !busy.empty()) to_ns = std::max(to_ns, last_call_ns_ + 1);
    to_ns = std::max(std::min(to_ns, until_ns_), taken_until_ns_);
    std::uint64_t from_ns = std::max({since_ns_, whole_from_ns_, taken_until_ns_});
    if (from_ns >= to_ns) from_ns = grid_.end_of(grid_.start_of(to_ns));
    std::vector<TimeInterval> intervals = between(from_ns, to_ns, busy, state);
    taken_until_ns_ = to_ns;
    return intervals;
}

std::vector<std::string> TimeAxis::warnings() const {
    std::vector<std::string> found;
    if (gave_up_history_)
        found.emplace_back("the intervals were too many to keep, so only those printed are left");
    if (is_automatic()) return found;
    if (grid_.fine_ns != query_.every_ns) {
        found.push_back(fmt::format(
            "the intervals were lengthened to {}, since they may have only {} rows in all; narrow "
            "them with --where, --since or --until",
            format_typed_duration(grid_.fine_ns), format_count(query_.max_cells)));
    }
    if (grid_.coarse_ns != grid_.fine_ns && grid_.boundary_ns != 0) {
        found.push_back(fmt::format(
            "the calls of the first {} were folded, and their intervals are of {}",
            format_duration(grid_.boundary_ns), format_typed_duration(grid_.coarse_ns)));
    }
    return found;
}

}  // namespace upc::statistics
