#include <gtest/gtest.h>

#include "../pairing/script.hpp"
#include "uprobe-count/statistics/comparison.hpp"
#include "uprobe-count/statistics/live.hpp"

namespace upc::testing {
namespace {

// A set after `add f g; del f; add f; add h`.
class Identities : public ::testing::Test, public Script {
public:
    Identities() {
        part.origin.set_name = "default";
        part.stopped.push_back({old_f.row, start_ns + 50, "deleted"});
    }

    const Function old_f = function("f");
    const Function g = function("g");
    const Function new_f = function("f");
    const Function h = function("h");
};

TEST_F(Identities, ALiveRateStaysWithItsRow) {
    call(new_f, 100, 107);
    statistics::LiveMeter meter;
    ASSERT_TRUE(play({&meter}));
    const statistics::LiveStatistics figures = meter.end_interval(true);
    ASSERT_EQ(figures.report.rows.size(), 3);
    EXPECT_TRUE(figures.report.rows[0].restarted);
    EXPECT_EQ(ns(figures.recent[0].summary, Time::max), 7);
    EXPECT_EQ(figures.recent[2].summary.calls().value, 0);
}

TEST_F(Identities, ALiveRateIsALowerBoundWhereTheProbesMissCalls) {
    part.plan.rows[h.row].is_partial = true;
    statistics::LiveMeter meter;
    ASSERT_TRUE(play({&meter}));
    const statistics::LiveStatistics live = meter.end_interval(true);
    EXPECT_TRUE(live.recent[1].summary.coverage().all_calls);
    EXPECT_FALSE(live.recent[2].summary.coverage().all_calls);
}

TEST_F(Identities, AComparisonHasTheCallsOfBothProbes) {
    call(old_f, 10, 20);
    call(new_f, 100, 190);
    const std::vector runs = {report({.batch_means = true})};
    EXPECT_EQ(statistics::compare(runs, runs, 0).rows.at(0).mean_ns.after, 50);
}

TEST_F(Identities, RowsWithDifferentFiltersKeepTheirOwnSlowestCalls) {
    part.plan.rows[new_f.row].filter = "duration > 0";
    call(old_f, 10, 20);
    call(new_f, 100, 190);
    const statistics::Report figures = report({.slowest_of_each = 3});
    ASSERT_EQ(figures.rows[0].slowest.size(), 1);
    ASSERT_EQ(figures.rows[2].slowest.size(), 1);
    EXPECT_EQ(figures.rows[2].slowest[0].duration.value, 90);
}

TEST_F(Identities, NamesakesOfARunStayApartWhenOneIsStopped) {
    part.origin.set_name.clear();
    EXPECT_EQ(report().rows.size(), 4);
}

TEST(IdentitiesOfTwoBuilds, BinariesMatterOnlyWhereANameIsInTwo) {
    using Called = std::tuple<const char*, const char*, std::uint64_t>;
    const auto run_of = [](std::initializer_list<Called> functions) {
        statistics::Aggregator aggregator({.batch_means = true});
        for (const auto& [name, binary, calls] : functions) {
            Script script;
            script.part.plan.binaries[0].path = binary;
            const Function called = script.function(name);
            for (std::uint64_t index = 0; index < calls; ++index)
                script.call(called, 2 * index, 2 * index + 1);
            EXPECT_TRUE(script.play({&aggregator}));
        }
        return std::vector{aggregator.report()};
    };
    const statistics::Comparison comparison = statistics::compare(
        run_of(
            {{"main", "/old/app-1", 1}, {"init", "/old/liba.so", 2}, {"init", "/old/libb.so", 3}}),
        run_of(
            {{"init", "/new/libb.so", 3}, {"init", "/new/liba.so", 2}, {"main", "/new/app-2", 1}}),
        0);
    ASSERT_EQ(comparison.rows.size(), 3U);
    for (const statistics::RowChange& row : comparison.rows)
        EXPECT_EQ(row.calls.percent(), 0) << row.name;
}

}  // namespace
}  // namespace upc::testing
