#include "src/stacks/walk.hpp"

#include "machine.hpp"
#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::stacks {
namespace {

using model::UnwindRule;
using Words = std::vector<std::uint64_t>;

constexpr std::uint64_t bias = 0x550000;
constexpr std::uint64_t sp = 0x7ff000;
constexpr std::uint64_t trampoline = 0x7fffffffe000;

// Link addresses. All but the first follow a call.
enum : std::uint64_t {
    in_leaf = 0x1100,
    in_plain = 0x1200,   // has 16 bytes below its return address
    in_framed = 0x1300,  // keeps a frame pointer
    in_start = 0x1400,
    in_ruleless = 0x1500,
    in_hard = 0x1600,
    after_no_call = 0x1700,
};

UnwindRule by_stack_pointer(std::int64_t frame_bytes) {
    using Base = model::UnwindValue::Base;
    return {{Base::stack_pointer, frame_bytes}, {Base::frame_address, -8, true}};
}

class Walking : public Machine {
public:
    Walking() { process.space.place({app, bias, true}); }

    // From the start of the leaf. Each link is a saved %bp and a return address.
    Stop walk_over(const Words& stack, std::uint64_t bp = 0, const Words& links = {},
                   std::size_t depth = 10) {
        Words words = {sp, bp, 0};
        words.insert(words.end(), links.begin(), links.end());
        words.insert(words.end(), stack.begin(), stack.end());
        std::vector<std::size_t> sizes(3, 8);
        sizes.insert(sizes.end(), links.size() / 2, 16);
        sizes.push_back(stack.size() * 8);

        recording::EventLayout layout;
        model::Action action;
        std::uint32_t offset = 0;
        for (const std::size_t size : sizes) {
            action.context.push_back(layout.fields.size());
            layout.fields.push_back({offset, static_cast<std::uint32_t>(size)});
            offset += size;
        }
        model::Plan& plan = part.plan = {};
        plan.binaries.emplace_back().capture.chain_links = links.size() / 2;
        plan.machine = x86_64::backend().name();
        const model::Fetch copy = model::Fetch::of(x86_64::sp, {0});
        plan.sites.push_back({.fields = {sizes.size(), copy}, .actions = {action}});
        StackSample sample;
        sample.load(
            {.layout = &layout, .bytes = {reinterpret_cast<std::uint8_t*>(words.data()), offset}},
            part);
        levels = {{in_leaf, app, &app->at({in_leaf})}};
        return walk(sample, process, 0, depth, levels);
    }

    [[nodiscard]] Words callers() const {
        Words addresses;
        for (const Level& level : std::span(levels).subspan(1)) addresses.push_back(level.address);
        return addresses;
    }

    CodeIndex* app = store(
        "/none/app", {{{in_leaf}, {{"leaf"}}, by_stack_pointer(8)},
                      {{in_plain - 1}, {{"plain"}}, by_stack_pointer(24), true},
                      {{in_framed - 1}, {{"framed"}}, x86_64::backend().frame_pointer_rule(), true},
                      {{in_start - 1}, {{"_start"}}, UnwindRule{.is_outermost = true}, true},
                      {{in_ruleless - 1}, {{"ruleless"}}, std::nullopt, true},
                      {{in_hard - 1}, {{"hard"}}, UnwindRule(), true},
                      {{after_no_call - 1}, {{"other"}}, by_stack_pointer(8), false}});
    std::vector<Level> levels;
};

TEST_F(Walking, FollowsTheRulesToTheOutermostFrame) {
    const Words stack = {bias + in_plain, 1, 2, bias + in_start};
    EXPECT_EQ(walk_over(stack), Stop::outermost);
    EXPECT_EQ(callers(), (Words{in_plain, in_start}));
    EXPECT_EQ(walk_over(stack, 0, {}, 3), Stop::outermost);
    EXPECT_EQ(walk_over(stack, 0, {}, 2), Stop::depth);
    EXPECT_EQ(callers(), Words{in_plain});
}

TEST_F(Walking, TheChainOfFramePointersReachesPastTheCopy) {
    const Words links = {sp + 0x9000, bias + in_framed, 0, bias + in_start};
    EXPECT_EQ(walk_over({bias + in_framed}, sp + 0x5000, links), Stop::outermost);
    EXPECT_EQ(callers(), (Words{in_framed, in_framed, in_start}));
}

TEST_F(Walking, LinksAfterAnUnreadableOneAreAnEarlierRecords) {
    const Words links = {0, bias + in_framed, sp + 0x9000, bias + in_start};
    EXPECT_EQ(walk_over({bias + in_framed}, sp + 0x5000, links), Stop::past_copy);
    EXPECT_EQ(callers(), (Words{in_framed, in_framed}));
}

TEST_F(Walking, ATrampolineGivesWayToTheAddressOfItsOwnFrame) {
    const Words stack = {trampoline, 1, 2, trampoline};
    process.hidden_returns = {{sp + 8, bias + in_plain}};
    EXPECT_EQ(walk_over(stack), Stop::trampoline);
    EXPECT_EQ(callers(), Words{in_plain});
    process.hidden_returns[sp + 32] = bias + in_start;
    EXPECT_EQ(walk_over(stack), Stop::outermost);
    EXPECT_EQ(callers(), (Words{in_plain, in_start}));
}

TEST_F(Walking, TheSignatureOfAReturnAddressIsLeftOut) {
    const Words stack = {0x69ULL << 48U | (bias + in_plain), 1, 2, 1ULL << 47U | (bias + in_start)};
    EXPECT_EQ(walk_over(stack), Stop::unknown_code);
    part.signature_mask = 0xffULL << 47U;
    EXPECT_EQ(walk_over(stack), Stop::outermost);
    EXPECT_EQ(callers(), (Words{in_plain, in_start}));
}

TEST_F(Walking, SaysWhyItStopped) {
    EXPECT_EQ(walk_over({bias + in_plain, 1, 2}), Stop::past_copy);
    EXPECT_EQ(walk_over({0}), Stop::null_return);
    EXPECT_EQ(walk_over({0x990010}), Stop::unknown_code);
    EXPECT_EQ(walk_over({bias + in_ruleless}), Stop::no_rule);
    EXPECT_EQ(walk_over({bias + in_hard}), Stop::unsupported_rule);
    EXPECT_EQ(walk_over({bias + 0x2345}), Stop::file_gone);
    EXPECT_EQ(walk_over({bias + in_framed}, sp - 64, {0, bias + in_start}), Stop::not_rising);
}

TEST_F(Walking, AFrameFoundByGuessingIsMarked) {
    EXPECT_EQ(walk_over({0x990010, 5, 0, bias + in_start}, sp + 16), Stop::outermost);
    ASSERT_EQ(callers(), (Words{0x990010, in_start}));
    EXPECT_FALSE(levels[1].follows_gap);
    EXPECT_TRUE(levels[2].follows_gap);
}

TEST_F(Walking, AFileKnownByNameAloneMustHaveACallThere) {
    process.space.map(mapping("/none/app", 0x880000));
    EXPECT_EQ(walk_over({0x880000 + in_start}), Stop::outermost);
    EXPECT_EQ(walk_over({0x880000 + after_no_call}), Stop::unknown_code);
    EXPECT_EQ(levels[1].file, nullptr);
}

}  // namespace
}  // namespace upc::stacks
