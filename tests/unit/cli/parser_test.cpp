#include "src/cli/parser.hpp"

#include <gtest/gtest.h>

#include "src/cli/completion.hpp"

namespace upc::cli {
namespace {

using Words = std::vector<std::string>;

struct Parser : testing::Test {
    bool count = false;
    std::string output;
    std::string format;
    Words excluded;
    Command command{
        .name = "run",
        .synopsis = "[OPTIONS] BINARY PROBE...",
        .options = {{"-c,--count", "", "", &count},
                    {"-o,--output", "DIR", "", &output},
                    {"--format", "FORMAT", "", &format, {"text", "json"}},
                    {"--exclude", "GLOB", "", &excluded},
                    {"-x,--exec", "BINARY", "", InOrder{}}},
    };

    Words operands(Words words) const {
        const auto parsed = parse_words(command, std::move(words));
        if (!parsed) return {"error: " + parsed.error().message};
        Words texts;
        for (const auto& [text, option] : parsed->invocation.operands) {
            texts.push_back(option.empty() ? text : fmt::format("{}={}", option, text));
        }
        return texts;
    }

    std::string completion(const Words& before, std::string_view partial) const {
        return complete({&command, 1}, before, partial);
    }
};

TEST_F(Parser, TakesOptionsAmongOperands) {
    EXPECT_EQ(operands({"-co", "a", "app", "--format=json", "f", "-ob", "--count"}),
              (Words{"app", "f"}));
    EXPECT_TRUE(count);
    EXPECT_EQ(output, "b");
    EXPECT_EQ(format, "json");
}

TEST_F(Parser, KeepsTheOrderOfInOrderOptions) {
    EXPECT_EQ(operands({"-x", "a", "f", "g", "--exec=b", "h"}),
              (Words{"--exec=a", "f", "g", "--exec=b", "h"}));
}

TEST_F(Parser, LeavesOddWordsAsTheyAre) {
    EXPECT_EQ(operands({"[a,b]*[c]", "-", "", "++", "--exclude", "[x,y]", "--exclude", "-z"}),
              (Words{"[a,b]*[c]", "-", "", "++"}));
    EXPECT_EQ(excluded, (Words{"[x,y]", "-z"}));
}

TEST_F(Parser, DashesEndTheOptions) {
    EXPECT_EQ(operands({"a", "--", "--count"}), (Words{"a", "--count"}));
    command.takes_command = true;
    const auto parsed = parse_words(command, {"a", "--", "ls", "--help", "--"});
    ASSERT_TRUE(parsed);
    EXPECT_FALSE(parsed->wants_help);
    EXPECT_EQ(parsed->invocation.after_dashes, (Words{"ls", "--help", "--"}));
}

TEST_F(Parser, SaysWhatIsWrong) {
    EXPECT_EQ(operands({"-o"}), Words{"error: --output needs a value: DIR"});
    EXPECT_EQ(operands({"--output=", "app"}), Words{"error: --output needs a value: DIR"});
    EXPECT_EQ(operands({"--count=3"}), Words{"error: --count takes no value"});
    EXPECT_EQ(operands({"--format", "xml"}), Words{"error: --format cannot be 'xml'"});
    EXPECT_EQ(operands({"-q"}), Words{"error: 'run' has no option -q"});
    command.max_operands = 1;
    EXPECT_EQ(operands({"a", "b"}), Words{"error: unexpected operand 'b'"});
}

TEST_F(Parser, SuggestsANearOption) {
    const auto parsed = parse_words(command, {"--ouptut=x"});
    ASSERT_FALSE(parsed);
    EXPECT_EQ(parsed.error().hints, Words{"did you mean '--output'?"});
}

TEST_F(Parser, CompletesByPosition) {
    EXPECT_EQ(completion({}, "r"), "words\nrun\n");
    EXPECT_EQ(completion({"run"}, "--ex"), "words\n--exclude\n--exec\n");
    EXPECT_EQ(completion({"run", "--format"}, "j"), "words\njson\n");
    EXPECT_EQ(completion({"run", "-o", "rec"}, ""), "files\n");
    EXPECT_EQ(completion({"run", "-o", "rec", "app", "f"}, ""), "functions\napp\n");
    EXPECT_EQ(completion({"run", "app", "f", "-x", "lib"}, ""), "functions\nlib\n");
}

}  // namespace
}  // namespace upc::cli
