#include "uprobe-count/statistics/comparison.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <set>

namespace upc::statistics {
namespace {

using Verdict = Change::Verdict;

// Of the risk of a false change; the test of means has the rest. A shift that only the typical call
// shows is many times its noise, so that test needs little.
constexpr double typical_share_of_risk = 0.2;

struct Tests {
    WelchTest of_means;
    WelchTest of_typical;
};

// One function in one run.
struct RowOfRun {
    const ReportRow* row = nullptr;

    bool incomplete = false;
};
using RowsOfRuns = std::vector<RowOfRun>;
// By an identity that leaves out what may differ between builds: the binary's path, and the filter.
using Pairs = std::map<pairing::RowIdentity, std::array<RowsOfRuns, 2>>;

// One function on one side.
struct SideEstimates {
    std::optional<Estimate> calls;
    std::optional<Estimate> mean_ns;
    std::optional<Estimate> total_ns;
    std::optional<Estimate> typical_ns;
    std::optional<Estimate> typical_total_ns;  // if every call were typical
    std::size_t untimed_runs = 0;
    double resolution_ns = 0;
    Coverage coverage;
    bool is_cut_short = false;  // so that even exact counts are not those of a whole run

    [[nodiscard]] bool has_whole_calls() const { return coverage.all_calls && !is_cut_short; }
    [[nodiscard]] bool has_whole_total() const { return has_whole_calls() && coverage.all_times; }
};

Pairs pair_rows(const std::array<std::span<const Report>, 2>& sides) {
    std::set<std::string> ambiguous;
    for (const auto& side : sides) {
        for (const Report& run : side) {
            for (const ReportRow& row : run.rows) {
                if (row.name_is_ambiguous) ambiguous.insert(row.name);
            }
        }
    }
    Pairs pairs;
    for (std::size_t side = 0; side < sides.size(); ++side) {
        for (const Report& run : sides.at(side)) {
            std::map<std::pair<std::string, std::string>, std::size_t> occurrences;
            for (const ReportRow& row : run.rows) {
                const std::string file = ambiguous.contains(row.name)
                                             ? std::filesystem::path(row.binary).filename()
                                             : "";
                pairs[{file, row.name, occurrences[{file, row.name}]++}].at(side).push_back(
                    {&row, run.incomplete || row.stopped_after_ns});
            }
        }
    }
    return pairs;
}

Estimate scaled(Estimate estimate, double scale) {
    estimate.value *= scale;
    if (estimate.variance) *estimate.variance *= scale * scale;
    return estimate;
}

SideEstimates summarise_run(const RowOfRun& sample, bool raw) {
    const ReportRow& row = *sample.row;
    const CallSummary& own = raw ? row.raw : row.corrected;
    SideEstimates summary{.calls = Estimate{static_cast<double>(own.calls().value), 0.0},
                          .coverage = own.coverage(),
                          .is_cut_short = sample.incomplete};
    if (!row.was_called()) summary.total_ns = summary.typical_total_ns = Estimate{0, 0.0};
    summary.untimed_runs = row.was_called() && !row.was_timed() ? 1 : 0;
    const std::optional<Statistic> total_time = own.time(Time::total);
    if (!total_time) return summary;

    const Estimate mean = row.batch_means.estimate(raw);
    summary.mean_ns = mean;
    summary.resolution_ns = static_cast<double>(own.resolution_ns());
    // The count is exact, so the total is as sure as the mean, in proportion.
    const auto total = static_cast<double>(total_time->value);
    const double scale = mean.value > 0 ? total / mean.value : static_cast<double>(own.timed());
    summary.total_ns = Estimate{total, scaled(mean, scale).variance, mean.freedom};
    summary.typical_ns = row.batch_means.typical(raw);
    if (summary.typical_ns) summary.typical_total_ns = scaled(*summary.typical_ns, scale);
    return summary;
}

// Runs differ in ways that none shows by itself, so where there are several they are the samples.
SideEstimates summarise(const RowsOfRuns& samples, bool raw) {
    std::vector<SideEstimates> runs;
    SideEstimates all;
    for (const RowOfRun& sample : samples) {
        const SideEstimates& run = runs.emplace_back(summarise_run(sample, raw));
        all.resolution_ns = std::max(all.resolution_ns, run.resolution_ns);
        all.untimed_runs += run.untimed_runs;
        all.is_cut_short |= run.is_cut_short;
        all.coverage.all_calls &= run.coverage.all_calls;
        all.coverage.all_times &= run.coverage.all_times;
    }
    for (const auto statistic :
         {&SideEstimates::calls, &SideEstimates::mean_ns, &SideEstimates::total_ns,
          &SideEstimates::typical_ns, &SideEstimates::typical_total_ns}) {
        std::vector<double> values;
        for (const SideEstimates& run : runs) {
            if (!(run.*statistic)) continue;
            all.*statistic = run.*statistic;
            values.push_back((run.*statistic)->value);
        }
        if (values.size() > 1) all.*statistic = mean_of(values);
    }
    return all;
}

Change judge(const std::optional<Estimate>& before, const std::optional<Estimate>& after,
             WelchTest& test, double least_margin, std::pair<bool, bool> complete) {
    Change change;
    if (before) change.before = before->value;
    if (after) change.after = after->value;
    if (!before || !after) return change;
    if (!complete.first || !complete.second) {
        change.verdict = Verdict::incomplete;
        change.rose_at_least = complete.first && after->value - before->value > least_margin;
        return change;
    }
    const std::optional<double> margin = test.margin(*before, *after);
    if (margin) change.margin = std::max(*margin, least_margin);
    if (std::abs(after->value - before->value) <= change.margin.value_or(least_margin)) {
        change.verdict = Verdict::noise;
    } else {
        change.verdict = margin ? Verdict::changed : Verdict::too_few;
    }
    return change;
}

// A few slow calls can widen the margin of a mean until it hides a shift in all the others.
void judge_typical(Change& change, const std::optional<Estimate>& before,
                   const std::optional<Estimate>& after, WelchTest& test, double least_margin) {
    if (change.verdict != Verdict::noise) return;
    const Change typical = judge(before, after, test, least_margin, {true, true});
    if (typical.verdict != Verdict::changed) return;
    const double whole = change.after.value_or(0) - change.before.value_or(0);
    const double shift = typical.after.value_or(0) - typical.before.value_or(0);
    if (whole * shift <= 0 || std::abs(whole) <= least_margin) return;
    change.verdict = Verdict::changed;
    change.steady = std::abs(shift) < std::abs(whole) ? shift : whole;
}

double value_of(const std::optional<Estimate>& estimate) {
    return estimate ? estimate->value : 0;
}

void judge_row(RowChange& row, SideEstimates before, SideEstimates after, Tests& tests,
               double floor) {
    if (before.mean_ns || after.mean_ns)
        row.untimed_runs = {before.untimed_runs, after.untimed_runs};
    // No calls take no time, but that is worth saying only of a function that can be timed.
    if (!before.mean_ns && !after.mean_ns) before.total_ns = after.total_ns = std::nullopt;
    const double resolution_ns = std::max(before.resolution_ns, after.resolution_ns);
    const auto calls_in_total = [](const SideEstimates& side) {
        return value_of(side.mean_ns) > 0 ? value_of(side.total_ns) / value_of(side.mean_ns)
                                          : value_of(side.calls);
    };
    const double total_resolution_ns =
        resolution_ns * std::max(calls_in_total(before), calls_in_total(after));
    const double least_mean_ns = std::max(floor * value_of(before.mean_ns), resolution_ns);
    const double least_total_ns = std::max(floor * value_of(before.total_ns), total_resolution_ns);
    row.calls = judge(before.calls, after.calls, tests.of_means, 0,
                      {before.has_whole_calls(), after.has_whole_calls()});
    row.mean_ns = judge(before.mean_ns, after.mean_ns, tests.of_means, least_mean_ns, {true, true});
    judge_typical(row.mean_ns, before.typical_ns, after.typical_ns, tests.of_typical,
                  least_mean_ns);

    // However much calls vary, they take more time than no calls do.
    if (row.calls.verdict == Verdict::changed && (row.calls.before == 0 || row.calls.after == 0)) {
        for (SideEstimates* side : {&before, &after}) {
            if (side->total_ns) side->total_ns->variance = 0;
        }
    }
    row.total_ns = judge(before.total_ns, after.total_ns, tests.of_means, least_total_ns,
                         {before.has_whole_total(), after.has_whole_total()});
    judge_typical(row.total_ns, before.typical_total_ns, after.typical_total_ns, tests.of_typical,
                  least_total_ns);
    for (const std::size_t side : {0, 1}) {
        const Coverage coverage = (side == 0 ? before : after).coverage;
        if (!coverage.all_calls) row.calls.completeness.at(side) = Completeness::lower_bound;
        if (coverage.all_times) continue;
        row.total_ns.completeness.at(side) = Completeness::lower_bound;
        if ((side == 0 ? before : after).mean_ns)
            row.mean_ns.completeness.at(side) = Completeness::partial;
    }
}

// Like a count, a sum has no noise within one run.
Change judge_sum(const std::array<RowsOfRuns, 2>& sides, std::size_t index, WelchTest& test) {
    std::array<std::optional<Estimate>, 2> estimates;
    std::array<Completeness, 2> completeness{};
    std::array<bool, 2> is_whole = {true, true};
    for (const std::size_t side : {0, 1}) {
        std::vector<double> values;
        for (const RowOfRun& run : sides.at(side)) {
            const SumSummary& sum = run.row->sums[index];
            if (const auto number = sum.number()) values.push_back(*number);
            completeness.at(side) = std::max(completeness.at(side), sum.completeness);
            is_whole.at(side) &= sum.completeness == Completeness::complete && !run.incomplete;
        }
        if (values.empty()) continue;
        estimates.at(side) = values.size() == 1 ? Estimate{values.front(), 0.0} : mean_of(values);
    }
    Change change = judge(estimates[0], estimates[1], test, 0, {is_whole[0], is_whole[1]});
    change.completeness = completeness;
    return change;
}

double size_of(const Change& change) {
    return std::abs(change.after.value_or(0) - change.before.value_or(0));
}

// Under different filters the two sides are of different calls.
void discount_if_filters_differ(RowChange& row, const std::array<RowsOfRuns, 2>& sides) {
    std::set<std::string_view> filters;
    for (const RowsOfRuns& side : sides) {
        for (const RowOfRun& sample : side) filters.insert(sample.row->filter);
    }
    std::vector<Change*> changes = {&row.calls, &row.mean_ns, &row.total_ns};
    for (Change& sum : row.sums) changes.push_back(&sum);
    for (Change* change : changes) {
        if (filters.size() == 1 || change->verdict == Verdict::none) continue;
        *change = {change->before, change->after, std::nullopt, Verdict::incomplete,
                   change->completeness};
    }
}

bool is_timed(const RowsOfRuns& samples) {
    return std::ranges::any_of(samples, [](const RowOfRun& one) { return one.row->was_timed(); });
}

}  // namespace

std::optional<double> Change::percent() const {
    if (!before || !after) return std::nullopt;
    if (*before == *after) return 0;
    return *before == 0 ? HUGE_VAL : (*after - *before) * 100 / std::abs(*before);
}

bool Change::rose_above(double limit_percent) const {
    if (steady) return *steady * 100 > limit_percent * before.value_or(0);
    const bool stands = verdict == Verdict::changed || verdict == Verdict::too_few || rose_at_least;
    return stands && percent().value_or(0) > limit_percent;
}

Comparison compare(std::span<const Report> before, std::span<const Report> after,
                   double noise_floor_percent) {
    const auto is_corrected = [](const Report& run) {
        return !run.selection.raw &&
               (run.calibrated || std::ranges::none_of(run.rows, &ReportRow::was_timed));
    };
    Comparison found{.runs_before = before.size(),
                     .runs_after = after.size(),
                     .noise_floor_percent = noise_floor_percent,
                     .corrected = std::ranges::all_of(before, is_corrected) &&
                                  std::ranges::all_of(after, is_corrected)};
    if (!before.empty()) found.sums = before.front().query.sums;
    const Pairs pairs = pair_rows({before, after});
    found.tests = std::ranges::count_if(pairs, [](const auto& pair) {
        return is_timed(pair.second[0]) && is_timed(pair.second[1]);
    });
    // Bonferroni's correction: otherwise one function in twenty would change by chance.
    const double risk =
        (1 - comparison_confidence) / std::max(static_cast<double>(found.tests), 1.0);
    Tests tests{WelchTest(risk * (1 - typical_share_of_risk)),
                WelchTest(risk * typical_share_of_risk)};
    for (const auto& [identity, sides] : pairs) {
        RowChange& row =
            found.rows.emplace_back(RowChange{.name = identity.name, .binary = identity.binary});
        judge_row(row, summarise(sides[0], !found.corrected), summarise(sides[1], !found.corrected),
                  tests, noise_floor_percent / 100);
        for (std::size_t sum = 0; sum < found.sums.size(); ++sum)
            row.sums.push_back(judge_sum(sides, sum, tests.of_means));
        discount_if_filters_differ(row, sides);
    }
    std::ranges::stable_sort(found.rows, std::greater(), [](const RowChange& row) {
        return std::pair(size_of(row.total_ns), size_of(row.calls));
    });
    return found;
}

}  // namespace upc::statistics
