#include "src/recording/format_1.hpp"

#include <gtest/gtest.h>

#include "src/recording/part_json.hpp"
#include "uprobe-count/machine/kernel_text.hpp"
#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::recording {
namespace {

TEST(Format1, AFieldIsSpeltAgainAsItWasStoredAndCostsTheSame) {
    struct Case {
        format_1::StoredField stored;
        std::uint32_t loads = 0;
        bool is_verbatim = false;
    };
    const std::vector<Case> cases = {{{"%di", "x64"}},
                                     {{"\\0", "x64"}},
                                     {{"\\-5", "x32"}},
                                     {{"+8(-16(%si))", "x16"}, 2},
                                     {{"+0(+16(%di))", "x64[64]"}, 65},
                                     {{"+11960(%ip)", "x8[3]"}, 3},
                                     {{"+4(@0x404028)", "x8"}, 2},
                                     {{"+0(%di)", "string"}, 4},
                                     {{"@+16408", "x64"}, 1, true},
                                     {{"-159488(@+16320)", "x64[3]"}, 4, true},
                                     {{"$comm", "string"}, 0, true},
                                     {{"%rdi", "s32"}, 0, true},
                                     {{"+99999999999(%di)", "x64"}, 1, true},
                                     {{"%di", "x64[999]"}},
                                     {{"((", "x8"}, 1, true},
                                     {{"", ""}, 0, true}};
    for (const auto& [stored, loads, is_verbatim] : cases) {
        const model::Fetch fetch = format_1::read_field(x86_64::backend(), stored);
        EXPECT_EQ(kernel_fetch(x86_64::backend(), fetch, {0x1000}), stored.fetch);
        if (!stored.type.empty()) {
            EXPECT_EQ(kernel_type(fetch), stored.type);
        }
        EXPECT_EQ(fetch.load_count(), loads) << stored.fetch;
        EXPECT_EQ(fetch.base == model::Fetch::Base::verbatim, is_verbatim) << stored.fetch;
    }
}

TEST(Format1, APartThatDoesNotSayIsOfX86WithSmallPages) {
    model::Part part;
    ASSERT_TRUE(parse_manifest("{}", part));
    EXPECT_EQ(part.plan.machine, x86_64::backend().name());
    EXPECT_EQ(part.memory_page_bytes, 4096);
}

TEST(Format1, ARecipeComesBackWholeUnlessItHasAnUnknownOperation) {
    using model::Operation;
    using Source = model::ValuePiece::Source;
    const model::Formula sum = {
        {Operation::input, 1}, {Operation::constant, ~0ULL}, {Operation::add}};
    const model::Recipe recipe = {
        .type_id = 3,
        .guards = {{sum, "p"}},
        .pieces = {{Source::input, 0, 8},
                   {Source::formula, 8, 8, 1, 0, sum},
                   {Source::missing, 16, 8}},
        .strings = {{1, 2, sum, {{sum, "s"}}, sum, sum, {0, 1}, 8, {{sum, 9}}, 64}},
        .bit_field_width = 5,
        .hexadecimal = true};
    std::string line = plan_text({.sites = {{.actions = {{.values = {{0, recipe}}}}}}});
    model::Plan plan;
    ASSERT_TRUE(parse_plan_line(line, plan));
    EXPECT_EQ(plan.sites.at(0).actions.at(0).values.at(0).recipe, recipe);

    line.replace(line.find("\"add\""), 5, "\"root\"");
    ASSERT_TRUE(parse_plan_line(line, plan));
    EXPECT_EQ(plan.sites.at(1).actions.at(0).values.at(0).recipe,
              model::Recipe{.unavailable = "recorded by a newer uprobe-count"});
}

}  // namespace
}  // namespace upc::recording
