#include "src/resolve/name_pattern.hpp"

#include <gtest/gtest.h>

#include "src/resolve/name_parts.hpp"

namespace upc::resolve {
namespace {

using Language = dwarf::FunctionName::Language;

Match match(const std::string& typed, const std::string& name, Language language = Language::cxx) {
    const std::size_t signature = language == Language::cxx ? signature_start(name) : name.size();
    return NamePattern(*spec::parse_point({typed, ""}))
        .match({name.substr(0, signature), name.substr(signature), language});
}

TEST(NamePattern, LeadingScopesAndArgumentsMayBeLeftOut) {
    const std::string name =
        "depot::(anonymous namespace)::Box<long>::put(char const*, unsigned int) const";
    for (const char* typed :
         {"put", "Box::put", "depot::Box<long int>::put", "::depot::Box::put",
          "put(const char *, unsigned) const", "p?t", "Box::*", "depot::Box::*", "Box<*>::put"}) {
        EXPECT_EQ(match(typed, name), Match::full) << typed;
    }
    for (const char* typed :
         {"ut", "depot::put", "::put", "Box<int>::put", "put(int)", "*long*", "Box"}) {
        EXPECT_EQ(match(typed, name), Match::none) << typed;
    }
}

TEST(NamePattern, ASignatureWithLessDetailMatchesLoosely) {
    EXPECT_EQ(match("get(int)", "M::get(int) const"), Match::loose);
    EXPECT_EQ(match("put(Item&)", "put(depot::Item&)"), Match::loose);
    EXPECT_EQ(match("put(other::Item&)", "put(depot::Item&)"), Match::none);
    EXPECT_EQ(match("f(void)", "f()"), Match::full);
    EXPECT_EQ(match("f(std::size_t)", "f(unsigned long)"), Match::full);
}

TEST(NamePattern, OperatorsAreWholeWords) {
    EXPECT_EQ(match("operator<", "M::operator< <int>(M)"), Match::full);
    EXPECT_EQ(match("operator<", "M::operator<<(int)"), Match::none);
    EXPECT_EQ(match("operator ()", "M::operator()(int)"), Match::full);
    EXPECT_EQ(match("f::{lambda}::operator()", "f(int)::{lambda(int)#2}::operator()(int) const"),
              Match::full);
}

TEST(NamePattern, RustMethodsAnswerToTypeAndTrait) {
    for (const char* typed : {"fmt", "Shelf::fmt", "Debug::fmt", "shop::*"}) {
        EXPECT_EQ(match(typed, "<shop::Shelf as core::fmt::Debug>::fmt", Language::rust),
                  Match::full)
            << typed;
    }
}

TEST(NamePattern, GoNamesMayLeaveOutPathReceiverMarksAndTypes) {
    for (const char* typed : {"Put", "shop.Cart.Put", "shop.(*Cart).Put", "shop.*"}) {
        EXPECT_EQ(match(typed, "example.org/shop.(*Cart[go.shape.int]).Put", Language::go),
                  Match::full)
            << typed;
    }
    EXPECT_EQ(match("main.*", "runtime.main.func1", Language::go), Match::loose);
}

TEST(NamePattern, OnlyWordsThatSurviveManglingAreSoughtInSymbols) {
    EXPECT_EQ(literal_words("std::vector<Item>::operator[]"), std::vector<std::string>{"vector"});
    EXPECT_EQ(literal_words("op_[ab]fast*_done"),
              (std::vector<std::string>{"_done", "fast", "op_"}));
}

TEST(Paths, MatchByWholeComponents) {
    EXPECT_TRUE(names_path("net/io.c", "/src/net/io.c"));
    EXPECT_TRUE(names_path("./n*/*.c", "/src/net/io.c"));
    EXPECT_FALSE(names_path("o.c", "/src/net/io.c"));
    const std::array<std::string_view, 1> others{"/src/disk/io.c"};
    EXPECT_EQ(distinguishing_tail("/src/net/io.c", others), "net/io.c");
}

}  // namespace
}  // namespace upc::resolve
