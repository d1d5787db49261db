#include "src/values/fetch_list.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sample_types.hpp"
#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::values {
namespace {

using model::Term;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(LoadFrom, EachLoadOnTheWayIsOneOffset) {
    const Result<model::Fetch> fetch = load_from(Term::load(some_register().plus(-8)).plus(16));
    EXPECT_EQ(fetch->reg, some_register().reg);
    EXPECT_THAT(fetch->offsets, ElementsAre(-8, 16));
}

TEST(LoadFrom, AGlobalIsToldFromAFixedAddress) {
    EXPECT_EQ(load_from(Term::of(model::LinkAddress{0x4000}))->base, model::Fetch::Base::global);
    EXPECT_EQ(load_from(Term::constant(0x4000))->base, model::Fetch::Base::constant);
}

TEST(LoadFrom, WhatTheKernelCannotComputeIsRefused) {
    const Term indexed = Term::apply(model::Operation::add, {some_register(), some_register()});
    EXPECT_THAT(load_from(indexed).error().message, HasSubstr("more arithmetic"));
    EXPECT_THAT(load_from(Term::load(some_register(), 4)).error().message,
                HasSubstr("more arithmetic"));
    EXPECT_THAT(load_from(some_register().plus(1ULL << 31U)).error().message, HasSubstr("2 GiB"));
}

TEST(FetchList, NothingIsFetchedTwice) {
    FetchList list(x86_64::backend());
    EXPECT_EQ(*list.add_memory(some_register(), 4), 0U);
    EXPECT_EQ(*list.add_memory(some_register(), 8), 1U);
    EXPECT_EQ(*list.add_memory(some_register(), 4), 0U);
    EXPECT_EQ(list.all().size(), 2U);
}

TEST(FetchList, ABlockIsCutIntoTheKernelsSizes) {
    FetchList list(x86_64::backend());
    ASSERT_TRUE(list.add_block(some_register(), 539));
    std::vector<std::pair<int, unsigned>> parts;
    for (const model::Fetch& fetch : list.all())
        parts.emplace_back(fetch.offsets.at(0), fetch.size_bytes);
    EXPECT_THAT(parts, ElementsAre(std::pair(0, 512U), std::pair(512, 24U), std::pair(536, 3U)));
}

TEST(FetchList, TheKernelsLimitsAreKept) {
    FetchList list(x86_64::backend());
    Term chain = some_register();
    for (std::size_t load = 1; load < model::max_fetch_loads; ++load) chain = Term::load(chain);
    EXPECT_TRUE(list.add_memory(chain, 8));
    EXPECT_THAT(list.add_memory(Term::load(chain), 8).error().message, HasSubstr("more pointers"));
    EXPECT_THAT(list.add_block(some_register(), model::max_record_bytes).error().message,
                HasSubstr("too much for one record"));
}

}  // namespace
}  // namespace upc::values
