#include "uprobe-count/statistics/comparison.hpp"

#include <gtest/gtest.h>

#include <random>

namespace upc::statistics {
namespace {

using Verdict = Change::Verdict;
using Durations = std::vector<std::int64_t>;

void add_function(Report& run, const std::string& name, const Durations& durations,
                  Coverage coverage = {}, std::uint64_t resolution_ns = 0) {
    ReportRow& row = run.rows.emplace_back(ReportRow{.name = name});
    Accumulator sums;
    for (const std::int64_t duration : durations) {
        row.batch_means.add({duration, duration});
        sums.add({.outcome = pairing::Call::Outcome::returned,
                  .duration = {duration, duration},
                  .resolution_ns = resolution_ns});
    }
    row.raw = sums.summary(true, coverage);
    row.summary = row.corrected = sums.summary(false, coverage);
}

Report run_of(const Durations& durations, Coverage coverage = {}, std::uint64_t resolution_ns = 0) {
    Report run;
    add_function(run, "f", durations, coverage, resolution_ns);
    return run;
}

RowChange change_of(const Report& before, const Report& after, double floor = 0) {
    return compare({&before, 1}, {&after, 1}, floor).rows.at(0);
}

// Noise that lasts for some fifty calls, as a busy neighbour's does.
Durations drifting(std::mt19937& random, double mean_ns) {
    std::uniform_real_distribution<double> shock(-100, 100);
    Durations durations;
    for (double drift = 0; durations.size() < 5000; drift = 0.98 * drift + shock(random)) {
        durations.push_back(static_cast<std::int64_t>(mean_ns + drift));
    }
    return durations;
}

// A call takes about `usual_ns`, and by this chance 6 ms more.
Durations tailed(std::mt19937& random, std::size_t calls, std::int64_t usual_ns, unsigned percent) {
    Durations durations(calls);
    for (std::int64_t& duration : durations) {
        duration = usual_ns + static_cast<std::int64_t>(random() % 10'000);
        if (random() % 100 < percent) duration += 6'000'000;
    }
    return durations;
}

// Every tenth call is slow.
Report run_with_tail(std::int64_t usual_ns, std::int64_t slow_ns, std::size_t calls = 20) {
    Durations durations(calls, usual_ns);
    for (std::size_t index = 9; index < calls; index += 10) durations[index] = slow_ns;
    return run_of(durations);
}

TEST(Student, QuantilesAreThoseOfTheTables) {
    EXPECT_NEAR(student_quantile(0.05, 1), 12.706, 0.001);
    EXPECT_NEAR(student_quantile(0.05, 2), 4.303, 0.001);
    EXPECT_NEAR(student_quantile(0.05, 5), 2.571, 0.001);
    EXPECT_NEAR(student_quantile(0.01, 30), 2.750, 0.001);
    EXPECT_NEAR(student_quantile(0.001, 15), 4.073, 0.001);
    EXPECT_NEAR(student_quantile(0.05, 1000), 1.962, 0.001);
}

TEST(Comparison, MarginIsWelchs) {
    // Each mean has a variance of 5,000, with 8 degrees of freedom together: t at 4% is 2.449.
    const Report before = run_of({800, 900, 1000, 1100, 1200});
    const RowChange near = change_of(before, run_of({1044, 1144, 1244, 1344, 1444}));
    EXPECT_NEAR(near.mean_ns.margin.value_or(0), 244.9, 0.1);
    EXPECT_NEAR(near.total_ns.margin.value_or(0), 5 * 244.9, 0.5);
    EXPECT_EQ(near.mean_ns.verdict, Verdict::noise);
    EXPECT_FALSE(near.mean_ns.rose_above(0));
    const RowChange far = change_of(before, run_of({1045, 1145, 1245, 1345, 1445}));
    EXPECT_EQ(far.mean_ns.verdict, Verdict::changed);
    EXPECT_TRUE(far.mean_ns.rose_above(24.4));
    EXPECT_FALSE(far.mean_ns.rose_above(24.6));
}

TEST(Comparison, CorrelatedNoiseIsSeldomAChangeAndATrueChangeAlwaysIs) {
    std::mt19937 random(1);
    int false_changes = 0;
    for (int trial = 0; trial < 100; ++trial) {
        const Report before = run_of(drifting(random, 10'000));
        false_changes +=
            change_of(before, run_of(drifting(random, 10'000))).mean_ns.verdict != Verdict::noise;
        EXPECT_TRUE(change_of(before, run_of(drifting(random, 10'500))).mean_ns.rose_above(0));
    }
    // A test on single calls would say "changed" in four trials out of five.
    EXPECT_LE(false_changes, 15);
}

TEST(Comparison, TheMiddleIsYuens) {
    // Clamped to 3..6, the squares about their mean come to 14.
    const Estimate middle = middle_of({1000, 1, 2, 3, 4, 5, 6, 7});
    EXPECT_DOUBLE_EQ(middle.value, 4.5);
    EXPECT_DOUBLE_EQ(middle.variance.value_or(0), 14.0 / (4 * 3));
    EXPECT_EQ(middle.freedom, 3);
}

TEST(Comparison, ASteadyShiftUnderAHeavyTailIsAChange) {
    const RowChange change = change_of(run_with_tail(100, 6100), run_with_tail(700, 6700), 5);
    EXPECT_EQ(change.mean_ns.verdict, Verdict::changed);
    EXPECT_EQ(change.mean_ns.steady, 600);
    EXPECT_EQ(change.total_ns.steady, 20 * 600);
    EXPECT_TRUE(change.mean_ns.rose_above(85));
    EXPECT_FALSE(change.mean_ns.rose_above(86));
}

TEST(Comparison, ASmallShiftDoesNotVouchForTheTail) {
    const Report before = run_with_tail(100, 6100);
    EXPECT_EQ(change_of(before, run_with_tail(130, 12'000), 5).mean_ns.verdict, Verdict::noise);
    const Change mean = change_of(before, run_with_tail(156, 12'000), 5).mean_ns;
    EXPECT_TRUE(mean.rose_above(7.9));
    EXPECT_FALSE(mean.rose_above(8.1));
    EXPECT_EQ(change_of(before, run_with_tail(200, 300), 5).mean_ns.verdict, Verdict::noise);
}

TEST(Comparison, AHeavyTailSeldomMakesAChangeOrHidesOne) {
    std::mt19937 random(1);
    for (const std::size_t calls : {20, 64, 300}) {
        for (const unsigned percent : {10, 30, 50}) {
            int false_rises = 0;
            int found = 0;
            for (int trial = 0; trial < 400; ++trial) {
                const Report before = run_of(tailed(random, calls, 100'000, percent));
                const auto rose = [&](std::int64_t usual_ns) {
                    const Report after = run_of(tailed(random, calls, usual_ns, percent));
                    return change_of(before, after, 5).mean_ns.rose_above(10);
                };
                false_rises += rose(100'000);
                found += rose(700'000);
            }
            EXPECT_LE(false_rises, 20) << calls << " calls, " << percent;
            EXPECT_GE(found, percent == 10 ? 280 : 0) << calls << " calls";
        }
    }
}

TEST(Comparison, CallsThatStopOrStartChangeTheTotal) {
    for (const Report& called : {run_with_tail(1, 6100), run_of({5, 6000})}) {
        EXPECT_EQ(change_of(called, run_of({}), 5).total_ns.verdict, Verdict::changed);
        EXPECT_TRUE(change_of(run_of({}), called, 5).total_ns.rose_above(1000));
    }
}

TEST(Comparison, ManyFunctionsShareTheRisk) {
    Report before;
    Report after;
    for (const char* name : {"a", "b", "c", "d"}) {
        add_function(before, name, {800, 900, 1000, 1100, 1200});
        add_function(after, name, {800, 900, 1000, 1100, 1200});
    }
    EXPECT_NEAR(change_of(before, after).mean_ns.margin.value_or(0), 335.5, 0.1);  // t at 1%
}

TEST(Comparison, FloorAndResolutionAreNoise) {
    Report before = run_of(Durations(100, 1000));
    Report after = run_of(Durations(100, 1040));
    EXPECT_EQ(change_of(before, after, 5).mean_ns.verdict, Verdict::noise);
    EXPECT_EQ(change_of(before, after, 3).mean_ns.verdict, Verdict::changed);
    after = run_of(Durations(100, 1040), {}, 50);
    before.calibrated = after.calibrated = true;
    EXPECT_EQ(change_of(before, after).mean_ns.verdict, Verdict::noise);
    EXPECT_EQ(change_of(before, after).total_ns.verdict, Verdict::noise);
}

TEST(Comparison, OneCallCannotBeExcusedAsNoise) {
    const RowChange change = change_of(run_of({1000}), run_of({2000}));
    EXPECT_EQ(change.mean_ns.verdict, Verdict::too_few);
    EXPECT_TRUE(change.mean_ns.rose_above(99));
}

TEST(Comparison, LostRecordsSpoilCallsAndTotalsAndMarkMeans) {
    const Report before = run_of(Durations(10, 1000), {false, false});
    const RowChange change = change_of(before, run_of(Durations(100, 2000)));
    EXPECT_EQ(change.calls.verdict, Verdict::incomplete);
    EXPECT_FALSE(change.total_ns.rose_above(0));
    EXPECT_EQ(change.mean_ns.completeness,
              (std::array{Completeness::partial, Completeness::complete}));
    EXPECT_TRUE(change.mean_ns.rose_above(99));
}

}  // namespace
}  // namespace upc::statistics
