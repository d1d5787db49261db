#include <gmock/gmock.h>

#include "script.hpp"

namespace upc::testing {
namespace {

class CallsInside : public ::testing::Test, public Script {
public:
    // f calls g, which passes the line.
    void request(std::uint64_t begin_ns, std::uint64_t duration_ns, On on = {}) {
        hit(begin_ns, f.entry, 900, on);
        hit(begin_ns + 1, g.entry, 800, on);
        hit(begin_ns + 2, line, 800, on);
        hit(begin_ns + 3, g.exit, 800, on);
        hit(begin_ns + duration_ns, f.exit, 900, on);
    }

    [[nodiscard]] std::vector<std::uint64_t> calls(std::string where,
                                                   bool with_children = true) const {
        std::vector<std::uint64_t> found;
        for (const auto& each :
             report({}, {.where = std::move(where), .with_children = with_children}).rows)
            found.push_back(each.summary.calls().value);
        return found;
    }

    Function f = function("f");
    Function g = function("g");
    model::SiteIndex line = site({action(ActionKind::hit, row("line", model::Row::Kind::line))});
};

using ::testing::ElementsAre;

TEST_F(CallsInside, ComeWithASelectedCallOfTheirOwnThread) {
    request(0, 1000);
    request(100, 10, {.tid = 2, .cpu = 1});
    request(2000, 10);
    EXPECT_THAT(calls("duration > 500"), ElementsAre(1, 1, 1));
    EXPECT_THAT(calls("duration > 500 || probe == 'g'"), ElementsAre(1, 3, 3));
    EXPECT_THAT(calls("probe == 'f' && tid == 1"), ElementsAre(2, 2, 2));
    EXPECT_THAT(calls("duration > 5000"), ElementsAre(0, 0, 0));
    EXPECT_EQ(report({}, {.where = "duration > 500", .with_children = true}).unselected, 6);
}

TEST_F(CallsInside, SeeTheNearestEnclosingCall) {
    request(0, 10);
    EXPECT_THAT(calls("outer(probe) == 'f'", false), ElementsAre(0, 1, 0));
    EXPECT_THAT(calls("outer(outer(probe)) == 'f'", false), ElementsAre(0, 0, 1));
}

TEST_F(CallsInside, CountOnceInARecursionOfAnyDepth) {
    constexpr std::uint64_t depth = 50'000;
    for (std::uint64_t level = 0; level < depth; ++level) hit(level, f.entry, 8 * (depth - level));
    for (std::uint64_t level = 0; level < depth; ++level)
        hit(depth + level, f.exit, 8 * (level + 1));
    const auto row = report({}, {.where = "duration >= 99999", .with_children = true}).rows[0];
    EXPECT_EQ(row.summary.calls().value, depth);
    EXPECT_EQ(ns(row.raw, Time::total), 2 * depth - 1);
}

TEST_F(CallsInside, AreSaidToBeMissingWhenTooManyWaited) {
    constexpr std::uint64_t many = 200'010;
    hit(0, f.entry, 900);
    for (std::uint64_t index = 1; index <= many; ++index) hit(index, line, 900);
    hit(many + 1, f.exit, 900);
    const statistics::Report late = report({}, {.where = "duration > 1", .with_children = true});
    EXPECT_THAT(late.warnings, ElementsAre(::testing::HasSubstr("--with-children left out")));
    EXPECT_FALSE(late.rows[2].summary.calls().is_complete());
    EXPECT_THAT(calls("probe == 'f'"), ElementsAre(1, 0, many));  // known as it begins
}

TEST_F(CallsInside, AreLowerBoundsIfTheirCallersMayBeLost) {
    part.site_hits = {1, 1, 1, 1, 0};
    lose(0, 1);
    call(g, 10, 20);
    EXPECT_TRUE(report({.by = {"tid"}}).rows[0].summary.calls().is_complete());
    EXPECT_FALSE(report({.by = {"outer(tid)"}}).rows[0].summary.calls().is_complete());
}

TEST_F(CallsInside, HaveTheirOwnTimeOffTheCpu) {
    enable_scheduler();
    hit(0, f.entry, 900);
    hit(5, g.entry, 800);
    context_switch(10, 1, 1, 0);
    wake(110, 1);
    context_switch(115, 0, 0, 1);
    hit(120, g.exit, 800);
    hit(130, g.entry, 800);
    hit(140, g.exit, 800);
    hit(150, f.exit, 900);
    EXPECT_THAT(calls("blocked == 100 && waiting == 5 && running == 10", false),
                ElementsAre(0, 1, 0));
}

}  // namespace
}  // namespace upc::testing
