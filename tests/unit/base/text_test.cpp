#include "uprobe-count/base/text.hpp"

#include <gtest/gtest.h>

#include "uprobe-count/base/diagnostic.hpp"
#include "uprobe-count/base/units.hpp"

namespace upc {
namespace {

TEST(Printable, EscapesWhatCouldSteerATerminal) {
    EXPECT_EQ(printable("a\033[2J\n"), "a\\x1b[2J\\n");
    EXPECT_EQ(printable("caf\xc3\xa9 \xff \xc2\x9b"), "caf\xc3\xa9 \\xff \\xc2\\x9b");
    EXPECT_EQ(printable("\xc0\x80"), "\\xc0\\x80");
}

TEST(ShellQuote, SurvivesAShell) {
    EXPECT_EQ(shell_quote("./a-b"), "./a-b");
    EXPECT_EQ(shell_quote("it's $x"), "'it'\\''s $x'");
    EXPECT_EQ(shell_quote(""), "''");
}

TEST(NearestNames, FindsSlipsAndNothingUnrelated) {
    const std::vector<std::string> names = {"signal_count", "waiting", "first"};
    EXPECT_EQ(did_you_mean("signal_cuont", names), "did you mean 'signal_count'?");
    EXPECT_EQ(did_you_mean("banana", names), std::nullopt);
}

TEST(Numbers, ParseWholeOrNotAtAll) {
    EXPECT_EQ(parse_signed("-0x10"), -16);
    EXPECT_EQ(parse_signed("9223372036854775808"), std::nullopt);
    EXPECT_EQ(parse_unsigned("12x"), std::nullopt);
    EXPECT_EQ(parse_duration(" 1.5 ms", 1), 1'500'000U);
    EXPECT_EQ(parse_duration("5 parsecs", 1), std::nullopt);
    EXPECT_EQ(parse_size("2MiB", 1), 2U << 20U);
}

TEST(Units, RoundIntoTheNextUnit) {
    EXPECT_EQ(format_duration(999), "999 ns");
    EXPECT_EQ(format_duration(999'700), "1.00 ms");
    EXPECT_EQ(format_duration(45'310'000), "45.3 ms");
    EXPECT_EQ(format_count(1'234'567), "1,234,567");
}

TEST(Diagnostic, UnderlinesByColumnsNotBytes) {
    const Diagnostic problem = error("bad").at({"\xc3\xa9 foo", 3, 6, "f:2"}).hint("fix it");
    EXPECT_EQ(render(problem, Severity::error, false),
              "error: f:2: bad\n    \xc3\xa9 foo\n      ^~~\n  hint: fix it\n");
}

}  // namespace
}  // namespace upc
