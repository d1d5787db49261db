// A moved probe fires as often as the original would, and reads the same.
#include <gtest/gtest.h>

#include "random_function.hpp"
#include "src/code/decode_body.hpp"
#include "src/plan/entry.hpp"
#include "src/plan/exits.hpp"
#include "tests/unit/code/bare_code.hpp"

namespace upc::plan {
namespace {

using code::BareCode;

using model::Fetch;
using Sighting =
    std::vector<std::uint64_t>;  // the fetches, the frame address and the return address's place

constexpr std::uint32_t seeds = 1500;
constexpr int calls_of_each = 6;

bool fires(const CandidateSite& candidate, std::size_t offset, Processor& machine) {
    return candidate.instruction.address == BareCode::start + offset &&
           (!candidate.condition ||
            x86_64::backend().condition_holds(candidate.condition->code,
                                              machine[candidate.condition->tested]));
}

Sighting sighting_of(const FetchNeeds& needs, Processor& machine) {
    Sighting seen;
    for (const Fetch& fetch : needs.fetches) seen.push_back(machine.evaluate(fetch));
    if (needs.frame) {
        seen.push_back(machine[needs.frame->base] + needs.frame->offset);
        const Fetch& slot = needs.frame->return_address;
        seen.push_back(machine[slot.reg] + slot.offsets.at(0));
    }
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
        const bool returned = function.call([&](std::size_t offset, Processor& machine) {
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
        const Result<Body> body = code::decode_body(code, BareCode::start);
        ASSERT_TRUE(body);
        std::vector<Fetch> fetches;
        if (seed % 2 == 0) fetches.push_back(function.random_fetch());
        const Result<EntrySite> entry =
            choose_entry(code, *body, {.fetches = fetches, .keep_stack = seed % 3 == 0});
        if (!entry || entry->is_after_effect) continue;
        EXPECT_TRUE(seed % 3 != 0 || entry->candidate.needs.frame->is_as_at_entry(code.machine()));
        const CandidateSite first{body->at(body->entry),
                                  {fetches, FrameAccess::at_entry(code.machine())}};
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
        const FetchNeeds needs{{function.random_fetch()}, FrameAccess::at_entry(code.machine())};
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
        const Result<Body> body = code::decode_body(BareCode(function.bytes()), BareCode::start);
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
