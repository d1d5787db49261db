#include "uprobe-count/statistics/accumulator.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace upc::statistics {
namespace {

using pairing::Call;

// Of every outcome, with and without a calibration, and some of them below zero once corrected.
std::vector<Call> random_calls(std::size_t count, unsigned seed) {
    std::mt19937 random(seed);
    std::lognormal_distribution<double> spread(9, 4);
    std::vector<Call> calls(count);
    for (Call& call : calls) {
        call.outcome = random() % 4 != 0 ? Call::Outcome::returned
                                         : static_cast<Call::Outcome>(1 + random() % 6);
        if (!call.timed()) continue;
        // Many are equal, so that the histogram's counts carry.
        const std::int64_t raw_ns = random() % 2 == 0 ? 777 : std::llround(spread(random));
        call.duration = {raw_ns, raw_ns};
        if (random() % 3 != 0) {
            call.duration.corrected_ns -= 500;
            call.resolution_ns = 50 + random() % 10;
        }
        call.self = {call.duration.raw_ns / 2, call.duration.corrected_ns / 2};
        if (random() % 2 == 0) call.off_cpu = {random() % 100, random() % 10};
    }
    return calls;
}

Accumulator accumulated(std::span<const Call> calls, bool detailed = true) {
    Accumulator sums = detailed ? Accumulator::detailed() : Accumulator();
    for (const Call& call : calls) sums.add(call);
    return sums;
}

// All that can be asked of it, without going through store().
std::vector<std::uint64_t> answers(const Accumulator& sums) {
    const auto [abandoned, unfinished, lost, evicted, disturbed] = sums.untimed();
    std::vector<std::uint64_t> found = {abandoned, unfinished, lost, evicted, disturbed};
    for (const bool raw : {true, false}) {
        const CallSummary summary = sums.summary(raw, {});
        found.insert(found.end(),
                     {summary.calls().value, summary.timed(), summary.resolution_ns()});
        for (int which = 0; which <= static_cast<int>(Time::waiting); ++which) {
            const Statistic time =
                summary.time(static_cast<Time>(which)).value_or(Statistic{UINT64_MAX});
            found.insert(found.end(), {time.value, time.below_ns});
        }
        for (const Histogram::Bucket& bucket : sums.histogram(raw).buckets()) {
            found.insert(found.end(), {bucket.low_ns, bucket.count});
        }
    }
    return found;
}

Call timed_call(std::int64_t corrected_ns, std::uint64_t resolution_ns) {
    const pairing::Elapsed duration{corrected_ns + 1000, corrected_ns};
    return {.outcome = Call::Outcome::returned,
            .duration = duration,
            .self = duration,
            .resolution_ns = resolution_ns};
}

std::string marked(const CallSummary& summary, Time which) {
    const Statistic time = summary.time(which).value();
    return std::string(time.mark()) + std::to_string(time.shown());
}

TEST(Accumulator, MergingEqualsAdding) {
    for (const bool detailed : {true, false}) {
        const std::vector<Call> calls = random_calls(3000, 1);
        const Accumulator whole = accumulated(calls, detailed);
        for (const std::size_t cut : {0, 1, 400, 1500, 3000}) {
            Accumulator merged = accumulated(std::span(calls).subspan(cut), detailed);
            merged.merge(accumulated(std::span(calls).first(cut), detailed));
            EXPECT_EQ(answers(merged), answers(whole)) << cut;
            EXPECT_EQ(merged.store(), whole.store()) << cut;
        }
    }
}

TEST(Accumulator, NoPercentileIsGivenForOnlySomeOfTheMergedCalls) {
    const std::vector<Call> calls = random_calls(200, 2);
    Accumulator merged = accumulated(std::span(calls).first(100));
    merged.merge(accumulated(std::span(calls).subspan(100), false));
    EXPECT_EQ(answers(merged), answers(accumulated(calls, false)));
    EXPECT_FALSE(merged.summary(true, {}).time(Time::p99));
}

TEST(Accumulator, WhatIsRestoredGoesOnAsIfNeverStored) {
    const std::vector<Call> calls = random_calls(3000, 3);
    for (const bool detailed : {true, false}) {
        for (const std::size_t cut : {0, 1, 2000}) {
            const Accumulator stored = accumulated(std::span(calls).first(cut), detailed);
            Accumulator restored = Accumulator::restore(stored.store()).value();
            EXPECT_EQ(answers(restored), answers(stored)) << cut;
            for (const Call& call : std::span(calls).subspan(cut)) restored.add(call);
            EXPECT_EQ(answers(restored), answers(accumulated(calls, detailed))) << cut;
        }
    }
}

TEST(Accumulator, DamagedWordsAreRefusedOrAtLeastConsistent) {
    const std::vector<std::uint64_t> words = accumulated(random_calls(30, 4)).store();
    for (std::size_t size = 0; size < words.size(); ++size) {
        EXPECT_FALSE(Accumulator::restore(std::span(words).first(size))) << size;
    }
    for (std::size_t index = 0; index < words.size(); ++index) {
        for (const std::uint64_t word : {std::uint64_t{0}, std::uint64_t{1} << 63U, UINT64_MAX}) {
            std::vector<std::uint64_t> damaged = words;
            damaged[index] = word;
            const std::optional<Accumulator> restored = Accumulator::restore(damaged);
            if (!restored) continue;
            EXPECT_NE(index, 0U);
            const CallSummary summary = restored->summary(false, {});
            EXPECT_LE(summary.timed(), summary.calls().value);
            EXPECT_LE(summary.time(Time::min)->value, summary.time(Time::max)->value);
        }
    }
}

TEST(Accumulator, EachTimeSaysWhatMissingCallsDoToIt) {
    std::vector<Call> calls = random_calls(100, 5);
    for (Call& call : calls) call.off_cpu = {10, 1};
    const CallSummary summary = accumulated(calls).summary(true, {.all_times = false});
    EXPECT_TRUE(summary.calls().is_complete());
    using enum Time;
    for (const Time which : {total, self, max, running, blocked, waiting}) {
        EXPECT_EQ(summary.time(which)->completeness, Completeness::lower_bound) << name_of(which);
    }
    for (const Time which : {mean, min, p50, p90, p99, stddev}) {
        EXPECT_EQ(summary.time(which)->completeness, Completeness::partial) << name_of(which);
    }
}

TEST(Accumulator, TheSameTimesAreTooShortWithAndWithoutDetails) {
    const std::array calls = {timed_call(20, 100), timed_call(60, 100)};
    for (const bool detailed : {true, false}) {
        const Accumulator sums = accumulated(calls, detailed);
        EXPECT_EQ(marked(sums.summary(false, {}), Time::total), "<200");
        EXPECT_EQ(marked(sums.summary(false, {}), Time::mean), "<100");
        EXPECT_EQ(marked(sums.summary(false, {.all_times = false}), Time::total), ">=0");
        EXPECT_EQ(marked(sums.summary(true, {}), Time::total), "2080");
    }
}

}  // namespace
}  // namespace upc::statistics
