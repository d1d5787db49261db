#include <gtest/gtest.h>
#include <sys/mman.h>

#include <random>

#include "src/exports/record_sorter.hpp"
#include "src/exports/timeline.hpp"
#include "src/exports/trace_dat_events.hpp"

namespace upc::exports {
namespace {

TEST(RecordSorter, MergesManyRuns) {
    std::mt19937 random(1);
    RecordSorter sorter(Descriptor(::memfd_create("scratch", MFD_CLOEXEC)), 100'000);
    using Records = std::vector<std::pair<RecordSorter::Key, std::string>>;
    Records added;
    for (std::uint64_t order = 0; order < 3000; ++order) {
        const RecordSorter::Key key{0, static_cast<std::uint32_t>(random() % 3), random() % 500,
                                    order};
        const std::size_t padding = order % 10 == 0 ? 4000 : random() % 40;
        added.emplace_back(key, std::to_string(order) + std::string(padding, '.'));
        ASSERT_TRUE(sorter.add(key, added.back().second));
    }
    Records drained;
    ASSERT_TRUE(sorter.drain([&](const RecordSorter::Key& key, std::string_view record) {
        drained.emplace_back(key, record);
    }));
    std::ranges::sort(added);
    EXPECT_TRUE(drained == added);
}

TEST(Timeline, AlignsMachinesByTheirWallClocks) {
    constexpr std::uint64_t second = 1'000'000'000;
    const model::Origin young{.host = "a", .start_wall_ns = 1000 * second, .start_ns = 10 * second};
    const model::Origin old{.host = "b", .start_wall_ns = 1001 * second, .start_ns = 500 * second};
    model::Origin young_again = young;
    young_again.start_wall_ns += 1234;
    Timeline timeline;
    for (const model::Origin& origin : {young, old, young_again}) timeline.add(origin);
    timeline.use(old);
    EXPECT_EQ(timeline.time_ns(old.start_ns), 500 * second);
    EXPECT_EQ(timeline.id(42), 10'000'042);
    timeline.use(young_again);
    EXPECT_EQ(timeline.time_ns(young.start_ns), 499 * second);
    EXPECT_EQ(timeline.id(42), 42);
}

TEST(TraceDatEvents, NamesStayApartAndLongTextsFitAPage) {
    TraceDatEvents events;
    EXPECT_EQ(events.event("probe_a", "ns::put(int)", "").name, "ns_put_int");
    EXPECT_EQ(events.event("probe_a", "ns::put(int&)", "").name, "ns_put_int_2");
    const std::vector<model::Value> values(
        3, {.kind = model::Value::Kind::string, .text = std::string(3000, 'x'), .name = "s"});
    std::string record;
    ASSERT_TRUE(events.encode(events.event("probe_a", "f", ""), 1, values, record));
    EXPECT_EQ(record.size(), TraceDatEvents::max_record_bytes);
}

}  // namespace
}  // namespace upc::exports
