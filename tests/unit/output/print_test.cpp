#include <gmock/gmock.h>

#include <cstdio>
#include <cstdlib>

#include "../pairing/script.hpp"
#include "uprobe-count/output/comparison.hpp"
#include "uprobe-count/output/html.hpp"
#include "uprobe-count/output/report.hpp"
#include "uprobe-count/output/top.hpp"
#include "uprobe-count/output/trace.hpp"
#include "uprobe-count/output/value.hpp"

namespace upc::testing {
namespace {

using model::Value;
using output::Format;
using ::testing::HasSubstr;

// Starts with a newline, as the expected texts do.
std::string printed(const std::function<void(std::FILE*)>& print) {
    char* data = nullptr;
    std::size_t size = 0;
    std::FILE* const stream = open_memstream(&data, &size);
    print(stream);
    std::fclose(stream);
    const std::unique_ptr<char, void (*)(void*)> owner(data, std::free);
    return "\n" + std::string(data, size);
}

class Printing : public ::testing::Test, public Script {
public:
    Printing() {
        hit(1000, serve.entry, 9000);
        call(parse, 2000, 3500);
        call(parse, 4000, 9000);
        hit(10'000, parse.entry, 0x1000);
        call(parse, 20'000, 21'000);
        hit(2'001'000, serve.exit, 9000);
    }

    std::string table(const output::ReportStyle& style = {}, statistics::Query query = {},
                      pairing::Selection selection = {}) {
        return printed(
            [&](std::FILE* out) { output::print_report(out, report(query, selection), style); });
    }
    std::string trace(const output::TraceStyle& style = {}, pairing::Selection selection = {}) {
        return printed([&](std::FILE* out) {
            EXPECT_TRUE(play({output::trace_printer(out, style).get()}, selection));
        });
    }

    Function parse = function("parse");
    Function serve = function("serve");
};

TEST_F(Printing, ASetSaysWhereATimeRestsOnItsOneCalibration) {
    part.calibration = {.costs = {{{.before_ns = 800, .after_ns = 800}}}, .resolution_ns = 100};
    EXPECT_THAT(table(), ::testing::Not(HasSubstr("only once")));
    part.origin.set_name = "default";
    EXPECT_THAT(table(), HasSubstr("measured time of parse was the probes' cost"));
}

TEST_F(Printing, TheDefaultTable) {
    EXPECT_EQ(table(), R"(
  TOTAL     SELF  CALLS  TIMED     MEAN      P99      MAX  NAME
2.00 ms  1.99 ms      1      1  2.00 ms  2.00 ms  2.00 ms  serve
7.50 us  7.50 us      4      3  2.50 us  5.00 us  5.00 us  parse

parse: 1 call never returned (an exception, longjmp, exit or exec)
)");
}

TEST_F(Printing, ChosenColumnsInAChosenOrder) {
    EXPECT_THAT(table({.sort = {"calls"}, .fields = {"name", "min"}, .top = 1}),
                ::testing::StartsWith("\nNAME       MIN\nparse  1.00 us\n\n"));
}

TEST_F(Printing, ANarrowTerminalLosesColumnsAndTheMiddleOfNames) {
    part.plan.rows[serve.row].name = "server::connections::Acceptor<Socket>::serve(int)";
    EXPECT_THAT(table({.columns = 40}), HasSubstr(R"(
  TOTAL  CALLS  NAME
2.00 ms      1  server::con...serve(int)
)"));
}

TEST_F(Printing, TheTreeAndAHistogram) {
    EXPECT_THAT(table({.histograms = true, .columns = 35}, {.tree = true}), HasSubstr(R"(
  TOTAL     SELF  CALLS  NAME
2.00 ms  1.99 ms      1  serve
7.50 us  7.50 us      4    parse

serve: 1 timed call
  1.05 ms to 2.10 ms  1  ##########

parse: 3 timed calls
   512 ns to 1.02 us  1  ##########
  1.02 us to 2.05 us  1  ##########
  2.05 us to 4.10 us  0
  4.10 us to 8.19 us  1  ##########
)"));
}

TEST_F(Printing, TheTreeSplitsEachChainsTimeOffTheCpu) {
    Script script;
    script.enable_scheduler();
    const Function outer = script.function("outer");
    const Function inner = script.function("inner");
    script.hit(0, outer.entry, 900);
    script.hit(5, inner.entry, 800);
    script.context_switch(10, 1, 1, 0);
    script.wake(110, 1);
    script.context_switch(115, 0, 0, 1);
    script.hit(120, inner.exit, 800);
    script.context_switch(130, 1, 0x100, 9);  // preempted
    script.context_switch(150, 9, 0, 1);
    script.hit(160, outer.exit, 900);
    script.call(inner, 200, 207);
    const auto tree = [&](const output::ReportStyle& style) {
        const statistics::Report figures = script.report({.tree = true, .off_cpu = true});
        return printed([&](std::FILE* out) { output::print_report(out, figures, style); });
    };
    EXPECT_EQ(tree({}), R"(
 TOTAL    SELF  CALLS  RUNNING  BLOCKED  WAITING  NAME
160 ns   45 ns      1    35 ns   100 ns    25 ns  outer
115 ns  115 ns      1    10 ns   100 ns     5 ns    inner
  7 ns    7 ns      1     7 ns     0 ns     0 ns  inner
)");
    EXPECT_THAT(
        tree({.format = Format::json}),
        HasSubstr(R"("self_ns": 115, "running_ns": 10, "blocked_ns": 100, "waiting_ns": 5})"));
    EXPECT_THAT(tree({.top = 1}), HasSubstr("--top leaves out 2 lines of the tree."));
}

TEST_F(Printing, CsvCellsAreNeverFormulas) {
    part.plan.rows[serve.row].name = "=cmd(\"x\", 1)";
    EXPECT_EQ(table({.format = Format::csv, .fields = {"name", "total"}}), R"csv(
name,total_ns
"'=cmd(""x"", 1)",2000000
parse,7500
)csv");
}

TEST_F(Printing, NoControlCharacterIsPrintedRaw) {
    part.plan.rows[parse.row].name = "a\x1b[2J\xc2\x9b";
    part.plan.rows[parse.row].notes = {"\x1b]0;title"};
    part.plan.skipped = {{"\x1b", "\x1b"}};
    part.warnings = {"\x1b"};
    for (const Format format : {Format::text, Format::json, Format::csv}) {
        const std::string all =
            table({.format = format, .histograms = true}, {.slowest = 9}) + trace({format});
        EXPECT_EQ(all.find_first_of("\x1b\x9b"), std::string::npos) << all;
    }
}

TEST_F(Printing, ALossSaysHowMuchOfTheTimingSurvived) {
    part.buffer_bytes = 2U << 20U;
    lose(0, 7);
    call(parse, 3'000'000, 3'000'001);
    EXPECT_THAT(table(), HasSubstr(">=5"));
    EXPECT_THAT(table(), HasSubstr("lost 7 events"));
    EXPECT_THAT(table(), HasSubstr("5 of at least 6 calls (at most 84%)"));
    EXPECT_THAT(table(), HasSubstr("--buffer-size 8M"));
    EXPECT_THAT(trace(), HasSubstr("CPU 0 lost 7 events"));
}

TEST_F(Printing, AShareThatCannotBeKnownIsNotGiven) {
    pages.clear();
    lose(0, 7);
    call(parse, 3'000'000, 3'000'001);
    EXPECT_THAT(table(), HasSubstr("the times are those of the 1 call whose records survived"));
}

TEST_F(Printing, TheShareThatSurvivedIsTheSameForAnyQuestion) {
    site({action(ActionKind::hit, row("only_counted"))});
    part.site_hits = {499, 499, 1, 1, 70};
    lose(0, 989);
    call(parse, 3'000'000, 3'000'001);
    EXPECT_THAT(table(), HasSubstr("those of 5 of 500 calls (1%)"));
    EXPECT_THAT(table({}, {.by = {"tid"}}), HasSubstr("those of 5 of 500 calls (1%)"));
    EXPECT_THAT(table({}, {}, {.where = "duration > 1ms"}),
                HasSubstr("chosen from 5 of 500 calls (1%)"));
}

TEST_F(Printing, AStoppedRowIsALowerBoundInTheTree) {
    part.stopped = {{.row = parse.row, .time_ns = start_ns + 30'000, .reason = "too hot"}};
    EXPECT_THAT(table({}, {.tree = true}),
                HasSubstr("  1  serve\n>=7.50 us  >=7.50 us    >=4    parse"));
    EXPECT_EQ(output::stop_warnings(report()).at(0).message,
              "parse: partial: stopped after 30.0 us (too hot)");
}

TEST_F(Printing, CallsUnderTheResolutionShareABucket) {
    part.calibration = {.resolution_ns = 1600};
    EXPECT_THAT(table({.histograms = true, .columns = 35}), HasSubstr(R"(
parse: 3 timed calls
            <1.60 us  2  ##########
  1.60 us to 2.05 us  0
  2.05 us to 4.10 us  0
  4.10 us to 8.19 us  1  #####
)"));
}

TEST_F(Printing, ACallThatLeftUnseenIsNotSaidToHaveThrown) {
    part.plan.rows[parse.row].untimed_reason = "it jumps through a pointer";
    part.plan.rows[serve.row].untimed_reason = "it may jump";
    EXPECT_TRUE(table().ends_with("\n\nparse: 1 call not timed: it jumps through a pointer\n"));
    EXPECT_THAT(trace(), HasSubstr("parse()  <exit not seen>"));
}

TEST_F(Printing, ThePageDoesNotSaySoEither) {
    part.plan.rows[parse.row].untimed_reason = "it jumps through a pointer";
    char* text = nullptr;
    std::size_t size = 0;
    std::FILE* const stream = open_memstream(&text, &size);
    output::print_html(stream, report(), {});
    std::fclose(stream);
    const std::unique_ptr<char, void (*)(void*)> page(text, std::free);
    EXPECT_THAT(page.get(), HasSubstr("1 call not timed: it jumps through a pointer"));
    EXPECT_THAT(page.get(), ::testing::Not(HasSubstr("never returned")));
}

TEST_F(Printing, TopMarksSumsAndTheMaximumAfterALoss) {
    lose(0, 7);
    call(parse, 3'000'000, 3'000'001);
    statistics::LiveMeter meter;
    ASSERT_TRUE(play({&meter}));
    output::TopView view("app", "total", "quit");
    view.show(meter.end_interval(true));
    EXPECT_THAT(view.lines(200, 20, "").at(3).text,
                ::testing::EndsWith(">=5.00 us        >=5  >=7.50 us  >=7.50 us  parse"));
}

TEST_F(Printing, AComparisonSaysThatAMeanIsOfOnlySomeCalls) {
    const std::vector before = {report({.batch_means = true})};
    EXPECT_THAT(output::comparison_text(statistics::compare(before, before, 0), {}),
                ::testing::Not(HasSubstr("only some calls")));
    lose(0, 7);
    call(parse, 3'000'000, 3'000'500);
    const statistics::Comparison comparison =
        statistics::compare(before, std::vector{report({.batch_means = true})}, 0);
    EXPECT_THAT(output::comparison_text(comparison, {}), HasSubstr("2.50 us  (2.00 us)"));
    EXPECT_THAT(output::comparison_text(comparison, {}),
                HasSubstr("( ) the mean of only some calls"));
    EXPECT_THAT(output::comparison_json(comparison, {}, {}, {}),
                HasSubstr(R"("mean_ns": {"before": 2500, "after": 2000, "after_exact": false)"));
    const statistics::RowChange& row = comparison.rows.at(0);
    EXPECT_THAT(output::describe({&row, "mean", &row.mean_ns}), HasSubstr("of only some calls"));
}

TEST_F(Printing, AnEmptyReportSaysTheLikelyReason) {
    EXPECT_THAT(table({}, {}, {.where = "duration > 1s"}),
                HasSubstr("None of the 5 recorded calls fits --where.\n"));
    EXPECT_THAT(table({}, {}, {.since_ns = 50'000'000'000}),
                HasSubstr("fits --since 50.0 s; the records end at 2.00 ms.\n"));
    pages.clear();
    EXPECT_THAT(table(), HasSubstr("uses this very file: /opt/app"));
}

TEST_F(Printing, TheProgramIsBlamedForAnEmptyReportOnlyIfNothingElseCanBe) {
    using ::testing::AllOf;
    const auto blames_nobody =
        AllOf(HasSubstr("No hit was recorded."), ::testing::Not(HasSubstr("did not run")));
    pages.clear();
    for (const char* name : {"a", "b", "c", "d"}) function(name);  // too many idle rows to list
    EXPECT_THAT(table(), HasSubstr("did not run the probed instructions"));

    part.stopped = {{parse.row, start_ns + 5, "over the overhead budget"}};
    EXPECT_THAT(table(),
                AllOf(blames_nobody,
                      HasSubstr("parse: partial: stopped after 5 ns (over the overhead budget)")));

    part.stopped.clear();
    part.origin.command.clear();
    EXPECT_THAT(table(), HasSubstr("did not run that code"));
    part.warnings = {"a child process was already running and is left out"};
    EXPECT_THAT(table(), AllOf(blames_nobody, HasSubstr("is left out")));
}

TEST_F(Printing, ATimeBelowTheResolutionIsABound) {
    part.calibration = {.costs = {{{.before_ns = 2000, .after_ns = 2980}}}, .resolution_ns = 100};
    EXPECT_THAT(table({.fields = {"total", "mean", "name"}}),
                HasSubstr("<1.49 us  <498 ns  parse"));
    EXPECT_THAT(table({}, {}, {.raw = true}), HasSubstr("7.50 us"));
    EXPECT_THAT(trace(), HasSubstr("parse()  <498 ns"));
}

TEST_F(Printing, ACallerHasTheResolutionOfItsOwnCalls) {
    statistics::Report figures = report();
    statistics::ReportRow& row = figures.rows[parse.row];
    for (const std::int64_t mean_ns : {300, 50}) {
        statistics::Accumulator sums;
        const pairing::Call each{.outcome = pairing::Call::Outcome::returned,
                                 .duration = {mean_ns + 150, mean_ns},
                                 .resolution_ns = 100};
        sums.add(each);
        sums.add(each);
        row.callers.lines.push_back({.summary = sums.summary(false, {})});
    }
    const std::string text =
        printed([&](std::FILE* out) { output::print_report(out, figures, {}); });
    EXPECT_THAT(text, HasSubstr(" 600 ns   300 ns      2"));
    EXPECT_THAT(text, HasSubstr("<200 ns  <100 ns      2"));
}

TEST_F(Printing, ATraceIsInOrderOfEntryAndIndented) {
    EXPECT_EQ(trace(), R"(
   0.000001        1  serve()  2.00 ms
   0.000002        1    parse()  1.50 us
   0.000004        1    parse()  5.00 us
   0.000010        1    parse()  <never returned>
   0.000020        1    parse()  1.00 us
)");
    EXPECT_EQ(trace({}, {.where = "duration > 2us && probe == \"parse\""}), R"(
   0.000004        1    parse()  5.00 us
)");
}

TEST_F(Printing, ACallAroundVeryManyOthersGetsTwoLines) {
    constexpr std::uint64_t inner = 40'000;
    hit(3'000'000, serve.entry, 9000);
    for (std::uint64_t index = 1; index <= inner; ++index) {
        call(parse, 3'000'000 + 2 * index, 3'000'001 + 2 * index);
    }
    hit(4'000'000, serve.exit, 9000);
    const std::string text = trace();
    EXPECT_THAT(text.substr(0, 400), HasSubstr("0.003000        1  serve() ...\n"));
    EXPECT_TRUE(text.ends_with("0.004000        1  ... serve  1.00 ms\n"));
    EXPECT_EQ(std::ranges::count(text, '\n'), 1 + 5 + inner + 2);
}

TEST(Values, InTextAndJson) {
    using Kind = Value::Kind;
    const Value value{
        .kind = Kind::structure,
        .children = {{.kind = Kind::signed_integer, .integer = -5, .name = "a"},
                     {.kind = Kind::unsigned_integer, .integer = -1, .name = "b"},
                     {.kind = Kind::truncated_string, .text = "\"\xff\xc3\xa9", .name = "c"},
                     {.kind = Kind::floating, .floating = HUGE_VAL, .name = "d"},
                     {.kind = Kind::array,
                      .name = "e",
                      .children = {{.kind = Kind::pointer, .integer = 16}, {.text = "why"}}}}};
    EXPECT_EQ(output::text_of(value),
              R"({a=-5, b=340282366920938463463374607431768211455, c="\"\xffé"..., d=inf, )"
              R"(e=[0x10, <unavailable: why>]})");
    std::string json;
    output::append_json(json, value);
    EXPECT_EQ(json, R"({"a": -5, "b": 340282366920938463463374607431768211455, )"
                    R"("c": {"truncated": "\"\ufffdé"}, "d": "inf", )"
                    R"("e": ["0x10", {"unavailable": "why"}]})");
}

}  // namespace
}  // namespace upc::testing
