#include "uprobe-count/calibration/cost_estimate.hpp"

#include <gtest/gtest.h>

namespace upc::calibration {
namespace {

using Kind = model::Site::Kind;

// A machine whose costs are known. Reading the clock takes 20 ns on either side of a call.
struct SimulatedMachine {
    // Each stretch but the last ends with a record.
    void call(Trial trial, std::initializer_list<std::uint64_t> stretches_ns) {
        const std::uint64_t start_ns = now_ns;
        now_ns += 20;
        for (const std::uint64_t stretch_ns : stretches_ns)
            timestamps_ns.push_back(now_ns += stretch_ns);
        timestamps_ns.pop_back();
        calls.push_back({trial, start_ns, now_ns += 20});
        now_ns += 5;
    }
    void rounds(int count) {
        for (int round = 0; round < count; ++round) {
            call(Trial::bare, {0});
            call(Trial::emulated, {600 + 2 * 15, 300});
            call(Trial::stepped, {600 + 2 * 15, 300 + 610 + 2 * 15, 12'000});
            call(Trial::loading, {600 + 9 * 15, 300});
            call(Trial::returning, {600 + 2 * 15, 300 + 450 + 15, 200});
        }
    }
    [[nodiscard]] std::optional<model::Calibration> estimate() const {
        return estimate_costs(calls, timestamps_ns, {.plain = 2, .loading = 9, .on_return = 1});
    }

    std::uint64_t now_ns = 1000;
    std::vector<TimedCall> calls;
    std::vector<std::uint64_t> timestamps_ns;
};

std::pair<int, int> sides(const model::Calibration& calibration, Kind kind) {
    const model::SiteCost cost = calibration.costs.at(static_cast<std::size_t>(kind));
    return {cost.before_ns, cost.after_ns};
}

void expect_true_costs(const std::optional<model::Calibration>& found) {
    ASSERT_TRUE(found);
    EXPECT_EQ(sides(*found, Kind::emulated), std::pair(600, 300));
    EXPECT_EQ(sides(*found, Kind::stepped), std::pair(610, 12'000));
    EXPECT_EQ(sides(*found, Kind::returning), std::pair(450, 200));
    EXPECT_EQ(found->load_ns, 15);
    EXPECT_EQ(found->resolution_ns, 93);
}

TEST(CostEstimate, FindsBothSidesOfEachKind) {
    SimulatedMachine machine;
    machine.rounds(10);
    expect_true_costs(machine.estimate());
}

TEST(CostEstimate, LeavesOutInterruptedCalls) {
    SimulatedMachine machine;
    machine.rounds(10);
    for (int i = 0; i < 8; ++i) {
        machine.call(Trial::bare, {4'000'000});
        machine.call(Trial::emulated, {630, 9000});
        machine.call(Trial::returning, {630, 4'000'000, 200});
    }
    expect_true_costs(machine.estimate());
}

TEST(CostEstimate, AddsTheShareOfInterruptsButNotOfOtherTasks) {
    SimulatedMachine machine;
    machine.rounds(50);
    EXPECT_EQ(machine.estimate()->interrupts_permille, 0);
    machine.call(Trial::emulated, {630, 300 + 17'600});  // a fiftieth of all before it
    machine.call(Trial::emulated, {630, 4'000'000});
    EXPECT_EQ(machine.estimate()->interrupts_permille, 20);
    EXPECT_EQ(machine.estimate()->cost_of({.kind = Kind::emulated}).total_ns(), 918);
}

TEST(CostEstimate, PrefersTheQuieterOfTwoCpus) {
    SimulatedMachine machine;
    machine.rounds(10);
    for (int i = 0; i < 15; ++i) machine.call(Trial::emulated, {820, 390});
    expect_true_costs(machine.estimate());
}

TEST(CostEstimate, UsesWhatASmallBufferKept) {
    SimulatedMachine machine;
    machine.rounds(20);
    // Six records a round. The cut falls between the two of one call.
    machine.timestamps_ns.erase(machine.timestamps_ns.begin(), machine.timestamps_ns.begin() + 65);
    expect_true_costs(machine.estimate());
}

TEST(CostEstimate, GivesNothingForTooFewRecords) {
    SimulatedMachine machine;
    machine.rounds(20);
    machine.timestamps_ns.resize(15);
    EXPECT_FALSE(machine.estimate());
    EXPECT_FALSE(SimulatedMachine().estimate());
}

TEST(CostEstimate, ChargesASiteForEachReadOfMemory) {
    using model::Fetch;
    constexpr Fetch::Base reg = Fetch::Base::reg;
    EXPECT_EQ(model::count_loads({{.base = reg}, {.base = Fetch::Base::constant}}), 0);
    EXPECT_EQ(model::count_loads({{.base = reg, .offsets = {24}}}), 1);
    EXPECT_EQ(model::count_loads({{.base = Fetch::Base::global, .offsets = {0}, .size_bytes = 4}}),
              1);
    EXPECT_EQ(model::count_loads({{.base = reg, .offsets = {0, 8}, .size_bytes = 4}}), 2);
    EXPECT_EQ(model::count_loads({{.base = reg, .offsets = {16, 0}, .size_bytes = 64}}), 9);
    EXPECT_EQ(model::count_loads({{.base = reg, .offsets = {0}, .size_bytes = 3}}), 3);

    const model::Calibration calibration = {.costs = {{{600, 300}}}, .load_ns = 15};
    const model::Site site = {.kind = Kind::emulated,
                              .fields = {{.base = reg, .offsets = {0}, .size_bytes = 64}}};
    EXPECT_EQ(calibration.cost_of(site).before_ns, 600 + 8 * 15);
    EXPECT_EQ(calibration.cost_of(site).after_ns, 300);
}

}  // namespace
}  // namespace upc::calibration
