#include <gmock/gmock.h>

#include "script.hpp"

namespace upc::testing {
namespace {

using pairing::Call;
using ::testing::ElementsAre;

// "NAME@ENTRY DURATION/SELF" or "NAME@ENTRY OUTCOME", in the order of delivery.
class CallList final : public pairing::CallSink {
public:
    Result<> begin_part(const pairing::PartState& state) override {
        plan_ = &state.part->plan;
        return {};
    }
    void on_call(const Call& call) override {
        static constexpr std::array outcomes = {"open",       "hit",  "returned", "abandoned",
                                                "unfinished", "lost", "evicted",  "disturbed"};
        lines.push_back(
            fmt::format("{}@{} {}", plan_->rows[call.row].name, call.time_ns - Script::start_ns,
                        call.timed() ? fmt::format("{}/{}", call.duration.raw_ns, call.self.raw_ns)
                                     : outcomes.at(static_cast<std::size_t>(call.outcome))));
    }

    std::vector<std::string> lines;

private:
    const model::Plan* plan_ = nullptr;
};

class Pairing : public ::testing::Test, public Script {
public:
    std::vector<std::string> calls() {
        CallList list;
        const Result<> played = play({&list});
        EXPECT_TRUE(played) << played.error().message;
        return list.lines;
    }
    model::Action& action_at(model::SiteIndex index) { return part.plan.sites[index].actions[0]; }

    Function f = function("f");
    Function g = function("g");
    Function h = function("h");
};

TEST_F(Pairing, TakesChildrenOutOfSelfTime) {
    hit(0, f.entry, 900);
    hit(10, g.entry, 800);
    hit(12, h.entry, 700);
    hit(15, h.exit, 700);
    hit(30, g.exit, 800);
    hit(100, f.exit, 900);
    EXPECT_THAT(calls(), ElementsAre("h@12 3/3", "g@10 20/17", "f@0 100/80"));
}

TEST_F(Pairing, FollowsAThreadAcrossCpus) {
    hit(0, f.entry, 900, {.cpu = 1});
    hit(5, f.entry, 900, {.tid = 2, .cpu = 0});
    hit(7, f.exit, 900, {.cpu = 0});
    hit(9, f.exit, 900, {.tid = 2, .cpu = 1});
    EXPECT_THAT(calls(), ElementsAre("f@0 7/7", "f@5 4/4"));
}

TEST_F(Pairing, PassesTheChildrenOfASkippedCallToItsCaller) {
    hit(0, f.entry, 900);
    hit(10, g.entry, 800);
    hit(20, h.entry, 700);
    hit(25, h.exit, 700);
    hit(50, g.entry, 800);  // the first one threw
    hit(60, g.exit, 800);
    hit(100, f.exit, 900);
    EXPECT_THAT(calls(), ElementsAre("h@20 5/5", "g@10 abandoned", "g@50 10/10", "f@0 100/85"));
}

TEST_F(Pairing, TakesACatchersTimeOutOfItsCaller) {
    hit(0, f.entry, 900);
    hit(10, g.entry, 800);
    hit(20, h.entry, 700);  // throws, and g catches
    hit(40, g.exit, 800);
    hit(100, f.exit, 900);
    EXPECT_THAT(calls(), ElementsAre("g@10 30/30", "f@0 100/70", "h@20 abandoned"));
}

TEST_F(Pairing, ResumesAfterAHandlerOnAHigherStack) {
    hit(0, f.entry, 9000);
    hit(10, g.entry, 800);
    hit(20, h.entry, 5000);
    hit(25, h.exit, 5000);
    hit(40, g.exit, 800);
    hit(100, f.exit, 9000);
    EXPECT_THAT(calls(), ElementsAre("h@20 5/5", "g@10 30/25", "f@0 100/70"));
}

TEST_F(Pairing, KeepsOverlappingFibersApart) {
    hit(0, f.entry, 9000);
    hit(99, f.entry, 5000);
    hit(100, f.exit, 9000);
    hit(102, f.exit, 5000);
    EXPECT_THAT(calls(), ElementsAre("f@0 100/100", "f@99 3/3"));
}

TEST_F(Pairing, FollowsAFiberToAnotherThreadOfItsProcess) {
    spawn(0, 2, true);
    hit(1, f.entry, 900);
    hit(2, g.entry, 800);
    hit(10, g.exit, 800, {.tid = 2});
    hit(20, f.exit, 900, {.tid = 2});
    EXPECT_THAT(calls(), ElementsAre("g@2 8/8", "f@1 19/11"));
}

TEST_F(Pairing, IgnoresTheReturnOfAForkedChild) {
    hit(0, f.entry, 900);
    spawn(5, 2, false);
    hit(6, f.exit, 900, {.tid = 2});
    hit(9, f.exit, 900);
    EXPECT_THAT(calls(), ElementsAre("f@0 9/9"));
}

TEST_F(Pairing, EndsWhatIsOpenAtExecAndExit) {
    hit(0, f.entry, 900);
    exec(5);
    hit(6, f.exit, 900);
    hit(7, g.entry, 900);
    exit(8);
    hit(9, g.exit, 900);
    EXPECT_THAT(calls(), ElementsAre("f@0 abandoned", "g@7 abandoned"));
}

TEST_F(Pairing, EndsATailCallerWithItsTarget) {
    action_at(f.entry).continues_in = {{f.row}, {g.row}};
    const auto shared = site({action(ActionKind::leave, g.row), action(ActionKind::leave, f.row)});
    hit(0, f.entry, 900);
    hit(4, g.entry, 900);
    hit(10, shared, 900);
    hit(20, g.entry, 900);
    hit(21, shared, 900);
    EXPECT_THAT(calls(), ElementsAre("g@4 6/6", "f@0 10/4", "g@20 1/1"));
}

TEST_F(Pairing, EndsEveryCallOfACycleOfTailJumps) {
    const auto jump = site({action(ActionKind::tail_jump, f.row)});
    hit(0, f.entry, 900);
    hit(1, jump, 0);
    hit(2, f.entry, 900);
    hit(5, f.exit, 900);
    EXPECT_THAT(calls(), ElementsAre("f@2 3/3", "f@0 5/2"));
}

TEST_F(Pairing, TellsCallersApartAtASharedExit) {
    const Function shared = function("s", {.return_address_field = 1});
    hit(0, shared.entry, 900, {.word = 0x401234});
    hit(5, shared.exit, 900, {.word = 0x405678});
    hit(7, shared.exit, 900, {.word = 0x7fffffffe000});  // the kernel's trampoline
    EXPECT_THAT(calls(), ElementsAre("s@0 7/7"));
}

TEST_F(Pairing, CancelsTheEntryAfterATakenJumpBack) {
    constexpr std::uint64_t zero_flag = 1U << 6U;
    const auto jump = site({action(ActionKind::loop_back, f.row)});
    action_at(jump).condition = {.tested_field = 1, .code = 5};  // jne
    hit(0, f.entry, 900);
    hit(1, jump, 0);
    hit(2, f.entry, 900);
    hit(3, jump, 0, {.word = zero_flag});
    hit(4, f.exit, 900);
    hit(5, f.entry, 900);
    hit(6, f.exit, 900);
    EXPECT_THAT(calls(), ElementsAre("f@0 4/4", "f@5 1/1"));
}

TEST_F(Pairing, CancelsNothingByAJumpWhoseEntryWasLost) {
    const auto jump = site({action(ActionKind::loop_back, f.row)});
    hit(0, f.entry, 900);
    hit(1, jump, 0);
    lose(0, 1);
    hit(4, f.exit, 900);
    hit(5, f.entry, 900);
    hit(6, f.exit, 900);
    EXPECT_THAT(calls(), ElementsAre("f@0 lost", "f@5 1/1"));
}

TEST_F(Pairing, DoesNotTimeACallOfOneInstruction) {
    hit(3, site({action(ActionKind::enter, f.row), action(ActionKind::leave, f.row)}), 900);
    EXPECT_THAT(calls(), ElementsAre("f@3 hit"));
}

TEST_F(Pairing, CountsOnlyPairedExitsAsReturns) {
    const auto returns = row("f%return", model::Row::Kind::returns);
    const auto entry = site({action(ActionKind::enter, returns)});
    const auto leave = site({action(ActionKind::leave, returns)});
    hit(0, leave, 900);
    hit(1, entry, 900);
    hit(2, leave, 900);
    hit(3, entry, 900);
    EXPECT_THAT(calls(), ElementsAre("f%return@2 hit"));
}

TEST_F(Pairing, FollowsAGoroutineWhoseStackAndThreadChange) {
    const Function dig = function("dig", {.goroutine_field = 2, .stack_top_field = 3});
    spawn(0, 2, true);
    hit(1, dig.entry, 0x1f00, {.goroutine = 7, .stack_top = 0x2000});
    hit(2, dig.entry, 0x3f00, {.goroutine = 8, .stack_top = 0x4000});
    hit(5, dig.exit, 0x8f00, {.tid = 2, .goroutine = 7, .stack_top = 0x9000});
    hit(9, dig.exit, 0x3f00, {.goroutine = 8, .stack_top = 0x4000});
    EXPECT_THAT(calls(), ElementsAre("dig@1 4/4", "dig@2 7/7"));
}

TEST_F(Pairing, PairsNothingWhileAnyCpuIsMissingRecords) {
    hit(0, f.entry, 900);
    call(g, 1, 2, {.tid = 2, .cpu = 1});
    lose(1, 10);
    hit(3, f.exit, 900);
    call(f, 4, 5);
    call(g, 8, 9, {.tid = 2, .cpu = 1});
    call(f, 10, 11);
    EXPECT_THAT(calls(), ElementsAre("g@1 1/1", "f@0 lost", "f@4 lost", "g@8 1/1", "f@10 1/1"));
}

// Records hold the address 0 for every site, so a return address is also its link address.
class ReturnPoints : public Pairing {
public:
    static constexpr model::Frame with_return_address{.return_address_field = 1};

    model::SiteIndex in_caller(ActionKind kind, std::uint64_t address, bool is_shared) {
        model::Action step = action(kind, called.row);
        step.return_point = {{address}, is_shared};
        return site({step});
    }

    [[nodiscard]] bool has_all_times() const {
        return std::ranges::all_of(report().rows, [](const statistics::ReportRow& row) {
            return row.summary.coverage().all_times;
        });
    }

    Function called = function("called", with_return_address);
};

TEST_F(ReturnPoints, EndOnlyTheCallsThatReturnThere) {
    const model::SiteIndex point = in_caller(ActionKind::leave, 0x10, false);
    hit(0, called.entry, 900, {.word = 0x20});
    hit(5, point, 900);
    hit(10, called.entry, 900, {.word = 0x10});
    hit(17, point, 900);
    EXPECT_THAT(calls(), ElementsAre("called@0 abandoned", "called@10 7/7"));
}

TEST_F(ReturnPoints, ComeBeforeACallThatBeginsAtTheSameSite) {
    const model::SiteIndex point = in_caller(ActionKind::leave, 0x10, false);
    std::vector<model::Action>& actions = part.plan.sites[point].actions;
    actions.insert(actions.begin(), action(ActionKind::enter, g.row));
    hit(0, called.entry, 900, {.word = 0x10});
    hit(5, point, 900);
    hit(7, g.exit, 900);
    EXPECT_THAT(calls(), ElementsAre("called@0 5/5", "g@5 2/2"));
}

TEST_F(ReturnPoints, EndNoSkippedCallThatAnotherWayLeadsPast) {
    const model::SiteIndex point = in_caller(ActionKind::leave, 0x10, true);
    const model::SiteIndex bypass = in_caller(ActionKind::bypass, 0x10, true);
    hit(0, called.entry, 900, {.word = 0x10});
    hit(5, bypass, 900);
    hit(6, point, 900);
    hit(10, called.entry, 900, {.word = 0x10});
    hit(12, point, 900);
    EXPECT_THAT(calls(), ElementsAre("called@0 abandoned", "called@10 2/2"));
}

TEST_F(ReturnPoints, AreSharedOnlyWhileTheirBypassesAreIn) {
    const model::SiteIndex point = in_caller(ActionKind::leave, 0x10, true);
    part.generations[0].sites.pop_back();
    part.generations.push_back({.first_tag = point, .sites = {point}, .enabled_ns = start_ns + 3});
    part.stopped_sharing.push_back({called.row, start_ns + 21});
    for (const std::uint64_t time_ns : {0, 10, 20}) {
        hit(time_ns, called.entry, 900, {.word = 0x10});
        hit(time_ns + 5, point, 900);
    }
    EXPECT_THAT(calls(),
                ElementsAre("called@0 abandoned", "called@10 5/5", "called@20 unfinished"));
}

TEST_F(ReturnPoints, ThatCameLateMakeLowerBoundsOfWhatAMissedExitWouldChange) {
    const model::SiteIndex point = in_caller(ActionKind::leave, 0x10, true);
    hit(0, called.entry, 900, {.word = 0x20});
    hit(10, called.entry, 800, {.word = 0x10});
    hit(15, point, 800);
    const auto count_is_exact = [this](const std::string& where) {
        return std::ranges::all_of(
            report({}, {.where = where}).rows,
            [](const statistics::ReportRow& row) { return row.summary.coverage().all_calls; });
    };
    EXPECT_TRUE(has_all_times());
    EXPECT_TRUE(count_is_exact("duration > 1"));

    part.generations[0].sites.pop_back();
    part.generations.push_back({.first_tag = point, .sites = {point}, .enabled_ns = start_ns + 3});
    EXPECT_FALSE(has_all_times());
    EXPECT_FALSE(count_is_exact("duration > 1"));
    EXPECT_TRUE(count_is_exact("tid == 1"));
}

TEST_F(ReturnPoints, SpareTheirCallsFromBeingCutShort) {
    const model::SiteIndex point = in_caller(ActionKind::leave, 0x10, false);
    action_at(called.exit).cuts_short = true;
    hit(0, called.entry, 900, {.word = 0x10});
    hit(2, called.exit, 900, {.word = 0x10});
    hit(9, point, 900);
    EXPECT_TRUE(has_all_times());
    call(called, 10, 12, {.word = 0x20});
    EXPECT_THAT(calls(), ElementsAre("called@0 9/9", "called@10 2/2"));
    EXPECT_FALSE(has_all_times());
}

TEST_F(Pairing, BelievesOnlyTheUsualCallsWhileProbesAreTakenOut) {
    constexpr std::uint64_t ms = 1'000'000;
    part.removals.push_back({start_ns + 10 * ms, start_ns + 100 * ms});
    hit(0, h.entry, 0x2000);
    call(g, 1, 5 * ms + 1);
    call(f, 11 * ms, 11 * ms + 15);
    call(f, 12 * ms, 80 * ms);
    call(g, 81 * ms, 87 * ms);
    call(f, 101 * ms, 110 * ms);
    hit(2000 * ms, h.exit, 0x2000);
    EXPECT_THAT(calls(), ElementsAre("g@1 5000000/5000000", "f@11000000 15/15",
                                     "f@12000000 disturbed", "g@81000000 6000000/6000000",
                                     "f@101000000 9000000/9000000", "h@0 2000000000/1979999985"));
}

TEST_F(Pairing, CountsAHitOnceWhereOneSiteReplacesAnother) {
    const model::SiteIndex both = site({action(ActionKind::enter, f.row)});
    part.plan.sites[both].replaces = f.entry;
    part.generations[0].sites.pop_back();
    part.generations.push_back({.first_tag = both, .sites = {both}});
    hit(0, both, 900);
    hit(1, f.entry, 900);
    hit(8, f.exit, 900);
    EXPECT_THAT(calls(), ElementsAre("f@0 8/8"));
}

TEST_F(Pairing, GoesOnWithTheOldGenerationWhereANewOneFailed) {
    constexpr std::uint32_t failed = 100;
    part.generations.push_back(
        {.first_tag = failed, .sites = {f.entry}, .disabled_ns = start_ns + 5});
    hit(0, failed, 900);
    call(f, 1, 3);
    call(f, 10, 12);
    EXPECT_THAT(calls(), ElementsAre("f@1 2/2", "f@10 2/2"));
}

TEST_F(Pairing, CountsAHitOnceWhileTwoGenerationsRecordIt) {
    constexpr std::uint32_t newer = 100;
    part.generations.push_back({.first_tag = newer, .sites = {f.entry, f.exit}});
    hit(0, f.entry, 900);
    hit(5, newer + f.exit, 900);
    hit(6, f.exit, 900);
    hit(7, newer + f.entry, 900);
    hit(8, f.entry, 500, {.tid = 2});  // its hit began before the new one was enabled
    hit(9, f.entry, 900);
    hit(10, newer + f.exit, 900);
    EXPECT_THAT(calls(), ElementsAre("f@0 5/5", "f@7 3/3", "f@8 unfinished"));
}

TEST_F(Pairing, IgnoresARowOnceItIsStopped) {
    part.stopped.push_back({.row = f.row, .time_ns = start_ns + 5});
    call(f, 1, 2);
    call(f, 6, 7);
    EXPECT_THAT(calls(), ElementsAre("f@1 1/1"));
}

TEST_F(Pairing, KeepsALiveCallWhileDeadOnesAreEvicted) {
    constexpr std::uint64_t thrown = 120'000;
    hit(0, f.entry, 100'000'000);
    for (std::uint64_t index = 1; index <= thrown; ++index) hit(index, g.entry, 16 * index);
    hit(2 * thrown, f.exit, 100'000'000);
    const statistics::Report figures = report();
    EXPECT_EQ(figures.rows[f.row].summary.timed(), 1);
    EXPECT_EQ(figures.rows[g.row].summary.calls().value, thrown);
    EXPECT_GT(figures.rows[g.row].untimed_counts.evicted, 0);
}

}  // namespace
}  // namespace upc::testing
