// A checkpoint's figures are the tallies themselves, so a report that goes on from them is the one
// that reading every record would have given. Those of folded calls serve any query that selects by
// row and by time alone. Any other is answered from the calls that are left, and says so.
#include <algorithm>

#include "aggregator_contents.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc::statistics {
namespace {

void use_raw_duration(SlowCall& call) {
    if (call.time_split) call.time_split->running_ns += call.raw_duration_ns - call.duration.value;
    call.duration = {call.raw_duration_ns};
}

}  // namespace

void pack(recording::Archive& archive, Counters& counters) {
    archive(counters.calls, counters.sum_ns, counters.self_ns);
}

struct Aggregator::Contents::Resuming {
    const pairing::Resumption& from;
    recording::Archive archive;
    std::vector<PartRow> rows;
    std::vector<std::string> sums;
    std::uint64_t interval_ns = 0;

    std::vector<std::pair<std::uint32_t, bool>> functions;  // by row, with whether it is selected
    // The selection's range, from the start of the part. It is absent if it has all these calls.
    std::optional<std::pair<std::uint64_t, std::uint64_t>> range;
    std::uint64_t folded_ns = 0;
    std::vector<SlowCall> slowest;

    [[nodiscard]] bool is_own() const { return from.kind == pairing::Resumption::Kind::own; }
    [[nodiscard]] bool holds(std::uint64_t begin_ns, std::uint64_t end_ns) const {
        return !range || (begin_ns >= range->first && std::min(end_ns, folded_ns) <= range->second);
    }
    // In the order of the query's own.
    [[nodiscard]] std::vector<Sum> chosen(const std::vector<Sum>& all, const Query& query) const {
        std::vector<Sum> own;
        for (const std::string& name : query.sums) {
            const std::size_t place = std::ranges::find(sums, name) - sums.begin();
            own.push_back(place < std::min(sums.size(), all.size()) ? all[place] : Sum());
        }
        return own;
    }
};

std::string Aggregator::store() {
    Contents& own = *contents_;
    recording::Archive archive;
    archive(own.rows, own.query.sums);
    archive.write(own.axis ? own.axis->grid().fine_ns : 0);
    archive(own.answered_from_ns, own.lacks_values, own.peaks, own.peak_overhead_ns);
    archive.write(own.axis ? own.axis->losses() : std::vector<Loss>());

    std::vector<model::RowIndex> row_of(own.functions.size());
    for (model::RowIndex row = 0; row < own.rows.size(); ++row)
        row_of[own.rows[row].function] = row;
    own.for_each_tally([&](std::uint32_t function, RowTally& tally) {
        archive.write(true);
        archive(row_of[function], tally);
    });
    archive.write(false);
    archive(own.slowest, row_of);
    for (std::uint32_t function = 0; function < row_of.size(); ++function)
        own.ranks.store(archive, function);
    own.tree.store(archive, row_of);
    return archive.take_bytes();
}

std::optional<std::uint32_t> Aggregator::resumed_group(std::uint32_t stored) const {
    const auto found = contents_->resumed_groups.find(stored);
    if (found == contents_->resumed_groups.end() || contents_->query.counters) return std::nullopt;
    return found->second;
}

void Aggregator::Contents::answer_from(std::uint64_t time_ns) {
    const std::uint64_t start_ns = state->part->origin.start_ns;
    answered_from_ns =
        std::max(answered_from_ns.value_or(0), time_ns - std::min(time_ns, start_ns));
    if (axis) axis->begin_at(time_ns);
}

bool Aggregator::Contents::can_use_figures(Resuming& stored) const {
    bool selects_rows = true;
    for (model::RowIndex row = 0; row < stored.rows.size(); ++row) {
        const std::optional<bool> admits =
            stored.is_own() ? true : state->selector->admits_row(row);
        selects_rows &= admits.has_value();
        stored.functions.emplace_back(rows[row].function, admits == true);
    }
    if (stored.is_own() || query.folded_calls == FoldedCalls::always) return true;
    const pairing::Selector& selector = *state->selector;
    const std::uint64_t start_ns = state->part->origin.start_ns;
    if (selector.since_ns() > start_ns || selector.until_ns() <= stored.from.until_ns) {
        stored.range = {selector.since_ns() - std::min(selector.since_ns(), start_ns),
                        selector.until_ns() - std::min(selector.until_ns(), start_ns)};
    }
    const auto is_stored = [&](const std::string& sum) {
        return std::ranges::count(stored.sums, sum) != 0;
    };
    return stored.from.kind == pairing::Resumption::Kind::folded &&
           query.folded_calls != FoldedCalls::never && selects_rows && query.by.empty() &&
           !state->selection().unfinished && !state->selection().with_children &&
           std::ranges::all_of(query.sums, is_stored) && stored.interval_ns != 0 &&
           !(stored.range && (query.tree || query.batch_means));
}

void Aggregator::Contents::resume_axis(Resuming& stored) {
    const auto losses = stored.archive.read<std::vector<Loss>>();
    if (!axis || !stored.archive.require(stored.interval_ns != 0)) return;
    axis->admit_folded(stored.interval_ns, stored.from.until_ns);
    regrid();
    for (const Loss& loss : losses) axis->add_folded(loss);
}

void Aggregator::Contents::resume_tally(Resuming& stored, model::RowIndex row, RowTally& more) {
    const auto [function, is_selected] = stored.functions[row];
    unselected += more.sums.calls();
    if (!is_selected) return;
    RowTally& tally =
        query.by.empty() ? *functions[function].whole : lines.line_of(function, more.keys);
    const std::uint64_t calls_before = tally.sums.calls();
    const auto add = [&](const Accumulator& calls, const std::vector<Sum>& value_sums) {
        tally.sums.merge(calls);
        for (std::size_t sum = 0; sum < sums.size(); ++sum)
            tally.value_sums[sum].merge(value_sums[sum]);
    };
    for (auto& [start_ns, cell] : more.history.cells) {
        if (!stored.holds(start_ns, start_ns + stored.interval_ns)) continue;
        cell.value_sums = stored.chosen(cell.value_sums, query);
        if (axis) axis->add_folded(start_ns, cell, tally.history, tally.untaken);
        if (stored.range) add(cell.sums, cell.value_sums);
    }
    if (!stored.range) {
        add(more.sums, stored.chosen(more.value_sums, query));
        if (query.values) tally.merge_values(more);
        if (query.batch_means) tally.batch_means.merge(more.batch_means);
        if (!query.counters) tally.stacks.resume(more.stacks, stack_room, resumed_groups);
    }
    resumed_groups[more.id] = tally.id;
    unselected -= tally.sums.calls() - calls_before;
    for (SlowCall& call : more.slowest.sorted()) {
        if (!stored.holds(call.since_start_ns, call.since_start_ns + 1)) continue;
        if (raw) use_raw_duration(call);
        tally.slowest.add(call, query.slowest_of_each);
        stored.slowest.push_back(std::move(call));
    }
}

// The slowest of all, and those of each row that are not among them.
void Aggregator::Contents::resume_slowest(Resuming& stored) {
    std::set<std::string_view> names;
    for (model::RowIndex row = 0; row < stored.rows.size(); ++row) {
        if (stored.functions[row].second) names.insert(state->part->plan.rows[row].name);
    }
    for (SlowCall& call : stored.archive.read<SlowestCalls>().sorted()) {
        if (raw) use_raw_duration(call);
        if (names.contains(call.name) && stored.holds(call.since_start_ns, call.since_start_ns + 1))
            stored.slowest.push_back(std::move(call));
    }
    std::set<std::tuple<std::uint64_t, std::int32_t, std::string>> seen;
    for (SlowCall& call : stored.slowest) {
        if (seen.emplace(call.time_ns, call.thread.tid, call.name).second)
            slowest.add(std::move(call), query.slowest);
    }
}

void Aggregator::Contents::say_what_is_folded(const Resuming& stored) {
    const std::string folded = "the calls of the first " + format_duration(stored.folded_ns);
    const std::size_t kept =
        state->selector->has_condition() ? folded_slowest_of_each : folded_slowest;
    if (query.slowest > (stored.range ? 0 : kept)) {
        folding_warnings.insert(fmt::format(
            "of {}, only the {} slowest and the {} slowest of each row are left to choose from",
            folded, folded_slowest, folded_slowest_of_each));
    }
    if (!stored.range) return;
    lacks_values = true;
    const auto [since_ns, until_ns] = *stored.range;
    const std::uint64_t length_ns = stored.interval_ns;
    if (since_ns % length_ns != 0) {
        const std::uint64_t next_ns = since_ns - since_ns % length_ns + length_ns;
        answer_from(state->part->origin.start_ns + std::min(next_ns, stored.folded_ns));
    }
    if (until_ns >= stored.folded_ns || until_ns % length_ns == 0) return;
    folding_warnings.insert(fmt::format(
        "{} were folded into intervals of {}, so this leaves out those that began after {}", folded,
        format_typed_duration(length_ns), format_duration(until_ns - until_ns % length_ns)));
}

Result<> Aggregator::Contents::resume(const pairing::Resumption& resumed) {
    const auto damage = [&] { return error("a checkpoint in {} is damaged", state->directory); };
    Resuming stored{resumed, recording::Archive(resumed.figures)};
    recording::Archive& archive = stored.archive;
    const std::uint64_t start_ns = state->part->origin.start_ns;
    stored.folded_ns = resumed.until_ns - std::min(resumed.until_ns, start_ns);
    archive(stored.rows, stored.sums, stored.interval_ns);
    if (!archive.require(stored.rows.size() <= rows.size())) return damage();
    // The kernel's counters are compared with all the calls, whichever of them are shown.
    for (model::RowIndex row = 0; row < stored.rows.size(); ++row) {
        stored.rows[row].function = rows[row].function;
        rows[row] = stored.rows[row];
    }
    if (!stored.is_own() && state->selector->since_ns() > resumed.until_ns) return {};
    if (!can_use_figures(stored)) {
        answer_from(resumed.until_ns);
        return {};
    }
    if (const auto from_ns = archive.read<std::optional<std::uint64_t>>())
        answer_from(start_ns + *from_ns);
    lacks_values |= archive.read<bool>();
    archive(peaks, peak_overhead_ns);
    resume_axis(stored);
    while (archive.read<bool>()) {
        const auto row = archive.read<model::RowIndex>();
        RowTally more(0, 0);
        archive(more);
        if (!archive.require(row < stored.rows.size() &&
                             more.keys.size() == (more.other_keys ? 0 : query.by.size()))) {
            return damage();
        }
        resume_tally(stored, row, more);
    }
    resume_slowest(stored);
    for (const model::RowIndex row : archive.read<std::vector<model::RowIndex>>()) {
        if (!archive.require(row < stored.rows.size())) return damage();
        const auto [function, is_selected] = stored.functions[row];
        ranks.resume(archive, is_selected ? std::optional(function) : std::nullopt);
    }
    if (query.tree) tree.resume(archive, stored.functions);
    if (!archive.is_sound()) return damage();
    if (!stored.is_own()) say_what_is_folded(stored);
    if (axis && axis->is_crowded()) make_room_for_intervals();
    return {};
}

}  // namespace upc::statistics
