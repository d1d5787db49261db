// A moved probe fires as often as the original would, and reads the same.
#include <gtest/gtest.h>

#include "bare_code.hpp"
#include "random_function.hpp"
#include "src/plan/entry.hpp"
#include "src/plan/exits.hpp"
#include "uprobe-count/model/plan.hpp"

namespace upc::plan {
namespace {

using model::Fetch;
using Sighting = std::vector<std::uint64_t>;  // the fetches, then the return address's place

constexpr std::uint32_t seeds = 1500;
constexpr int calls_of_each = 6;

bool fires(const CandidateSite& candidate, std::size_t offset, Machine& machine) {
    return candidate.instruction.address == BareCode::start + offset &&
           (!candidate.condition ||
            model::JumpCondition{0, *candidate.condition}.holds(machine[Register::flags]));
}

Sighting sighting_of(const FetchNeeds& needs, Machine& machine) {
    Sighting seen;
    for (const Fetch& fetch : needs.fetches) seen.push_back(machine.evaluate(fetch));
    if (needs.return_slot)
        seen.push_back(machine[needs.return_slot->reg] + needs.return_slot->offsets.at(0));
    return seen;
}

// Compares what `moved` sees with what `original` would, call by call. Gives how many were moved.
std::size_t expect_alike(RandomFunction& function, const std::vector<CandidateSite>& original,
                         const std::vector<CandidateSite>& moved,
                         const std::vector<CandidateSite>& loop_backs = {},
                         bool only_first = false) {
    for (int call = 0; call < calls_of_each; ++call) {
        std::vector<Sighting> wanted;
        std::vector<Sighting> got;
        bool is_cancelled = false;
        const bool returned = function.call([&](std::size_t offset, Machine& machine) {
            for (const CandidateSite& candidate : original) {
                if (fires(candidate, offset, machine))
                    wanted.push_back(sighting_of(candidate.needs, machine));
            }
            for (const CandidateSite& candidate : moved) {
                if (fires(candidate, offset, machine) && !std::exchange(is_cancelled, false)) {
                    got.push_back(sighting_of(candidate.needs, machine));
                }
            }
            for (const CandidateSite& candidate : loop_backs)
                is_cancelled |= fires(candidate, offset, machine);
        });
        if (only_first) wanted.resize(1);
        if (returned) {
            EXPECT_EQ(got, wanted);
        }
    }
    for (const CandidateSite& candidate : moved) EXPECT_TRUE(candidate.instruction.may_be_probed());
    return std::ranges::count_if(
        moved, [](const CandidateSite& candidate) { return candidate.distance > 0; });
}

TEST(MotionProperty, AnEntryFiresOncePerCall) {
    std::size_t moved = 0;
    for (std::uint32_t seed = 0; seed < seeds; ++seed) {
        SCOPED_TRACE(seed);
        RandomFunction function(seed);
        const BareCode code(function.bytes());
        const Result<Body> body = decode_body(code, BareCode::start);
        ASSERT_TRUE(body);
        std::vector<Fetch> fetches;
        if (seed % 2 == 0) fetches.push_back(function.random_fetch());
        const Result<EntrySite> entry =
            choose_entry(code, *body, {.fetches = fetches, .keep_stack = seed % 3 == 0});
        if (!entry || entry->is_after_effect) continue;
        EXPECT_TRUE(seed % 3 != 0 || entry->candidate.needs.has_untouched_stack());
        const CandidateSite first{body->at(body->entry), {fetches, Fetch::of(Register::sp, {0})}};
        moved += expect_alike(function, {first}, {entry->candidate}, entry->loop_backs, true);
    }
    EXPECT_GT(moved, seeds / 5);
}

TEST(MotionProperty, OneExitFiresPerReturn) {
    std::size_t moved = 0;
    for (std::uint32_t seed = 0; seed < seeds; ++seed) {
        SCOPED_TRACE(seed);
        RandomFunction function(seed);
        const BareCode code(function.bytes());
        Bodies bodies(code);
        const Result<Route> route = follow_tail_jumps(bodies, BareCode::start);
        ASSERT_TRUE(route);
        const FetchNeeds needs{{function.random_fetch()}, Fetch::of(Register::sp, {0})};
        std::vector<CandidateSite> rets;
        for (const Node& node : route->stages[0].body->nodes) {
            if (node.instruction.flow == Instruction::Flow::ret)
                rets.push_back({node.instruction, needs});
        }
        std::vector<CandidateSite> exits;
        for (const Exit& exit : choose_exits(*route, needs.fetches, std::nullopt).found)
            exits.push_back(exit.candidate);
        moved += expect_alike(function, rets, exits);
    }
    EXPECT_GT(moved, seeds / 5);
}

TEST(MotionProperty, AHitFiresWheneverItsInstructionRuns) {
    std::size_t moved = 0;
    for (std::uint32_t seed = 0; seed < seeds; ++seed) {
        SCOPED_TRACE(seed);
        RandomFunction function(seed);
        const Result<Body> body = decode_body(BareCode(function.bytes()), BareCode::start);
        ASSERT_TRUE(body);
        const NodeIndex node = seed % body->nodes.size();
        const FetchNeeds needs{{function.random_fetch()}};
        const Result<Hit> hit =
            choose_hit(*body, node, needs, {.max_instructions = 16, .may_pass_faults = true});
        if (hit && !hit->is_after_effect)
            moved += expect_alike(function, {{body->at(node), needs}}, hit->candidates);
    }
    EXPECT_GT(moved, seeds / 10);
}

}  // namespace
}  // namespace upc::plan
