#include "src/runs/overhead.hpp"

#include <gtest/gtest.h>

namespace upc::runs {
namespace {

using Rows = std::vector<model::RowIndex>;

constexpr std::uint64_t ms = 1'000'000;

// Each hit costs a microsecond.
model::Part three_rows() {
    model::Part part = {.calibration = {{.costs = {{{}, {500, 500}, {}}}}}};
    for (const char* name : {"cold", "hot", "warm"}) {
        part.plan.sites.push_back({.actions = {{.row = model::RowIndex(part.plan.rows.size())}}});
        part.plan.rows.push_back({.name = name});
    }
    return part;
}

void spend_ms(OverheadMeter& meter, std::uint64_t cold, std::uint64_t hot, std::uint64_t warm) {
    meter.count_hits(0, 0, cold * 1000);
    meter.count_hits(0, 1, hot * 1000);
    meter.count_hits(0, 2, warm * 1000);
}

TEST(Overhead, DropsNoMoreThanTheBudgetNeeds) {
    const model::Part part = three_rows();
    for (const auto& [percent, dropped] : {std::pair(200.0, Rows{}), {30.0, {1}}, {5.0, {1, 2}}}) {
        OverheadMeter meter(part, percent, 0);
        spend_ms(meter, 1, 40, 9);
        EXPECT_EQ(meter.review(100 * ms), dropped) << percent;
    }
}

TEST(Overhead, AProbeThatTakesAllTheTimeDoesNotTakeARareOneWithIt) {
    model::Part part = three_rows();
    OverheadMeter meter(part, 5, 0);
    spend_ms(meter, 1, 99, 0);
    EXPECT_EQ(meter.review(100 * ms), Rows{1});
    part.stopped.push_back({.row = 1});
    spend_ms(meter, 1, 99, 0);
    EXPECT_EQ(meter.review(200 * ms), Rows{});
}

TEST(Overhead, HitsWithoutRecordsCount) {
    const model::Part part = three_rows();
    OverheadMeter meter(part, 10, 0);
    meter.count_filtered_hits(2, 50'000);
    EXPECT_EQ(meter.review(100 * ms), Rows{2});
    spend_ms(meter, 0, 2, 0);
    meter.count_lost_hits(0, 50'000);
    EXPECT_EQ(meter.review(200 * ms), Rows{1});
}

TEST(Overhead, ACpuIsBusyWhileProbesTakeATwentiethOfIt) {
    using Cpus = std::vector<std::uint32_t>;
    const model::Part part = three_rows();
    OverheadMeter meter(part, std::nullopt, 0);
    meter.count_hits(1, 0, 400);
    meter.count_hits(3, 0, 600);
    EXPECT_EQ(meter.busy_cpus(ms / 2), std::nullopt);
    EXPECT_EQ(meter.busy_cpus(10 * ms), Cpus{3});
    EXPECT_EQ(meter.busy_cpus(20 * ms), Cpus{});
}

TEST(Overhead, ABurstMayUseWhatQuietTimesSaved) {
    const model::Part part = three_rows();
    OverheadMeter meter(part, 10, 0);
    EXPECT_EQ(meter.review(700 * ms), Rows{});
    spend_ms(meter, 0, 50, 0);
    EXPECT_EQ(meter.review(800 * ms), Rows{});
    spend_ms(meter, 0, 50, 0);
    EXPECT_EQ(meter.review(900 * ms), Rows{1});
}

TEST(Overhead, CpusPayInParallel) {
    const model::Part part = three_rows();
    OverheadMeter meter(part, 10, 0);
    for (std::uint32_t cpu = 0; cpu < 8; ++cpu) meter.count_hits(cpu, 1, 5000);
    EXPECT_EQ(meter.review(100 * ms), Rows{});
}

TEST(Overhead, AComplaintNamesTheCulprits) {
    const model::Part part = three_rows();
    OverheadMeter meter(part, std::nullopt, 0);
    spend_ms(meter, 1, 100, 0);
    meter.review(1000 * ms);
    EXPECT_FALSE(meter.slowdown_warning());
    spend_ms(meter, 1, 700, 200);
    meter.review(2000 * ms);
    ASSERT_TRUE(meter.slowdown_warning());
    EXPECT_EQ(meter.slowdown_warning()->hints[0],
              "leave the hottest out: --exclude hot --exclude warm");
}

}  // namespace
}  // namespace upc::runs
