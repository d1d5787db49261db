#include <gtest/gtest.h>

#include "script.hpp"

namespace upc::testing {
namespace {

constexpr std::int32_t sampler_tid = 99;

// In the calibration an emulated hit cost 1,000 ns, half on either side of its stamp.
class CostFactor : public ::testing::Test, public Script {
public:
    CostFactor() {
        part.calibration = {.costs = {{{500, 500}, {500, 3500}}}};
        part.cost_sampling = {sampler_tid, {1000}};
    }

    // Gives the time of its last record.
    std::uint64_t visit(std::uint64_t time_ns, std::uint64_t hit_ns, std::uint32_t cpu = 0) {
        for (std::size_t call = 0; call < model::CostSampling::calls_in_a_row; ++call) {
            hit(time_ns + call * hit_ns, model::trial_tag, 0, {sampler_tid, cpu});
        }
        return time_ns + (model::CostSampling::calls_in_a_row - 1) * hit_ns;
    }
    void visited_call(std::uint64_t time_ns, std::uint64_t raw_ns) {
        hit(time_ns, f.entry, 0x1000);
        visit(time_ns + 30'000, 1000);
        hit(time_ns + raw_ns, f.exit, 0x1000);
    }
    std::uint64_t corrected_total_ns(const Function& called) {
        const statistics::Report figures = report();
        EXPECT_TRUE(figures.warnings.empty());
        return ns(figures.rows[called.row].corrected, Time::total);
    }

    Function f = function("f");
    Function g = function("g");
};

TEST_F(CostFactor, AVisitSetsTheCostOnItsCpuAlone) {
    visit(0, 1500);
    call(f, 1'000'000, 1'010'000);
    call(g, 1'000'000, 1'010'000, {.tid = 2, .cpu = 1});
    EXPECT_EQ(corrected_total_ns(f), 10'000 - 1500);
    EXPECT_EQ(corrected_total_ns(g), 10'000 - 1000);
    EXPECT_EQ(report().overhead_ns, 2 * 1500 + 2 * 1000);
}

TEST_F(CostFactor, EachKindOfSiteHasItsOwn) {
    part.cost_sampling->hit_ns[1] = 4000;
    part.plan.sites[f.exit].kind = model::Site::Kind::stepped;
    std::uint64_t time_ns = visit(0, 1500);
    for (std::size_t record = 0; record < 2 * model::CostSampling::calls_in_a_row; ++record) {
        hit(time_ns += record % 2 == 0 ? 5125 : 1375, model::trial_tag, 0, {sampler_tid});
    }
    call(f, 1'000'000, 1'010'000);
    EXPECT_EQ(corrected_total_ns(f), 10'000 - 750 - 625);
}

TEST_F(CostFactor, AVisitThatIsCutShortOrFarOffChangesNothing) {
    visit(0, 20'000);
    hit(1'000'000, model::trial_tag, 0, {sampler_tid});
    hit(1'001'500, model::trial_tag, 0, {sampler_tid});
    call(f, 2'000'000, 2'010'000);
    EXPECT_EQ(corrected_total_ns(f), 10'000 - 1000);
}

TEST_F(CostFactor, AVisitIsTakenOutOfTheCallThatItHeldUp) {
    call(f, 0, 5000);
    visited_call(10'000, 69'000);
    // The switches are not known yet, only the span of its records.
    EXPECT_EQ(ns(report().rows[f.row].corrected, Time::max), 69'000 - 1000 - 4000);
}

TEST_F(CostFactor, SoAreTheSwitchesOnceSeveralVisitsHaveShownThem) {
    call(f, 0, 5000);
    for (std::uint64_t round = 1; round <= 4; ++round) visited_call(round * 1'000'000, 69'000);
    EXPECT_EQ(corrected_total_ns(f), 2 * 4000 + 3 * 64'000);
}

TEST_F(CostFactor, NothingIsTakenOutOfACallThatAlwaysTakesSoLong) {
    call(f, 0, 150'000);
    for (std::uint64_t round = 1; round <= 9; ++round) visited_call(round * 1'000'000, 150'000);
    EXPECT_EQ(ns(report().rows[f.row].corrected, Time::min), 150'000 - 1000);
}

TEST_F(CostFactor, ACallThatIsSlowOfItselfStaysSo) {
    call(f, 0, 5000);
    for (std::uint64_t round = 1; round <= 4; ++round) visited_call(round * 1'000'000, 69'000);
    visited_call(5'000'000, 264'000);
    EXPECT_EQ(ns(report().rows[f.row].corrected, Time::max), 200'000 - 1000);
}

TEST_F(CostFactor, TheSamplersOwnCallsAreNotCounted) {
    call(f, 0, 5000, {sampler_tid});
    EXPECT_EQ(report().rows[f.row].summary.calls().value, 0);
}

}  // namespace
}  // namespace upc::testing
