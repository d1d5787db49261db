#include "uprobe-count/output/fitting.hpp"

#include <gmock/gmock.h>

#include <set>

#include "uprobe-count/output/table.hpp"

namespace upc::output {
namespace {

using ::testing::ElementsAre;

TEST(Fitting, WidthIsInCells) {
    EXPECT_EQ(width_of("größe_計算"), 10);
    EXPECT_EQ(width_of("e\u0301"), 1);
    EXPECT_EQ(shortened("計算する関数です", 10), "計算...す");
    const Table table{{{"KEY", true}, {"N"}}, {{"計算", "1"}, {"abc", "2"}}};
    EXPECT_EQ(table.render(std::nullopt, false), "KEY   N\n計算  1\nabc   2\n");
}

TEST(Fitting, NamesThatWouldLookAlikeShowWhereTheyDiffer) {
    const std::vector<std::string> names = {
        "company::product::Table<std::vector<int, std::allocator<int> > >::insert",
        "company::product::Table<std::map<int, long, std::less<int> > >::insert",
        "company::product::Table<std::map<int, long, std::less<int> > >::lookup"};
    EXPECT_THAT(shortened_apart(names, 24),
                ElementsAre("...vector<in...>::insert", "...map<int, ...>::insert",
                            "company::pr... >::lookup"));
}

TEST(Fitting, DifferentNamesStayDifferentAndEqualOnesEqualAtAnyWidth) {
    std::vector<std::string> names;
    for (int bits = 0; bits < 32; ++bits) {
        std::string& name = names.emplace_back("a::long::scope::Tuple<");
        for (int bit = 0; bit < 5; ++bit) name += (bits >> bit & 1) != 0 ? "計算, " : "計画, ";
        name += "void>::a_long_method_name";
    }
    names.push_back(names.front());
    for (std::size_t width = 12; width < 90; ++width) {
        const std::vector<std::string> cuts = shortened_apart(names, width);
        EXPECT_EQ(std::set(cuts.begin(), cuts.end()).size(), 32) << width;
        EXPECT_EQ(cuts.front(), cuts.back());
        for (const std::string& cut : cuts) EXPECT_LE(width_of(cut), width) << cut;
    }
}

TEST(Fitting, NotesBreakBetweenWordsAndCommandsDoNot) {
    EXPECT_EQ(wrapped("one two three four five six\n\nthen type uprobe-count del --all\n", 20),
              "one two three four\n  five six\n\nthen type uprobe-count del --all\n");
}

}  // namespace
}  // namespace upc::output
