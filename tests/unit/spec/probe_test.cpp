#include "uprobe-count/spec/probe.hpp"

#include <gtest/gtest.h>

#include <random>

#include "uprobe-count/base/text.hpp"

namespace upc::spec {
namespace {

// Everything that was parsed, in one line.
std::string parsed_probe(const std::string& text) {
    const Result<Probe> probe = parse_probe({text, ""});
    if (!probe) return "error: " + probe.error().message;
    const Point& point = probe->point;
    constexpr auto kinds = std::to_array({"function", "source", "address", "usdt"});
    std::string shown = point.is_glob ? "glob" : kinds.at(static_cast<std::size_t>(point.kind));
    const auto add = [&](std::string_view label, const std::string& value) {
        if (!value.empty()) shown += fmt::format(" {}[{}]", label, value);
    };
    add("group", point.group);
    add("event", point.event);
    add("provider", point.provider);
    add("", point.function);
    add("file", point.source_file);
    add("line", point.line ? std::to_string(*point.line) : "");
    add("offset", point.offset ? std::to_string(*point.offset) : "");
    add("pattern", point.source_pattern.value_or(""));
    if (point.at_return) shown += " return";
    for (const Argument& argument : probe->arguments) add("value", argument.key);
    return shown;
}

TEST(ProbePoint, TakesPerfsForms) {
    EXPECT_EQ(parsed_probe("parse"), "function [parse]");
    EXPECT_EQ(parsed_probe(" \tparse:4  n o->id\r\n"),
              "function [parse] line[4] value[n] value[o->id]");
    EXPECT_EQ(parsed_probe("parse+0x10"), "function [parse] offset[16]");
    EXPECT_EQ(parsed_probe("parse%return $retval"), "function [parse] return value[$retval]");
    EXPECT_EQ(parsed_probe("app:in=parse@src/a.c:2"),
              "function group[app] event[in] [parse] file[src/a.c] line[2]");
    EXPECT_EQ(parsed_probe("parse%return@a.c"), "function [parse] file[a.c] return");
    EXPECT_EQ(parsed_probe("parse@c++/a.cc+8"), "function [parse] file[c++/a.cc] offset[8]");
    EXPECT_EQ(parsed_probe("parse;total+=* n"), "function [parse] pattern[total+=*] value[n]");
    EXPECT_EQ(parsed_probe("parse;\"if (n > 1)*\""), "function [parse] pattern[if (n > 1)*]");
    EXPECT_EQ(parsed_probe("c++/a.cc:12"), "source file[c++/a.cc] line[12]");
    EXPECT_EQ(parsed_probe("@vector:12"), "source file[vector] line[12]");
    EXPECT_EQ(parsed_probe("a.c;x=*"), "source file[a.c] pattern[x=*]");
    EXPECT_EQ(parsed_probe("a.c@*:1"), "function [a.c] file[*] line[1]");
    EXPECT_EQ(parsed_probe("0x401000"), "address offset[4198400]");
    EXPECT_EQ(parsed_probe("memcpy\\@GLIBC_2.2.5"), "function [memcpy@GLIBC_2.2.5]");
    EXPECT_EQ(parsed_probe("a\\:\\:b"), "function [a::b]");
    EXPECT_EQ(parsed_probe("sdt_oven:bake"), "usdt provider[oven] [bake]");
    EXPECT_EQ(parsed_probe("e=%sdt_oven:bake"), "usdt event[e] provider[oven] [bake]");
    EXPECT_EQ(parsed_probe("%bake"), "usdt [bake]");
    EXPECT_EQ(parsed_probe("sdt_init:3"), "function [sdt_init] line[3]");
}

TEST(ProbePoint, TakesNamesOfOtherLanguagesWithoutEscapes) {
    for (const std::string name :
         {"ns::Box<int, char const*>::put(char const*, int) const",
          "Shelf::operator+=", "operator=", "Shelf::operator*", "Shelf::operator%",
          "Shelf::operator()(int)", "Shelf::operator[]", "operator<< <int>",
          "operator new[](unsigned long)", "Shelf::operator unsigned long",
          "Shelf::operator char const*", "(anonymous namespace)::f", "f(void (*)(int))",
          "main::{lambda(int)#1}::operator()", "main.(*Cart).Put", "gopkg.in/yaml%2ev2.Marshal",
          "main.Map[go.shape.int]", "<*const T as core::fmt::Debug>::fmt", "f<fn(u8) -> u8>"}) {
        EXPECT_EQ(parsed_probe(name), fmt::format("function [{}]", name));
        EXPECT_EQ(parsed_probe(name + ":2 n"), fmt::format("function [{}] line[2] value[n]", name));
        EXPECT_EQ(parsed_probe(name + "%return"), fmt::format("function [{}] return", name));
    }
}

TEST(ProbePoint, KnowsWildcardsFromPointers) {
    for (const std::string glob :
         {"parse_*", "p?t", "op_[ab]", "vector<*>::size", "put(*)", "main.(*T).*"}) {
        EXPECT_EQ(parsed_probe(glob), fmt::format("glob [{}]", glob));
    }
    EXPECT_EQ(parsed_probe("a\\*"), "function [a*]");
}

// What should be underlined stands between ` marks.
TEST(ProbePoint, UnderlinesMistakes) {
    for (const std::string marked :
         {"parse`:x`", "parse`:99999999999`", "parse`+`", "parse`%ret` n", "parse:1`%return`",
          "parse`@`", "put`(`int", "`\"`parse", "`:4`", "a.c`:0`", "`0xg`", "0x10`:2`",
          "sdt_a:b`%return`", "`a.b=`parse", "parse`;`"}) {
        std::string text = marked;
        std::erase(text, '`');
        const Result<Probe> probe = parse_probe({text, "probes:3"});
        ASSERT_FALSE(probe) << text;
        const Span& span = *probe.error().span;
        EXPECT_EQ(text.insert(span.end, "`").insert(span.begin, "`"), marked);
        EXPECT_EQ(span.origin, "probes:3");
        EXPECT_FALSE(probe.error().hints.empty()) << marked;
    }
}

TEST(ProbePoint, RefusesWhatIsPastTheLimit) {
    EXPECT_EQ(parsed_probe(std::string(300'000, '(')),
              "error: the probe is longer than the limit of 256.0 KiB");
}

std::string random_text(std::mt19937& random) {
    constexpr auto pieces = std::to_array<std::string_view>(
        {"a",  "b7", "operator", "::", ":", "@",  "+",  "%",     "return", ";",
         "=",  "*",  "?",        "(",  ")", "<",  ">",  "[",     "]",      "{",
         "}",  " ",  "\\",       "\"", "'", ".c", "0x", "sdt_",  "12",     ",",
         "->", "&",  "#",        ".",  "/", "-",  "é",  "const", "\xff",   "\t"});
    std::string text;
    for (std::size_t count = 1 + random() % 9; count > 0; --count)
        text += pieces.at(random() % pieces.size());
    return text;
}

TEST(ProbePoint, AnyNameHasASpellingThatMeansIt) {
    std::mt19937 random(1);
    for (int round = 0; round < 20'000; ++round) {
        const std::string name = random_text(random);
        const std::string spelling = spell_function(name);
        ASSERT_EQ(parsed_probe(spelling), fmt::format("function [{}]", name)) << spelling;
    }
}

TEST(ProbePoint, AnyTextGivesAPointOrAnUnderlinedError) {
    std::mt19937 random(2);
    for (int round = 0; round < 20'000; ++round) {
        const std::string text = random_text(random);
        const Result<Point> point = parse_point({text, ""});
        ASSERT_TRUE(point || point.error().span) << text;
        const Span& span = point ? point->name_span : *point.error().span;
        ASSERT_TRUE(span.text == text && span.begin <= span.end && span.begin <= text.size())
            << text;
        if (point && point->kind == Point::Kind::function && !point->is_glob) {
            ASSERT_TRUE(glob_matches(point->glob, point->function)) << text;
        }
    }
}

TEST(ProbeFile, IsReadAsEditorsSaveIt) {
    std::vector<std::string> shown;
    for (const Word& word : split_probe_file(
             "\xef\xbb\xbf# top\r\n  parse n  # why\r\n\r\n\t\nf::{lambda()#1}::*", "p.txt")) {
        shown.push_back(word.origin + " " + word.text);
    }
    EXPECT_EQ(shown, (std::vector<std::string>{"p.txt:2 parse n", "p.txt:5 f::{lambda()#1}::*"}));
}

}  // namespace
}  // namespace upc::spec
