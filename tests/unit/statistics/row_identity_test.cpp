#include <gtest/gtest.h>

#include "../pairing/script.hpp"
#include "uprobe-count/statistics/comparison.hpp"
#include "uprobe-count/statistics/live.hpp"
#include "uprobe-count/statistics/slowest_of_each.hpp"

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
    EXPECT_EQ(figures.recent[0].max_ns, 7);
    EXPECT_EQ(figures.recent[2].max_ns, std::nullopt);
}

TEST_F(Identities, AComparisonHasTheCallsOfBothProbes) {
    call(old_f, 10, 20);
    call(new_f, 100, 190);
    std::vector<statistics::Measurement> runs(1);
    statistics::Aggregator aggregator({});
    statistics::DurationBatcher batcher(runs[0].durations);
    ASSERT_TRUE(play({&aggregator, &batcher}));
    runs[0].report = aggregator.report();
    EXPECT_EQ(statistics::compare(runs, runs, 0).rows.at(0).mean_ns.after, 50);
}

TEST_F(Identities, RowsWithDifferentFiltersKeepTheirOwnSlowestCalls) {
    part.plan.rows[new_f.row].filter = "duration > 0";
    call(old_f, 10, 20);
    call(new_f, 100, 190);
    statistics::Aggregator aggregator({});
    statistics::SlowestOfEach slowest;
    ASSERT_TRUE(play({&aggregator, &slowest}));
    const statistics::Report figures = aggregator.report();
    ASSERT_EQ(slowest.of(figures.rows[0]).size(), 1);
    ASSERT_EQ(slowest.of(figures.rows[2]).size(), 1);
    EXPECT_EQ(slowest.of(figures.rows[2])[0].duration.raw_ns, 90);
}

TEST_F(Identities, NamesakesOfARunStayApartWhenOneIsStopped) {
    part.origin.set_name.clear();
    EXPECT_EQ(report().rows.size(), 4);
}

}  // namespace
}  // namespace upc::testing
