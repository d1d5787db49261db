#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "../pairing/script.hpp"

namespace upc::testing {
namespace {

using statistics::Report;
using statistics::ReportRow;

class Statistics : public ::testing::Test, public Script {
public:
    // f takes 100 us, and calls g ten times for 3 us.
    void nest() {
        hit(0, f.entry, 9000);
        for (std::uint64_t index = 1; index <= 10; ++index)
            call(g, index * 5000, index * 5000 + 3000);
        hit(100'000, f.exit, 9000);
    }

    Function f = function("f");
    Function g = function("g");
};

TEST_F(Statistics, PercentilesAreWithinOnePercent) {
    std::mt19937 random(1);
    std::lognormal_distribution<double> spread(9, 3);
    std::vector<std::uint64_t> durations;
    for (std::uint64_t now_ns = 0; durations.size() < 20'000; now_ns += durations.back() + 1) {
        // Many are equal, so that a bucket's count must carry.
        durations.push_back(durations.size() % 10 == 0 ? 777 : std::llround(spread(random)));
        call(f, now_ns, now_ns + durations.back());
    }
    std::ranges::sort(durations);
    const ReportRow row = report().rows[0];
    EXPECT_NEAR(ns(row.raw, Time::p50), durations[9'999], durations[9'999] / 100.0);
    EXPECT_NEAR(ns(row.raw, Time::p90), durations[17'999], durations[17'999] / 100.0);
    EXPECT_NEAR(ns(row.raw, Time::p99), durations[19'799], durations[19'799] / 100.0);
    EXPECT_EQ(ns(row.raw, Time::min), durations.front());
    EXPECT_EQ(ns(row.raw, Time::max), durations.back());
    for (const auto& bucket : row.histogram.octaves()) {
        EXPECT_EQ(bucket.count, std::ranges::lower_bound(durations, bucket.high_ns) -
                                    std::ranges::lower_bound(durations, bucket.low_ns));
    }
}

TEST_F(Statistics, ASmallSpreadSurvivesLongCalls) {
    constexpr std::uint64_t minute_ns = 60'000'000'000;
    for (std::uint64_t index = 0; index < 3; ++index) {
        call(f, 2 * index * minute_ns, (2 * index + 1) * minute_ns + 10 * index);
    }
    const ReportRow row = report().rows[0];
    EXPECT_EQ(ns(row.raw, Time::mean), minute_ns + 10);
    EXPECT_EQ(ns(row.raw, Time::stddev), 10);
}

TEST_F(Statistics, ARecursiveCallAddsOnceToEachGroupThatItIsIn) {
    hit(0, f.entry, 900);  // never returns
    hit(10, f.entry, 800);
    hit(20, f.entry, 700);
    hit(30, f.exit, 700);
    hit(50, f.exit, 800);
    const ReportRow whole = report().rows[0];
    EXPECT_EQ(ns(whole.raw, Time::total), 40);
    EXPECT_EQ(ns(whole.raw, Time::mean), 25);
    EXPECT_EQ(ns(report({}, {.where = "depth == 1"}).rows[0].raw, Time::total), 40);
    const Report split = report({.by = {"depth"}});
    EXPECT_EQ(ns(split.rows[1].raw, Time::total), 40);
    EXPECT_EQ(ns(split.rows[2].raw, Time::total), 10);
}

TEST_F(Statistics, CorrectionTakesOutEveryHitInsideACall) {
    part.calibration = {.costs = {{{.before_ns = 600, .after_ns = 400}}}, .resolution_ns = 50};
    nest();
    const Report figures = report();
    EXPECT_EQ(ns(figures.rows[1].raw, Time::mean), 3000);
    EXPECT_EQ(ns(figures.rows[1].corrected, Time::mean), 2000);
    EXPECT_EQ(ns(figures.rows[1].corrected, Time::p99), 2000);
    EXPECT_EQ(ns(figures.rows[0].raw, Time::self), 70'000);
    EXPECT_EQ(ns(figures.rows[0].corrected, Time::total), 100'000 - 1000 - 20 * 1000);
    EXPECT_EQ(ns(figures.rows[0].corrected, Time::self), 79'000 - 10 * 2000);
    EXPECT_EQ(figures.overhead_ns, 22'000);
    EXPECT_FALSE(figures.rows[1].summary.below_resolution());
}

TEST_F(Statistics, AFunctionShorterThanItsProbesIsMarkedAndNeverNegative) {
    part.calibration = {.costs = {{{.before_ns = 2000, .after_ns = 1100}}}, .resolution_ns = 50};
    nest();
    const ReportRow row = report().rows[1];
    EXPECT_TRUE(row.summary.below_resolution());
    EXPECT_EQ(ns(row.corrected, Time::total) + ns(row.corrected, Time::self) +
                  ns(row.corrected, Time::max),
              0);
}

TEST_F(Statistics, TheKernelsCountersKeepCallsExactWhereEachHitIsACall) {
    site({action(ActionKind::loop_back, g.row)});
    part.site_hits = {50, 50, 70, 60, 10};
    lose(0, 236);
    call(f, 0, 1);
    call(g, 2, 3);
    const Report figures = report();
    EXPECT_EQ(figures.lost_events, 236);
    EXPECT_EQ(std::tuple(figures.rows[0].summary.calls().value,
                         figures.rows[0].summary.calls().is_complete()),
              std::tuple(50, true));
    EXPECT_EQ(std::tuple(figures.rows[1].summary.calls().value,
                         figures.rows[1].summary.calls().is_complete()),
              std::tuple(1, false));
    const ReportRow split = report({.by = {"tid"}}).rows[0];
    EXPECT_EQ(std::tuple(split.summary.calls().value, split.summary.calls().is_complete()),
              std::tuple(1, false));
}

TEST_F(Statistics, TimesAreExactAfterALossOnlyWhereEveryCountedCallWasTimed) {
    site({action(ActionKind::hit, row("only_counted"))});
    part.site_hits = {50, 50, 1, 1, 9};
    lose(0, 107);
    call(f, 0, 1);
    call(g, 2, 3);
    const Report figures = report();
    EXPECT_FALSE(figures.rows[0].summary.coverage().all_times);
    EXPECT_TRUE(figures.rows[1].summary.coverage().all_times);
    EXPECT_TRUE(figures.rows[2].summary.coverage().all_times);
}

TEST_F(Statistics, CountersThatMayHaveRacedGiveLowerBounds) {
    part.site_hits = {50, 50, 0, 0};
    lose(0, 98);
    call(f, 0, 1);
    const auto is_exact = [&](const char* kernel, std::optional<bool> evidence) {
        part.origin.kernel = kernel;
        part.site_hits_exact = evidence;
        const Report figures = report();
        EXPECT_EQ(figures.rows[0].summary.calls().value, 50);
        EXPECT_TRUE(figures.rows[1].summary.calls().is_complete());
        EXPECT_EQ(figures.warnings.empty(), figures.rows[0].summary.calls().is_complete());
        return figures.rows[0].summary.calls().is_complete();
    };
    EXPECT_FALSE(is_exact("6.1.0-59-cloud-amd64", std::nullopt));
    EXPECT_FALSE(is_exact("6.8.0", std::nullopt));
    EXPECT_TRUE(is_exact("6.12.1", std::nullopt));
    EXPECT_TRUE(is_exact("5.14.0-427.el9", true));
    EXPECT_FALSE(is_exact("7.0.4", false));
}

TEST_F(Statistics, AFunctionThatIsProbedAgainKeepsItsRow) {
    part.origin.set_name = "default";
    const Function again = function("f");
    part.stopped.push_back({f.row, start_ns + 5, "deleted"});
    call(f, 1, 2);
    call(again, 10, 12);
    const Report figures = report();
    ASSERT_EQ(figures.rows.size(), 2);
    EXPECT_EQ(ns(figures.rows[0].raw, Time::total), 3);
    EXPECT_EQ(figures.rows[0].stopped_after_ns, 5);
}

TEST_F(Statistics, PartsAddUpAndShowTheSpreadBetweenRanks) {
    statistics::Aggregator aggregator({});
    for (const std::int64_t rank : {0, 1, 2}) {
        Script other;
        other.part.origin.rank = rank;
        const Function own = other.function("f");
        if (rank != 2) other.call(own, 0, 100 + 100 * rank);
        ASSERT_TRUE(other.play({&aggregator}));
    }
    const Report figures = aggregator.report();
    ASSERT_EQ(figures.rows.size(), 1);
    const statistics::RankSpread spread = figures.rows[0].spread.value();
    EXPECT_EQ(std::tuple(spread.min.value, spread.mean.value, spread.max.value),
              std::tuple(0, 100, 200));
    EXPECT_EQ(std::tuple(spread.min_rank, spread.max_rank), std::tuple(2, 1));
}

TEST_F(Statistics, ARankThatDidNotProbeAFunctionIsNoPartOfItsSpread) {
    statistics::Aggregator aggregator({});
    for (const std::int64_t rank : {0, 1, 2}) {
        Script other;
        other.part.origin.rank = rank;
        other.call(other.function(rank == 1 ? "g" : "f"), 0, 100 + 100 * rank);
        ASSERT_TRUE(other.play({&aggregator}));
    }
    const ReportRow row = aggregator.report().rows[0];
    const statistics::RankSpread spread = row.spread.value();
    EXPECT_EQ(std::tuple(spread.min.value, spread.mean.value, spread.max.value),
              std::tuple(100, 200, 300));
    EXPECT_EQ(std::tuple(spread.ranks, spread.min_rank, spread.max_rank), std::tuple(2, 0, 2));
    EXPECT_EQ(row.notes, std::vector<std::string>{"probed in only 2 of the 3 ranks"});
}

TEST_F(Statistics, ARankThatTheConditionLeavesOutIsNoPartOfTheSpread) {
    const auto ranks_and_min = [](const std::string& where) {
        statistics::Aggregator aggregator({});
        for (const std::int64_t rank : {0, 1, 2}) {
            Script other;
            other.part.origin.rank = rank;
            other.call(other.function("f"), 0, 100 + 100 * rank);
            EXPECT_TRUE(other.play({&aggregator}, {.where = where}));
        }
        const statistics::RankSpread spread = aggregator.report().rows[0].spread.value();
        return fmt::format("{} {}", spread.ranks, spread.min.value);
    };
    EXPECT_EQ(ranks_and_min("rank != 0"), "2 200");
    EXPECT_EQ(ranks_and_min("!(rank == 0 || duration > 1s)"), "2 200");
    EXPECT_EQ(ranks_and_min("rank > 0 && duration > 250"), "2 0");
    EXPECT_EQ(ranks_and_min("rank > 0 || duration > 250"), "3 0");
}

TEST_F(Statistics, TheRanksOfOnePartHaveAllItsProbes) {
    facts = {{.tid = 1, .pid = 1, .rank = 0}, {.tid = 2, .pid = 2, .rank = 1}};
    call(f, 10, 20, {.tid = 1});
    call(g, 30, 40, {.tid = 2});
    const statistics::RankSpread spread = report().rows[0].spread.value();
    EXPECT_EQ(std::tuple(spread.ranks, spread.min.value, spread.min_rank), std::tuple(2, 0, 1));
}

TEST_F(Statistics, ThreadsAndChildrenInheritARankThatWasLearnedOfAProcess) {
    facts = {{.tid = 1, .pid = 1}, {.time_ns = start_ns + 2, .tid = 2, .pid = 2, .rank = 7}};
    spawn(1, 2, false);
    spawn(3, 3, true, {.tid = 2});
    spawn(4, 4, false, {.tid = 3});
    for (const std::int32_t tid : {1, 2, 3, 4}) call(f, 10 * tid, 10 * tid + 1, {.tid = tid});
    const Report by_rank = report({.by = {"rank"}});
    EXPECT_EQ(static_cast<int>(by_rank.rows[0].keys[0].integer), 7);
    EXPECT_EQ(by_rank.rows[0].summary.calls().value, 3);
    EXPECT_EQ(report({.by = {"pid"}}).rows[1].summary.calls().value, 2);
}

TEST_F(Statistics, ATimeRangeTakesCallsByTheirEntry) {
    nest();
    const Report figures = report({}, {.since_ns = 10'000, .until_ns = 25'000});
    EXPECT_EQ(figures.rows[0].summary.calls().value, 0);
    EXPECT_EQ(figures.rows[1].summary.calls().value, 3);
}

TEST_F(Statistics, KeepsTheSlowestCalls) {
    for (const std::uint64_t index : {0, 1, 2, 3, 4})
        call(f, 100 * index, 100 * index + index * 7 % 5);
    const Report figures = report({.slowest = 2});
    ASSERT_EQ(figures.slowest.size(), 2);
    EXPECT_EQ(figures.slowest[0].since_start_ns, 200);
    EXPECT_EQ(figures.slowest[1].since_start_ns, 400);
}

TEST_F(Statistics, SplitsTimeOffTheCpuIntoBlockedAndWaiting) {
    enable_scheduler();
    hit(0, f.entry, 900);
    context_switch(10, 1, 1, 0);
    wake(110, 1);
    context_switch(115, 0, 0, 1);
    context_switch(120, 1, 0x100, 9);  // preempted
    context_switch(140, 9, 0, 1);
    hit(150, f.exit, 900);
    const ReportRow row = report({.off_cpu = true}).rows[0];
    EXPECT_EQ(std::tuple(ns(row.raw, Time::blocked), ns(row.raw, Time::waiting)),
              std::tuple(100, 25));
}

TEST_F(Statistics, CorrectionNeverTakesOutTimeOffTheCpu) {
    part.calibration = {.costs = {{{.before_ns = 60, .after_ns = 40}}}};
    enable_scheduler();
    hit(0, f.entry, 900);
    context_switch(10, 1, 0x100, 9);
    context_switch(1010, 9, 0, 1);
    hit(1020, f.exit, 900);
    EXPECT_EQ(ns(report({.off_cpu = true}).rows[0].corrected, Time::total), 1000);
}

TEST_F(Statistics, AMeanThatRestsOnAFewSlowCallsOfATinyFunctionIsExplained) {
    part.calibration = {.costs = {{{.before_ns = 600, .after_ns = 400}}}, .resolution_ns = 100};
    for (std::uint64_t index = 0; index < 50; ++index) call(f, 2000 * index, 2000 * index + 1002);
    call(f, 200'000, 3'000'000);
    call(g, 4'000'000, 4'005'000);
    const Report figures = report();
    EXPECT_THAT(figures.rows[f.row].notes,
                ::testing::ElementsAre(::testing::HasSubstr("preempted")));
    EXPECT_TRUE(figures.rows[g.row].notes.empty());
}

TEST_F(Statistics, ARowAndItsNodeAndItsSlowestCallAgreeOnWhatIsTooShort) {
    part.calibration = {.costs = {{{.before_ns = 600, .after_ns = 400}}}, .resolution_ns = 100};
    call(f, 0, 1030);
    const Report found = report({.slowest = 1, .tree = true});
    EXPECT_EQ(found.rows[0].summary.time(Time::max)->below_ns, 100);
    EXPECT_EQ(found.tree.at(0).summary.time(Time::total)->below_ns, 100);
    EXPECT_EQ(found.slowest.at(0).duration.below_ns, 100);
}

TEST_F(Statistics, ADamagedPageCostsOnlyItsOwnRecords) {
    for (std::uint64_t index = 0; index < 100; ++index) call(f, 10 * index, 10 * index + 1);
    pages[0][page_bytes + 9] = 0xff;  // its length
    const Report figures = report();
    EXPECT_TRUE(figures.incomplete);
    EXPECT_EQ(figures.lost_events, 0);
    EXPECT_FALSE(figures.rows[0].summary.calls().is_complete());
    EXPECT_EQ(ns(figures.rows[0].raw, Time::max), 1);
    EXPECT_GT(figures.rows[0].summary.timed(), 60);
}

TEST_F(Statistics, RefusesNamesThatNothingRecorded) {
    EXPECT_NE(report({.by = {"kind"}}).warnings.at(0).find("'kind'"), std::string::npos);
    EXPECT_NE(report({}, {.where = "kind > 1"}).warnings.at(0).find("kind"), std::string::npos);
}

}  // namespace
}  // namespace upc::testing
