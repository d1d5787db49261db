#include "uprobe-count/spec/span.hpp"

#include <gtest/gtest.h>

namespace upc::spec {
namespace {

// "NAME FROM[KEYS] TO[KEYS]", or the error and what it underlines.
std::string outline_of_span(const std::string& text) {
    const Result<SpanDefinition> span = parse_span(text);
    if (!span) return fmt::format("{} <{}>", span.error().message, span.error().span->covered());
    std::string outline = span->name;
    for (const SpanPoint* end : {&span->from, &span->to}) {
        outline += fmt::format(" {}[", end->point.span.covered());
        for (const Argument& key : end->keys) outline += key.key + ";";
        outline += "]";
    }
    return outline;
}

TEST(Span, TheThreeForms) {
    EXPECT_EQ(outline_of_span("q=sdt_db:start..sdt_db:done"), "q sdt_db:start[] sdt_db:done[]");
    EXPECT_EQ(outline_of_span("q=a..b by id"), "q a[id;] b[id;]");
    EXPECT_EQ(outline_of_span("q=a%return..b by $retval=p"), "q a%return[$retval;] b[p;]");
    EXPECT_EQ(outline_of_span("q=a..b by fd,job->n:u8=n"), "q a[fd;job->n;] b[fd;n;]");
}

TEST(Span, BlanksAndAByteOrderMarkAreIgnored) {
    EXPECT_EQ(outline_of_span("\xef\xbb\xbf q = a .. b  by  x = y , z\r\n"), "q a[x;z;] b[y;z;]");
}

TEST(Span, OtherDotsAndOtherBysBelongToThePoints) {
    EXPECT_EQ(outline_of_span("q=../a.c:1..../b.c:2"), "q ../a.c:1[] ../b.c:2[]");
    EXPECT_EQ(outline_of_span("q=log(int, ...)..by by by"), "q log(int, ...)[by;] by[by;]");
    EXPECT_EQ(outline_of_span("q=main.(*T).Run..nearby"), "q main.(*T).Run[] nearby[]");
}

TEST(Span, AMistakeIsUnderlined) {
    EXPECT_EQ(outline_of_span("a..b by x=y"), "a span needs a name <a..b by x=y>");
    EXPECT_EQ(outline_of_span("q=a"), "a span needs two points, with .. between them <a>");
    EXPECT_EQ(outline_of_span("q=a.."), "a point is missing beside the .. <..>");
    EXPECT_EQ(outline_of_span("q=a..b by"), "a key must follow `by` <by>");
    EXPECT_EQ(outline_of_span("q=a..b by x y"), "a key is one value <x y>");
    EXPECT_EQ(outline_of_span("q=a..b by x=y=z"), "a key is one value <y=z>");
    EXPECT_EQ(outline_of_span("q=a%return..b by $retval"),
              "there is no return value at 'b' <$retval>");
    EXPECT_EQ(outline_of_span("q=a x..b"),
              "the end of a span is a place in the code, without values <a x>");
}

TEST(Span, ANameStandsForOneSpan) {
    EXPECT_EQ(parse_spans(std::vector<std::string>{"q=a..b", " q=a..b"})->size(), 1U);
    EXPECT_FALSE(parse_spans(std::vector<std::string>{"q=a..b", "q=a..c"}));
}

}  // namespace
}  // namespace upc::spec
