#include <gtest/gtest.h>

#include "script.hpp"
#include "uprobe-count/pairing/span_rows.hpp"

namespace upc::testing {
namespace {

// Two lines, `open` and `close`, at each of which field 1 is recorded as `key`.
class Spans : public ::testing::Test {
protected:
    Spans() : open_(point("open")), close_(point("close")) {}

    model::SiteIndex point(const std::string& name) {
        const model::RowIndex row = script_.row(name, model::Row::Kind::line);
        script_.part.plan.rows[row].value_keys = {"key"};
        model::Action hit = Script::action(ActionKind::hit, row);
        hit.values = {{0, {.type_id = word_type_, .pieces = {{.size_bits = 64}}}}};
        hit.inputs = {1};
        return script_.site({hit});
    }
    void define(const std::string& text) {
        const Result<> added = pairing::ReaderSpans({*spec::parse_span(text)}).add_to(script_.part);
        ASSERT_TRUE(added) << added.error().message;
    }
    void open(std::uint64_t time_ns, On on = {}) { script_.hit(time_ns, open_, 0, on); }
    void close(std::uint64_t time_ns, On on = {}) { script_.hit(time_ns, close_, 0, on); }
    void stop(model::RowIndex row, std::uint64_t time_ns) {
        script_.part.stopped.push_back({row, Script::start_ns + time_ns, "deleted"});
    }

    // The row called `span`.
    statistics::ReportRow play(pairing::Selection selection = {}) {
        report_ = script_.report({.tree = true}, std::move(selection));
        const auto row = std::ranges::find(report_.rows, "span", &statistics::ReportRow::name);
        return row == report_.rows.end() ? statistics::ReportRow() : *row;
    }
    static std::vector<std::uint64_t> begun_ended_total(const statistics::ReportRow& row) {
        return {row.summary.calls().value, row.summary.timed(),
                row.was_timed() ? ns(row.summary, Time::total) : 0};
    }
    [[nodiscard]] pairing::SpanCounts counts() const { return report_.spans.at(0).counts; }

    using Figures = std::vector<std::uint64_t>;
    Script script_;
    std::uint32_t word_type_ = script_.add_word_type();
    model::SiteIndex open_;
    model::SiteIndex close_;
    statistics::Report report_;
};

TEST_F(Spans, WithoutAKeyTheyNestOnTheirThread) {
    define("span=open..close");
    open(100);
    open(110);
    close(115, {.tid = 2});
    close(120);
    close(200);
    const statistics::ReportRow row = play();
    EXPECT_EQ(begun_ended_total(row), (Figures{2, 2, 100}));
    EXPECT_EQ(ns(row.summary, Time::min), 10U);
    EXPECT_EQ(ns(row.summary, Time::self), 100U);
    EXPECT_EQ(counts().stray_ends, 1U);
}

TEST_F(Spans, TakingProbesOutCostsOnlyThoseThatLayInItTheirTimes) {
    constexpr std::uint64_t ms = 1'000'000;
    const Function work = script_.function("work");
    define("span=open..work%return");
    script_.part.removals.push_back({Script::start_ns + ms, Script::start_ns + 100 * ms});
    open(100);
    script_.call(work, 110, 80 * ms);
    script_.call(work, 200 * ms, 200 * ms + 5);
    open(300 * ms);
    script_.call(work, 300 * ms + 1, 300 * ms + 7);
    const statistics::ReportRow row = play();
    EXPECT_EQ(begun_ended_total(row), (Figures{2, 1, 7}));
    EXPECT_FALSE(row.summary.coverage().all_times);
    EXPECT_EQ(counts().stray_ends, 1U);
}

TEST_F(Spans, AKeyPairsAcrossThreadsButNotAcrossProcesses) {
    define("span=open..close by key");
    script_.facts = {{.tid = 1, .pid = 1}, {.tid = 2, .pid = 1}, {.tid = 3, .pid = 3}};
    open(100, {.word = 7});
    open(110, {.word = 8});
    close(120, {.tid = 3, .word = 7});
    close(130, {.tid = 2, .word = 7});
    close(210, {.word = 8});
    EXPECT_EQ(begun_ended_total(play()), (Figures{2, 2, 130}));
    EXPECT_EQ(counts().stray_ends, 1U);
    EXPECT_EQ(counts().changed_thread, 1U);
}

TEST_F(Spans, AKeyThatBeginsAgainReplacesTheOpenSpan) {
    define("span=open..close by key");
    open(100);
    open(150);
    close(160);
    close(170);
    EXPECT_EQ(begun_ended_total(play()), (Figures{2, 1, 10}));
    EXPECT_EQ(counts().begun_twice, 1U);
    EXPECT_EQ(counts().stray_ends, 1U);
}

TEST_F(Spans, OnePointEndsASpanAndBeginsTheNext) {
    define("span=open..open");
    for (const std::uint64_t time_ns : {100, 130, 170}) open(time_ns);
    EXPECT_EQ(begun_ended_total(play()), (Figures{3, 2, 70}));
}

TEST_F(Spans, CostIsTakenOutOnlyOnOneThread) {
    define("span=open..close by key");
    script_.part.calibration = {.costs = {{{10, 20}}}};
    script_.facts = {{.tid = 1, .pid = 1}, {.tid = 2, .pid = 1}};
    open(1000, {.word = 1});
    open(1100, {.word = 2});
    close(1500, {.word = 1});
    close(3100, {.tid = 2, .word = 2});
    const statistics::ReportRow row = play();
    EXPECT_EQ(ns(row.summary, Time::min), 500U - 20 - 30 - 10);
    EXPECT_EQ(ns(row.summary, Time::max), 2000U);
}

TEST_F(Spans, CallsInsideAreItsChildren) {
    const Function work = script_.function("work");
    define("span=open..close");
    open(100);
    script_.call(work, 110, 140);
    close(200);
    script_.call(work, 300, 305);
    EXPECT_EQ(ns(play().summary, Time::self), 70U);
    ASSERT_GE(report_.tree.size(), 2U);
    EXPECT_EQ(report_.tree[0].name + " " + report_.tree[1].name, "span work");
    EXPECT_EQ(report_.tree[1].depth, 1U);
    EXPECT_EQ(ns(report_.tree[1].summary, Time::total), 30U);
}

TEST_F(Spans, NoneIsMadeAcrossLostRecords) {
    define("span=open..close by key");
    open(100);
    script_.hit(105, close_, 0, {.cpu = 1, .word = 9});
    script_.lose(1, 5);
    script_.hit(150, close_, 0, {.cpu = 1, .word = 9});
    close(200);
    const statistics::ReportRow row = play();
    EXPECT_EQ(begun_ended_total(row), (Figures{1, 0, 0}));
    EXPECT_EQ(row.untimed_counts.lost, 1U);
    EXPECT_FALSE(row.summary.coverage().all_calls || row.summary.coverage().all_times);
    EXPECT_FALSE(play({.unfinished = true}).was_called());
}

TEST_F(Spans, NoneIsMadeAcrossAPause) {
    define("span=open..close");
    script_.part.pauses_ns = {Script::start_ns + 150};
    open(100);
    close(200);
    open(300);
    close(310);
    EXPECT_EQ(begun_ended_total(play()), (Figures{2, 1, 10}));
}

TEST_F(Spans, ItStopsWithEitherProbe) {
    define("span=open..close by key");
    stop(1, 150);
    open(100);
    open(200, {.word = 1});
    close(300);
    const statistics::ReportRow row = play();
    EXPECT_EQ(begun_ended_total(row), (Figures{1, 0, 0}));
    EXPECT_EQ(row.stopped_after_ns, 150U);
    EXPECT_EQ(row.stopped_reason, "its probe close: deleted");
    EXPECT_FALSE(row.summary.coverage().all_calls);
}

TEST_F(Spans, AProbeThatReplacesAnotherTakesOverWhenThatStops) {
    script_.part.origin.set_name = "default";
    define("span=open..close");
    const model::SiteIndex later = point("open");
    stop(0, 150);
    open(100);
    script_.hit(101, later, 0);
    close(110);
    open(140);
    close(160);
    script_.hit(200, later, 0);
    close(205);
    const statistics::ReportRow row = play();
    EXPECT_EQ(begun_ended_total(row), (Figures{3, 2, 15}));
    EXPECT_EQ(counts().interrupted, 1U);
    EXPECT_FALSE(row.stopped_after_ns);
}

TEST_F(Spans, KeysLastAsLongAsAnyThreadOfTheirProgram) {
    define("span=open..close by key");
    script_.facts = {{.tid = 1, .pid = 1}};
    open(100, {.word = 1});
    open(101, {.word = 2});
    script_.spawn(110, 2, true);
    script_.exit(120);
    close(130, {.tid = 2, .word = 1});
    script_.exit(140, {.tid = 2});
    close(150, {.word = 2});
    open(160, {.word = 3});
    script_.exec(170);
    close(180, {.word = 3});
    EXPECT_EQ(begun_ended_total(play()), (Figures{3, 1, 30}));
    EXPECT_EQ(begun_ended_total(play({.unfinished = true})), (Figures{2, 0, 0}));
}

TEST_F(Spans, PastTheCapTheOldestAreGivenUp) {
    define("span=open..close");
    for (const std::uint64_t time_ns : {100, 110, 120}) open(time_ns);
    for (const std::uint64_t time_ns : {130, 140, 150}) close(time_ns);
    const statistics::ReportRow row = play({.max_open_spans = 2});
    EXPECT_EQ(begun_ended_total(row), (Figures{3, 2, 30}));
    EXPECT_EQ(counts().evicted, 1U);
    EXPECT_FALSE(row.summary.coverage().all_times);
    ASSERT_EQ(report_.warnings.size(), 1U);
    EXPECT_FALSE(play({.unfinished = true, .max_open_spans = 2}).summary.coverage().all_calls);
}

}  // namespace
}  // namespace upc::testing
