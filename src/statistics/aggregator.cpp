#include "uprobe-count/statistics/aggregator.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "aggregator_contents.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/model/call_rows.hpp"
#include "uprobe-count/pairing/untimed.hpp"
#include "uprobe-count/statistics/accumulator.hpp"

namespace upc::statistics {
namespace {

std::vector<UntimedCalls> explain_untimed(const ReportRow& row, const model::Row& planned) {
    using Outcome = pairing::Call::Outcome;
    const auto [abandoned, unfinished, lost, evicted, disturbed] = row.untimed_counts;
    const std::uint64_t hits = row.summary.calls().value - row.summary.timed() - abandoned -
                               unfinished - lost - evicted - disturbed;
    std::vector<UntimedCalls> found;
    for (const auto& [outcome, calls] : {std::pair(Outcome::hit, hits),
                                         {Outcome::abandoned, abandoned},
                                         {Outcome::unfinished, unfinished},
                                         {Outcome::evicted, evicted},
                                         {Outcome::disturbed, disturbed},
                                         {Outcome::lost, lost}}) {
        std::string why =
            pairing::untimed_phrase(outcome, planned, row.stopped_after_ns.has_value());
        if (calls == 0 || why.empty()) continue;
        if (found.empty() || found.back().why != why)
            found.push_back({0, std::move(why), outcome == Outcome::lost});
        found.back().calls += calls;
    }
    return found;
}

// A row gains remarks as a run moves its probes, and so they differ between ranks.
void take_remarks(model::Row& merged, const model::Row& row) {
    if (merged.untimed_reason.empty()) merged.untimed_reason = row.untimed_reason;
    for (const std::string& note : row.notes) add_once(merged.notes, note);
}

bool is_mostly_below_resolution(const CallSummary& summary) {
    const std::optional<Statistic> p90 = summary.time(Time::p90);
    return p90 && p90->below_ns != 0 && !summary.below_resolution();
}

// The row of a pointer has only the calls whose target is not known.
void drop_empty_pointer_rows(std::vector<ReportRow>& rows) {
    std::set<std::pair<std::string, std::string>> lines;
    for (const ReportRow& row : rows) {
        if (!row.to.empty() && row.was_called()) lines.emplace(row.from, row.location);
    }
    std::erase_if(rows, [&](const ReportRow& row) {
        return row.to == model::unknown_callee && !row.was_called() &&
               lines.contains({row.from, row.location});
    });
}

void mark_ambiguous_names(std::vector<ReportRow>& rows) {
    std::map<std::string_view, std::set<std::string_view>> binaries;
    for (const ReportRow& row : rows) binaries[row.name].insert(row.binary);
    for (ReportRow& row : rows) row.name_is_ambiguous = binaries[row.name].size() > 1;
}

}  // namespace

Result<> Aggregator::Contents::load_part() {
    const model::Part& part = *state->part;
    raw = state->selection().raw;
    lines.use_raw_times(raw);
    TRY(splitter.use_part(part, raw));
    for (pairing::GivenExpression& sum : sums) TRY(sum.use_part(part, raw));

    if (part.origin.rank) meet_rank(*part.origin.rank);
    for (std::size_t index = rows.size(); index < part.plan.rows.size(); ++index) {
        const model::Row& row = part.plan.rows[index];
        const auto [found, added] =
            function_numbers.try_emplace(state->identities[index], functions.size());
        if (added) {
            functions.push_back({.identity = found->first, .row = row});
            tell_filters_apart(found);
        }
        MergedRow& function = functions[found->second];
        if (added && query.by.empty())
            function.whole = &tallies.emplace_back(found->second, sums.size());
        function.has_sums.resize(sums.size());
        for (std::size_t sum = 0; sum < sums.size(); ++sum) {
            if (sums[sum]->applies_to(index)) function.has_sums[sum] = true;
        }
        rows.push_back({.function = found->second});
        ranks.note_function(found->second);
        routes.push_back(
            {function.whole, query.values && query.by.empty() ? row.value_keys.size() : 0});
    }
    for (std::size_t index = 0; index < rows.size(); ++index) {
        take_remarks(functions[rows[index].function].row, part.plan.rows[index]);
    }
    return {};
}

// Rows that differ only in their filters are neighbours in the map.
void Aggregator::Contents::tell_filters_apart(FunctionNumbers::const_iterator added) {
    const auto first = added == function_numbers.begin() ? added : std::prev(added);
    const auto past = std::ranges::next(added, 2, function_numbers.end());
    for (auto other = first; other != past; ++other) {
        const auto& [binary, name, occurrence, filter] = other->first;
        const pairing::RowIdentity with_same_filter = {binary, name, occurrence,
                                                       added->first.filter};
        if (other == added || added->first != with_same_filter) continue;
        for (const std::uint32_t number : {other->second, added->second}) {
            model::Row& row = functions[number].row;
            if (!row.filter.empty()) row.name = fmt::format("{} [{}]", name, row.filter);
        }
    }
}

// A rank none of whose calls fit the selection counts as 0, unless the rank itself was left out.
void Aggregator::Contents::meet_rank(std::int64_t rank) {
    if (met_ranks.insert(rank).second && state->selector->admits_rank(rank)) ranks.note_rank(rank);
}

ReportRow Aggregator::Contents::row_of(const MergedRow& function, const RowTally& tally,
                                       const PartFacts::OfRow& entry, bool has_all_records) const {
    const std::uint64_t unrecorded = entry.unrecorded_calls;
    const Coverage coverage =
        tally.is_partial ? Coverage{false, !entry.has_times} : entry.coverage();
    ReportRow row{
        .identity = function.identity,
        .name = function.row.name,
        .binary = function.identity.binary,
        .location = function.row.location,
        .kind = function.row.kind,
        .from = function.row.call ? function.row.call->from : "",
        .to = function.row.call ? function.row.call->to : "",
        .keys = tally.keys,
        .other_keys = tally.other_keys,
        .raw = tally.sums.summary(true, coverage, unrecorded),
        .corrected = tally.sums.summary(false, coverage, unrecorded),
        .histogram = query.histograms ? tally.sums.histogram(raw) : Histogram(),
        .batch_means = tally.batch_means,
        .untimed_counts = tally.sums.untimed(),
        .slowest = tally.slowest.sorted(),
        .has_times = entry.has_times,
        .filter = function.row.filter,
        .untimed_reason = function.row.untimed_reason,
        .notes = function.row.notes,
        .stopped_after_ns = entry.stopped_after_ns,
        .stopped_reason = entry.stopped_reason,
        .restarted = entry.restarted,
    };
    row.summary = raw ? row.raw : row.corrected;
    row.untimed = explain_untimed(row, function.row);
    for (const ValueTally& each : tally.values) {
        ValueSummary& value = row.values.emplace_back(each.summary());
        const Statistic calls = row.summary.calls();
        if (!calls.is_complete() ||
            ((!has_all_records || lacks_values) && value.count + value.unavailable < calls.value))
            value.completeness = Completeness::partial;
    }
    for (std::size_t sum = 0; sum < sums.size(); ++sum)
        row.sums.push_back(
            tally.value_sums[sum].summary(row.summary.calls(), function.has_sums[sum]));
    tally.stacks.fill(row, raw);
    if (is_mostly_below_resolution(row.corrected)) {
        row.notes.emplace_back(
            "nine calls in ten are below the resolution; the others may only have been preempted "
            "in a probe, which --off-cpu shows");
    }
    if (!row.filter.empty()) row.notes.push_back("only where " + row.filter);
    std::ranges::move(SpanSummary{.counts = entry.span_counts}.remarks(),
                      std::back_inserter(row.notes));
    if (entry.span_counts.changed_thread != 0 && !raw && row.was_timed()) {
        row.notes.push_back(plural(entry.span_counts.changed_thread, "span") +
                            " ended on another thread, where the probes' cost is not taken out");
    }
    return row;
}

void Aggregator::Contents::add_rows(Report& report, std::uint32_t index,
                                    const PartFacts::OfRow& entry, std::size_t max_keys,
                                    History RowTally::*history) const {
    const MergedRow& function = functions[index];
    if (function.row.span)
        report.spans.push_back({function.row.name, function.row.definition, entry.span_counts});
    const auto add_row = [&](const RowTally& tally) -> ReportRow& {
        ReportRow& row =
            report.rows.emplace_back(row_of(function, tally, entry, report.has_all_records()));
        if (!report.intervals.empty()) add_intervals(row, tally, tally.*history, entry, report);
        return row;
    };
    if (function.whole == nullptr) {
        const SplitLines::Listing listing = lines.list(index, max_keys);
        for (const RowTally* line : listing.heaviest) add_row(*line);
        if (listing.other)
            std::ranges::copy(listing.notes, std::back_inserter(add_row(*listing.other).notes));
        return;
    }
    ReportRow& row = add_row(*function.whole);
    row.overhead_ns = entry.overhead_ns;
    if (ranks.rank_count() < 2) return;
    if (lacks_values) return;  // the calls of folded intervals belong to no rank
    row.spread = ranks.spread_of(index, row.summary, report);
    if (row.spread && row.spread->ranks < ranks.rank_count()) {
        row.notes.push_back(fmt::format("probed in only {} of the {}", row.spread->ranks,
                                        plural(ranks.rank_count(), "rank")));
    }
}

Aggregator::Aggregator(Query query) : contents_(std::make_unique<Contents>(std::move(query))) {}

Aggregator::~Aggregator() = default;

pairing::SinkNeeds Aggregator::needs() const {
    const Contents& own = *contents_;
    const bool names_values = own.splitter.needs_values() || !own.sums.empty();
    pairing::SinkNeeds needs{.values = names_values || own.query.values ||
                                       own.query.slowest + own.query.slowest_of_each != 0,
                             .preview = names_values || own.axis.has_value(),
                             .paths = own.query.tree,
                             .outer = own.splitter.outer_uses()};
    for (const pairing::GivenExpression& sum : own.sums)
        std::ranges::move(sum.outer_uses(), std::back_inserter(needs.outer));
    return needs;
}

void Aggregator::preview(const model::Part& part) {
    contents_->splitter.preview(part);
    if (contents_->axis) contents_->axis->preview(part.origin);
    for (pairing::GivenExpression& sum : contents_->sums) sum.preview(part);
}

Result<> Aggregator::begin_part(const pairing::PartState& state) {
    Contents& own = *contents_;
    own.state = &state;
    own.rows.clear();
    own.routes.clear();
    own.met_ranks.clear();
    own.tree.begin_part();
    own.ranks.begin_part();
    own.resumed_groups.clear();
    Result<> loaded = own.load_part();
    if (own.axis) own.axis->begin_part(state);
    if (loaded && state.resumed) loaded = own.resume(*state.resumed);
    if (!loaded) own.state = nullptr;
    return loaded;
}

Result<> Aggregator::update_part() {
    return contents_->load_part();
}

void Aggregator::end_part() {
    Contents& own = *contents_;
    own.facts.add_part(*own.state, own.rows, own.query);
    if (own.axis) own.axis->end_part(*own.state);
    own.state = nullptr;
}

void Aggregator::on_unselected(const pairing::Call& call) {
    Contents& own = *contents_;
    own.rows[call.row].count(call);
    ++own.unselected;
    if (call.thread->rank) own.meet_rank(*call.thread->rank);
}

void Aggregator::on_gap(const pairing::LossGap& gap) {
    if (contents_->axis) contents_->axis->add_gap(gap);
}

void Aggregator::on_call(const pairing::Call& call) {
    Contents& own = *contents_;
    PartRow& row = own.rows[call.row];
    row.count(call);
    const Contents::Route route = own.routes[call.row];
    RowTally& tally =
        route.tally != nullptr
            ? *route.tally
            : own.lines.line_of(row.function, own.splitter.keys_of(call), call.claims != nullptr);
    // Counters show no totals, and so leave the claims to any report that is made beside them.
    const pairing::Claim claim = own.query.counters ? call.whole_claim() : call.claim(tally.id);
    tally.sums.add(call, claim);
    tally.add_values(call, route.summarised_keys);
    TimeAxis::Cells cells{};
    if (own.axis) cells = own.axis->add(call, claim, tally.history, tally.untaken, own.sums.size());
    for (std::size_t sum = 0; sum < own.sums.size(); ++sum) {
        const model::Value value = own.sums[sum]->evaluate(call);
        tally.value_sums[sum].add(value);
        for (Cell* cell : cells) {
            if (cell != nullptr) cell->value_sums[sum].add(value);
        }
    }
    if (own.axis && own.axis->is_crowded()) own.make_room_for_intervals();
    tally.slowest.offer(call, *own.state, own.query.slowest_of_each);
    if (own.query.batch_means && call.timed()) tally.batch_means.add(call.duration);
    if (call.stack != nullptr && !own.query.counters) tally.stacks.add(call, own.stack_room);
    if (call.thread->rank) own.ranks.sums_of(row.function, *call.thread->rank).add(call, claim);
    own.slowest.offer(call, *own.state, own.query.slowest);
    if (own.query.tree) {
        own.tree.add(call, *own.state,
                     [&own](model::RowIndex index) { return own.rows[index].function; });
    }
}

Report Aggregator::Contents::report(std::vector<TimeInterval> intervals,
                                    History RowTally::*history) const {
    PartFacts known = facts;
    if (state != nullptr) known.add_part(*state, rows, query);
    Report report = known.outline();
    report.query = query;
    report.ranks = ranks.rank_count();
    report.unselected = unselected;
    report.intervals = std::move(intervals);
    report.answered_from_ns = answered_from_ns;
    report.warnings.insert(report.warnings.end(), folding_warnings.begin(), folding_warnings.end());
    report.rows.reserve(tallies.size());
    const std::size_t max_keys = lines.max_listed();
    for (std::uint32_t index = 0; index < functions.size(); ++index) {
        add_rows(report, index, known.entry(index), max_keys, history);
    }
    drop_empty_pointer_rows(report.rows);
    mark_ambiguous_names(report.rows);
    report.tree = tree.nodes(raw, [&](std::uint32_t index, const Accumulator& calls) {
        const PartFacts::OfRow entry = known.entry(index);
        Coverage coverage = entry.coverage();
        // Where records are missing, a call may hang below the wrong caller.
        if (!report.has_all_records()) coverage = {false, !entry.has_times};
        return TreeNode{.name = functions[index].row.name, .summary = calls.summary(raw, coverage)};
    });
    if (tree.calls_left_out() != 0) {
        report.warnings.push_back(fmt::format("the tree is at its limit of {} and leaves out {}",
                                              plural(pairing::max_paths, "node"),
                                              plural(tree.calls_left_out(), "call")));
    }
    report.slowest = slowest.sorted();
    return report;
}

Report Aggregator::report() const {
    Contents& own = *contents_;
    if (!own.axis) return own.report({}, &RowTally::history);
    Report report = own.report(own.axis->list(own.busy_starts(&RowTally::history), own.state),
                               &RowTally::history);
    std::ranges::move(own.axis->warnings(), std::back_inserter(report.warnings));
    return report;
}

// A corrected time may be below zero, and a count may stop coming from the kernel's counters.
Report Aggregator::counters() {
    Report found = report();
    for (ReportRow& row : found.rows) {
        const auto& [binary, name, occurrence, filter] = row.identity;
        std::string key = fmt::format("{}\n{}\n{}\n{}\n", binary, name, occurrence, filter);
        for (const model::Value& value : row.keys) append_identity(key, value);
        Counters& peak = contents_->peaks[key];
        const std::uint64_t self_ns = row.summary.time(Time::self).value_or(Statistic()).value;
        row.counters =
            peak = {std::max(peak.calls, row.summary.calls().value),
                    std::max(peak.sum_ns, row.summary.sum_ns()), std::max(peak.self_ns, self_ns)};
    }
    std::uint64_t& overhead_ns = contents_->peak_overhead_ns;
    found.overhead_ns = overhead_ns = std::max(overhead_ns, found.overhead_ns);
    return found;
}

}  // namespace upc::statistics
