#include "uprobe-count/filter/condition.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace upc::filter {
namespace {

using model::Value;
using model::ValueShape;

std::shared_ptr<const model::Enumerators> levels() {
    return std::make_shared<const model::Enumerators>(
        model::Enumerators{{"INFO", 1}, {"WARN", 2}, {"FAIL", 4}});
}

Result<Condition> parsed(const std::string& text) {
    return parse({text, 0, text.size()});
}

Value number(model::Integer integer, std::string name) {
    return {.kind = Value::Kind::signed_integer, .integer = integer, .name = std::move(name)};
}

std::vector<Value> sample() {
    const Value sizes{
        .kind = Value::Kind::array, .name = "sizes", .children = {number(7, ""), number(8, "")}};
    return {{.kind = Value::Kind::structure, .name = "*job", .children = {number(5, "id"), sizes}},
            {.kind = Value::Kind::character, .integer = 'x', .text = "x", .name = "letter"},
            number(2, "+8(-16(%di))"),
            number(3, "%si"),
            number(4, "~r0"),
            number(5, "a[-1]"),
            number(6, "@+0x20"),
            {.kind = Value::Kind::signed_integer, .integer = -3, .name = "req->id"},
            {.kind = Value::Kind::unsigned_integer, .integer = -1, .name = "huge"},
            {.kind = Value::Kind::signed_integer, .integer = 2'000'000, .name = "duration"},
            {.kind = Value::Kind::floating, .floating = 0.5, .name = "ratio"},
            {.kind = Value::Kind::enumerator,
             .integer = 2,
             .text = "WARN",
             .name = "level",
             .enumerators = levels()},
            {.kind = Value::Kind::string, .text = "a\"b", .name = "name"},
            {.kind = Value::Kind::truncated_string, .text = "long", .name = "cut"},
            {.kind = Value::Kind::null_string, .name = "none"},
            {.kind = Value::Kind::unavailable, .name = "$retval"}};
}

Value value_for_sample(const std::string& text) {
    const Result<Condition> expression = parsed(text);
    EXPECT_TRUE(expression) << text;
    return expression ? evaluate(*expression, sample()) : Value();
}

bool holds_for_sample(const std::string& text) {
    const Result<Condition> condition = parsed(text);
    EXPECT_TRUE(condition) << text;
    return condition && holds(*condition, sample());
}

// The underlined part of the error.
std::string refused(const std::string& text) {
    const model::Type count = model::integer_type(4, true);
    const model::Type counts = model::array_of(count, 2);
    const model::Type link = model::pointer_to(count);
    const model::Type whole{.kind = model::Type::Kind::structure,
                            .members = {{"counts", &counts}, {"next", &link}}};
    const std::vector<Key> keys = {{"n", {ValueShape::Kind::number}},
                                   {"name", {ValueShape::Kind::string}},
                                   {"level", {ValueShape::Kind::number, levels()}},
                                   {"whole", {ValueShape::Kind::aggregate}, &whole}};
    const Result<Condition> condition = parsed(text);
    const Result<> outcome = condition ? check(*condition, keys) : condition.take_error();
    return outcome ? "accepted" : std::string(outcome.error().span->covered());
}

TEST(Filter, Holds) {
    for (const char* text :
         {"req.id == -3", "req->id>-4&&req->id<0", "huge > 0xffffffffffffffff", "duration > 1.5ms",
          "duration == 2 ms", "ratio < 1", "level >= WARN", "FAIL > level",
          "level & Log::WARN == WARN", R"(name == "a\"b")", "name != NULL", "none == NULL", "!none",
          "cut != \"long\"", "!($retval < 0)", "false || true && ratio"}) {
        EXPECT_TRUE(holds_for_sample(text)) << text;
    }
}

TEST(Filter, TakesEscapesAsInC) {
    EXPECT_TRUE(holds_for_sample(R"(name == "\x61\x22b")"));
    EXPECT_TRUE(holds_for_sample(R"(level == '\x2' && req->id < '\0')"));
    EXPECT_EQ(refused(R"(n == '\0')"), "accepted");
}

TEST(Filter, DoesNotHold) {
    for (const char* text :
         {"$retval == 0", "$retval != 0", "absent < 1", "level & FAIL", "cut == \"long\"",
          "cut == \"longer\"", "cut != \"longer\"", "none == \"\"", "(false || true) && false"}) {
        EXPECT_FALSE(holds_for_sample(text)) << text;
    }
}

TEST(Filter, ComputesAsInC) {
    for (const char* text : {"1 + 2 * 3 == 7",
                             "(1+2)*3 == 9",
                             "10-3-2 == 5",
                             "req->id*-2 == 6",
                             "-req.id == 3",
                             "-7 / 2 == -3",
                             "-7 % 2 == -1",
                             "7 / 2.0 == 3.5",
                             "1e-3 * 1e+3 == 1",
                             "0xe-1 == 13",
                             "duration / 1 ms == 2",
                             "1 + 2 & 2 == 2",
                             "level + 1 == 3",
                             "letter - 'a' == 23",
                             "log2(1) == 0",
                             "log2(1023) == 9",
                             "log2(ratio) == -1",
                             "log2(huge) == 127",
                             "log2(0) < -1000",
                             "(ratio > 0) + (ratio > 1) == 1",
                             "0xffffffffffffffff * 16 / 16 - 0xfffffffffffffffe == 1"}) {
        EXPECT_TRUE(holds_for_sample(text)) << text;
    }
}

TEST(Filter, TellsOperatorsFromTheSignsInKeys) {
    for (const char* text : {"+8(-16(%di))*%si == 6", "%si%2 == 1", "~r0-a[-1] == -1",
                             "@+0x20+1 == 7", "job->id*job.sizes[1] == 40", "name~'a*'"}) {
        EXPECT_TRUE(holds_for_sample(text)) << text;
    }
}

TEST(Filter, NeverMakesUpANumber) {
    for (const char* text : {"1 / 0", "1 % (ratio - 0.5)", "log2(req->id)", "$retval + 1",
                             "absent * 0", "job->sizes[2]", "name + 1", "outer(ratio)"}) {
        EXPECT_EQ(value_for_sample(text).kind, Value::Kind::unavailable) << text;
    }
    const Value vast = value_for_sample("0xffffffffffffffff * 0xffffffffffffffff * 4");
    EXPECT_EQ(vast.floating, std::ldexp(1, 130));
}

TEST(Filter, MatchesOnlyWhatWasRead) {
    for (const char* text : {"name ~ 'a?b'", "name !~ 'a'", "cut ~ 'lo*'", "cut ~ '*on*'",
                             "cut !~ 'x*'", "cut !~ 'long'", "level ~ 'W*'", "letter ~ '[a-z]'",
                             "letter == \"x\"", "letter == 120"}) {
        EXPECT_TRUE(holds_for_sample(text)) << text;
    }
    for (const char* text : {"cut ~ '*g'", "cut !~ '*g'", "cut ~ 'longer*'", "cut !~ 'longer*'",
                             "none ~ '*'", "$retval !~ 'x'"}) {
        EXPECT_FALSE(holds_for_sample(text)) << text;
    }
}

TEST(Filter, UnderlinesMistakes) {
    EXPECT_EQ(refused("whole.counts[1] * 2 > outer(n) && outer(level) == WARN"), "accepted");
    for (const char* member : {"whole.count", "whole.counts[2]", "whole.next->id", "n.x"})
        EXPECT_EQ(refused(std::string(member) + " > 1"), member);
    EXPECT_EQ(refused("name * 2"), "name");
    EXPECT_EQ(refused("n ~ '1*'"), "n");
    EXPECT_EQ(refused("name ~ name"), "name");
    EXPECT_EQ(refused("sum(n)"), "sum");
    EXPECT_EQ(refused("outer(m)"), "m");
    EXPECT_EQ(refused(std::string(1000, '-') + "n"), "-");
    EXPECT_EQ(refused("n > 1 && level == WARN && name != NULL && n == 'x'"), "accepted");
    EXPECT_EQ(refused("m > 1"), "m");
    EXPECT_EQ(refused("level == WRAN"), "WRAN");
    EXPECT_EQ(refused("name == bob"), "bob");
    EXPECT_EQ(refused("n == \"1\""), "n == \"1\"");
    EXPECT_EQ(refused("whole == 1"), "whole");
    EXPECT_EQ(refused("n > 5xs"), "5xs");
    EXPECT_EQ(refused("(n > 1"), "(");
    EXPECT_EQ(refused("n ^ 1"), "^ 1");
    EXPECT_EQ(refused(std::string(1000, '!') + "n"), "!");
}

}  // namespace
}  // namespace upc::filter
