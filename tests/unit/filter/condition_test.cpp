#include "uprobe-count/filter/condition.hpp"

#include <gtest/gtest.h>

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

bool holds_for_sample(const std::string& text) {
    const std::vector<Value> values = {
        {.kind = Value::Kind::signed_integer, .integer = -3, .name = "req->id"},
        {.kind = Value::Kind::unsigned_integer, .integer = -1, .name = "huge"},
        {.kind = Value::Kind::signed_integer, .integer = 2'000'000, .name = "duration"},
        {.kind = Value::Kind::floating, .floating = 0.5, .name = "ratio"},
        {.kind = Value::Kind::enumerator, .integer = 2, .name = "level", .enumerators = levels()},
        {.kind = Value::Kind::string, .text = "a\"b", .name = "name"},
        {.kind = Value::Kind::truncated_string, .text = "long", .name = "cut"},
        {.kind = Value::Kind::null_string, .name = "none"},
        {.kind = Value::Kind::unavailable, .name = "$retval"}};
    const Result<Condition> condition = parsed(text);
    EXPECT_TRUE(condition) << text;
    return condition && holds(*condition, values);
}

// The underlined part of the error.
std::string refused(const std::string& text) {
    const std::vector<Key> keys = {{"n", {ValueShape::Kind::number}},
                                   {"name", {ValueShape::Kind::string}},
                                   {"level", {ValueShape::Kind::number, levels()}},
                                   {"whole", {ValueShape::Kind::aggregate}}};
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

TEST(Filter, UnderlinesMistakes) {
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
