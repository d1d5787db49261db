#include "part_facts.hpp"

#include <algorithm>
#include <cstring>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/model/call_rows.hpp"
#include "uprobe-count/pairing/span_rows.hpp"

namespace upc::statistics {
namespace {

using ActionKind = model::Action::Kind;

// For each row, its calls by the kernel's counters, which no lost record affects. Those count hits
// of sites, so they serve only where each hit of a row's entries is one call.
std::vector<std::optional<std::uint64_t>> counted_calls(const model::Part& part) {
    const model::Plan& plan = part.plan;
    std::vector<std::optional<std::uint64_t>> calls(plan.rows.size());
    if (part.site_hits.size() != plan.sites.size()) return calls;
    for (std::size_t row = 0; row < plan.rows.size(); ++row) {
        // A hit is a call of a nested row only sometimes, and a pointer's may be any target's.
        const std::optional<model::CallEdge>& edge = plan.rows[row].call;
        const bool hits_are_calls =
            !edge || (!edge->is_nested && !edge->pointer_row && edge->to != model::unknown_callee);
        if (plan.rows[row].filter.empty() && !plan.rows[row].span && hits_are_calls) calls[row] = 0;
    }
    std::map<model::RowIndex, std::uint64_t> stop_ns;
    for (const model::StoppedRow& stopped : part.stopped) stop_ns[stopped.row] = stopped.time_ns;
    for (std::size_t index = 0; index < plan.sites.size(); ++index) {
        const model::Site& site = plan.sites[index];
        for (const model::Action& action : site.actions) {
            if (action.kind == ActionKind::leave || action.kind == ActionKind::tail_jump ||
                action.kind == ActionKind::bypass) {
                continue;
            }
            // A site goes on counting for as long as any of its rows needs it.
            const auto outlives = [&](const model::Action& other) {
                return !stop_ns.contains(other.row) || stop_ns[other.row] > stop_ns[action.row];
            };
            const bool awaits_return = action.kind == ActionKind::enter &&
                                       plan.rows[action.row].kind == model::Row::Kind::returns;
            // The counter of an r: site counts entries, whether or not they return.
            if (action.kind == ActionKind::loop_back || action.condition || awaits_return ||
                !site.kernel_filter.empty() || site.kind == model::Site::Kind::returning ||
                (stop_ns.contains(action.row) && std::ranges::any_of(site.actions, outlives))) {
                calls[action.row].reset();
            }
            if (calls[action.row]) *calls[action.row] += part.site_hits[index];
        }
    }
    return calls;
}

// Linux 6.12 gave each CPU a hit counter of its own (commit 10cdb82aa77f). An older kernel may have
// that too, so the version decides only where the writer had no evidence.
bool counters_are_exact(const model::Part& part) {
    const std::string& kernel = part.origin.kernel;
    return part.site_hits_exact.value_or(kernel.empty() ||
                                         ::strverscmp(kernel.c_str(), "6.12") >= 0);
}

// For each row, whether all its calls are meant to be timed. Under --count none are.
std::vector<bool> timed_rows(const model::Plan& plan) {
    std::vector<bool> timed;
    for (const model::Row& row : plan.rows) timed.push_back(row.span.has_value());
    for (const model::Site& site : plan.sites) {
        for (const model::Action& action : site.actions) {
            if (action.kind != ActionKind::enter) continue;
            const model::Row& row = plan.rows[action.row];
            timed[action.row] =
                (row.kind == model::Row::Kind::function || row.call) && row.untimed_reason.empty();
        }
    }
    return timed;
}

// For each row, whether its exit probes were moved while it counted. A call of it whose exit was
// not seen may then well have returned, and the longer it took, the likelier it was to be missed.
std::vector<bool> moved_rows(const model::Part& part) {
    std::vector<bool> moved;
    for (const std::uint64_t renewed_ns : model::return_probes_renewed_ns(part))
        moved.push_back(renewed_ns != 0);
    std::vector<std::optional<std::uint64_t>> first_enabled_ns(moved.size());
    std::vector<bool> was_enabled(part.plan.sites.size());
    for (const model::Generation& generation : part.generations) {
        for (const model::SiteIndex index : generation.sites) {
            if (was_enabled[index]) continue;
            was_enabled[index] = true;
            for (const model::Action& action : part.plan.sites[index].actions) {
                std::optional<std::uint64_t>& first_ns = first_enabled_ns[action.row];
                if (!first_ns) first_ns = generation.enabled_ns;
                if (action.return_point && generation.enabled_ns > *first_ns)
                    moved[action.row] = true;
            }
        }
    }
    for (const model::StoppedRow& settled : part.stopped_sharing) moved[settled.row] = true;
    return moved;
}

// The rows that may have missed returns as an r: was renewed, with no entry to tell of it: those
// that count returns, and the spans that begin or end at one.
std::set<model::RowIndex> rows_short_of_returns(const model::Part& part) {
    const model::Plan& plan = part.plan;
    const std::vector<std::uint64_t> renewed_ns = model::return_probes_renewed_ns(part);
    std::vector<model::RowIndex> renewed;
    for (model::RowIndex row = 0; row < plan.rows.size(); ++row) {
        if (renewed_ns[row] != 0) renewed.push_back(row);
    }
    const auto counts_returns = [&](model::RowIndex row) {
        return plan.rows[row].kind == model::Row::Kind::returns;
    };
    const auto is_affected = [&](const model::SpanEnd& end) {
        return std::ranges::any_of(renewed, [&](model::RowIndex row) {
            return (end.at_return || counts_returns(row)) &&
                   std::ranges::any_of(end.probes, [&](const model::SpanProbe& probe) {
                       return pairing::is_probe_of(plan, probe, plan.rows[row]);
                   });
        });
    };
    std::set<model::RowIndex> found;
    for (model::RowIndex row = 0; row < plan.rows.size(); ++row) {
        const std::optional<model::SpanEnds>& span = plan.rows[row].span;
        if (span ? is_affected(span->from) || is_affected(span->to)
                 : renewed_ns[row] != 0 && counts_returns(row)) {
            found.insert(row);
        }
    }
    return found;
}

bool depends_on_nesting(const pairing::PartState& state, const Query& query) {
    const auto uses_outer = [](const std::string& key) {
        return !pairing::GivenExpression(key, filter::Use::key).outer_uses().empty();
    };
    return state.selection().with_children || !state.selector->outer_uses().empty() ||
           std::ranges::any_of(query.by, uses_outer);
}

std::string names_of(const std::vector<std::size_t>& parts,
                     const std::vector<model::Origin>& origins) {
    constexpr std::size_t max_named = 6;
    std::vector<std::string> names;
    for (const std::size_t part : parts) {
        const std::optional<std::int64_t> rank = origins[part].rank;
        names.push_back(rank ? fmt::format("rank {}", *rank) : fmt::format("part {}", part + 1));
    }
    return list_some(names, max_named);
}

// A node that died, or whose directory was not copied, would otherwise lower the totals unseen.
void warn_of_missing_and_repeated_parts(Report& report) {
    std::map<std::pair<std::string, std::uint64_t>, std::set<std::int64_t>> ranks_of_jobs;
    std::set<std::tuple<std::string, std::uint64_t, std::uint64_t, std::optional<std::int64_t>>>
        seen;
    bool is_repeated = false;
    for (const model::Origin& origin : report.origins) {
        if (origin.rank && origin.job_ranks)
            ranks_of_jobs[{origin.job, *origin.job_ranks}].insert(*origin.rank);
        is_repeated |=
            origin.start_wall_ns != 0 &&
            !seen.emplace(origin.host, origin.start_wall_ns, origin.start_ns, origin.rank).second;
    }
    if (is_repeated)
        report.warnings.emplace_back(
            "one recording is a copy of another, so its calls count twice");
    for (const auto& [job, ranks] : ranks_of_jobs) {
        if (ranks.size() >= job.second) continue;
        std::int64_t missing = 0;
        while (ranks.contains(missing)) ++missing;
        report.warnings.push_back(fmt::format(
            "these statistics are of {} of the job's {}; the first that is missing is rank {}",
            format_count(ranks.size()), plural(job.second, "rank"), missing));
    }
}

}  // namespace

void PartFacts::add_part(const pairing::PartState& state, std::span<const PartRow> rows,
                         const Query& query) {
    const model::Part& part = *state.part;
    for (const std::string& warning : state.warnings()) {
        warnings_[warning].push_back(outline_.origins.size());
    }
    if (query.off_cpu && !state.has_scheduler_events) {
        warnings_["the scheduler's events were not recorded; record with `run --off-cpu`"]
            .push_back(outline_.origins.size());
    }
    outline_.origins.push_back(part.origin);
    outline_.selection = state.selection();
    for (const model::Skipped& skipped : part.plan.skipped) {
        if (skipped_.emplace(skipped.name, skipped.reason).second) {
            outline_.skipped.push_back(skipped);
        }
    }
    const std::uint64_t end_ns =
        std::max(part.end_ns.value_or(state.last_ns), part.origin.start_ns);
    outline_.elapsed_ns = std::max(outline_.elapsed_ns, end_ns - part.origin.start_ns);
    outline_.lost_events += state.lost_events();
    outline_.unread_events += part.unread_events;
    if (state.lost_events() != 0) {
        outline_.buffer_bytes = std::max(outline_.buffer_bytes, part.buffer_bytes);
        outline_.buffer_lasts_ns = part.buffer_lasts_ns;
    }
    outline_.calibrated |= part.calibration.has_value();
    outline_.overhead_ns += state.overhead_ns();
    outline_.incomplete |= state.incomplete();
    add_rows(state, rows, query);
}

void PartFacts::add_rows(const pairing::PartState& state, std::span<const PartRow> rows,
                         const Query& query) {
    const bool whole_rows = query.by.empty() && state.selection().takes_all();
    // A call whose own records survived is still misplaced if those of its caller did not.
    const bool may_misplace =
        !whole_rows && !state.has_all_records() && depends_on_nesting(state, query);
    const model::Part& part = *state.part;
    const std::vector<std::optional<std::uint64_t>> counted = counted_calls(part);
    const std::vector<bool> timed = timed_rows(part.plan);
    const std::vector<bool> moved = moved_rows(part);
    const std::set<model::RowIndex> short_of_returns = rows_short_of_returns(part);
    if (!short_of_returns.empty()) {
        warnings_
            ["a %return may lack the calls that were running while other probes were taken out"]
                .push_back(outline_.origins.size() - 1);
    }
    const bool lossy = state.lost_events() != 0 || part.unread_events != 0;
    bool used_short_counter = false;
    for (std::size_t index = 0; index < rows.size(); ++index) {
        const PartRow& row = rows[index];
        if (row.function >= entries_.size()) entries_.resize(row.function + 1);
        OfRow& entry = entries_[row.function];
        // The counters are read a moment apart from the pages, so with none lost, the records rule.
        const bool use_counter = counted[index] && (lossy || row.calls == 0);
        const std::uint64_t missing =
            use_counter ? *counted[index] - std::min(*counted[index], row.calls) : 0;
        if (whole_rows) entry.unrecorded_calls += missing;
        // A race loses some hits, but never all.
        const bool counter_is_short =
            use_counter && *counted[index] != 0 && !counters_are_exact(part);
        used_short_counter |= counter_is_short;
        const bool count_is_known = use_counter ? !counter_is_short : !lossy;
        const bool complete = count_is_known && (whole_rows || missing == 0);
        const bool sees_all = !state.incomplete() && !part.plan.rows[index].is_partial &&
                              !may_misplace && !short_of_returns.contains(index);
        const bool has_no_other_loss = sees_all && (state.gaps != 0 || state.has_all_records());
        entry.between_gaps.all_calls &=
            has_no_other_loss && !(moved[index] && state.with_undecided_calls.contains(index));
        entry.between_gaps.all_times &= has_no_other_loss && !state.partly_timed.contains(index) &&
                                        !(moved[index] && state.with_unseen_ends.contains(index));
        entry.calls_exact &= complete && sees_all;
        // The loss may have been all among the records of other rows.
        const bool timed_all = use_counter && count_is_known && row.timed >= *counted[index];
        entry.saw_every_time &= sees_all && (timed_all || (!lossy && missing == 0)) &&
                                !state.partly_timed.contains(index);
        if (moved[index]) {
            entry.calls_exact &= !state.with_undecided_calls.contains(index);
            entry.saw_every_time &= !state.with_unseen_ends.contains(index);
        }
        if (row.timed + row.lost != 0 || timed[index]) {
            entry.has_times = true;
            outline_.timing.calls += row.calls + missing;
            outline_.timing.timed += row.timed;
            outline_.timing.calls_exact &= count_is_known && sees_all;
        }
    }
    if (used_short_counter && lossy) {
        warnings_
            ["this kernel's hit counters can miss hits that come at once on several CPUs, so "
             "they give only lower bounds"]
                .push_back(outline_.origins.size() - 1);
    }
    for (model::SiteIndex site = 0; site < state.sites.size(); ++site) {
        const std::vector<model::Action>& actions = part.plan.sites[site].actions;
        const std::uint64_t overhead_ns = state.overhead_ns(site);
        for (const model::Action& action : actions) {
            entries_[rows[action.row].function].overhead_ns += overhead_ns / actions.size();
        }
    }
    add_stops(part, part.stopped, rows);
    add_spans(state, rows);
}

void PartFacts::add_spans(const pairing::PartState& state, std::span<const PartRow> rows) {
    for (const pairing::SpanTally& span : state.spans) {
        OfRow& entry = entries_[rows[span.row].function];
        entry.span_counts += span.counts;
        if (span.stop) add_stops(*state.part, {&*span.stop, 1}, rows);
        if (span.counts.evicted + span.counts.interrupted == 0) continue;
        // Those that were given up may have been the longest, and may never have ended.
        entry.saw_every_time = entry.between_gaps.all_times = false;
        entry.calls_exact &= !state.selection().unfinished;
    }
}

void PartFacts::add_stops(const model::Part& part, std::span<const model::StoppedRow> stops,
                          std::span<const PartRow> rows) {
    std::vector<std::size_t> last_rows(entries_.size());
    for (std::size_t index = 0; index < rows.size(); ++index)
        last_rows[rows[index].function] = index;
    for (const model::StoppedRow& stopped : stops) {
        if (stopped.row >= rows.size()) continue;
        const bool goes_on = last_rows[rows[stopped.row].function] != stopped.row;
        if (goes_on && stopped.time_ns < part.origin.start_ns) continue;  // before the last reset
        OfRow& entry = entries_[rows[stopped.row].function];
        const std::uint64_t after_ns =
            stopped.time_ns - std::min(stopped.time_ns, part.origin.start_ns);
        entry.stopped_after_ns = std::min(entry.stopped_after_ns.value_or(after_ns), after_ns);
        entry.stopped_reason = stopped.reason;
        entry.restarted = goes_on;
        if (goes_on) {
            entry.stopped_reason += "; the statistics go on from the later probe";
        }
        // In a set the user stopped it. A run was asked for all the calls, and has only some.
        if (part.origin.set_name.empty()) entry.calls_exact = entry.saw_every_time = false;
    }
    std::set<model::RowIndex> stopped;
    for (const model::StoppedRow& one : part.stopped) {
        if (one.row < rows.size() && last_rows[rows[one.row].function] == one.row)
            stopped.insert(one.row);
    }
    for (const model::RowIndex row : model::rows_beneath(part.plan, stopped)) {
        if (row >= rows.size()) continue;
        OfRow& entry = entries_[rows[row].function];
        entry.calls_exact = entry.saw_every_time = false;
        if (entry.stopped_after_ns) continue;
        const std::uint64_t time_ns = part.stopped.front().time_ns;
        entry.stopped_after_ns = time_ns - std::min(time_ns, part.origin.start_ns);
        entry.stopped_reason = "then or later, with a call that leads to it";
    }
}

Report PartFacts::outline() const {
    Report report = outline_;
    for (const auto& [warning, parts] : warnings_) {
        report.warnings.push_back(parts.size() >= report.origins.size()
                                      ? warning
                                      : names_of(parts, report.origins) + ": " + warning);
    }
    warn_of_missing_and_repeated_parts(report);
    if (!report.origins.empty()) {
        report.start_wall_ns =
            std::ranges::min(report.origins, {}, &model::Origin::start_wall_ns).start_wall_ns;
    } else {
        report.incomplete = true;
        report.warnings.emplace_back(
            "the recording is incomplete: its writer stopped before it had stored anything");
    }
    return report;
}

}  // namespace upc::statistics
