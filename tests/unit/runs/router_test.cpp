#include "src/runs/router.hpp"

#include <gtest/gtest.h>

#include <map>

namespace upc::runs {
namespace {

enum EventId : std::uint16_t { hit_id = 1, new_task_id, exec_id, exit_id, switch_id };

// Each field is a number of four bytes.
model::EventFormat format_with(EventId id, const std::string& name,
                               const std::vector<std::string>& fields) {
    std::string text = fmt::format("name: {}\nID: {}\nformat:\n", name, int{id});
    text += "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n";
    for (std::size_t index = 0; index < fields.size(); ++index) {
        text += fmt::format("\tfield:int {};\toffset:{};\tsize:4;\tsigned:1;\n", fields[index],
                            8 + 4 * index);
    }
    return {"group", name, text};
}

class Routing : public testing::Test {
protected:
    Routing() {
        model::Part part;
        part.formats = {format_with(hit_id, "probe", {"tag"}),
                        format_with(new_task_id, "task_newtask", {"pid"}),
                        format_with(exec_id, "sched_process_exec", {"pid", "old_pid"}),
                        format_with(exit_id, "sched_process_exit", {"pid"}),
                        format_with(switch_id, "sched_switch", {"prev_pid", "next_pid"})};
        part.cost_sampling = {.tid = 9};
        EXPECT_TRUE(router.update(part));
    }

    void record(std::uint32_t cpu, std::uint64_t time_ns, EventId id, std::int32_t tid,
                std::int32_t first = 0, std::int32_t second = 0, bool follows_loss = false) {
        std::string bytes;
        for (const std::int32_t word : {std::int32_t{id}, tid, first, second}) {
            append_binary(bytes, word);
        }
        recording::PageBatch batch = {.pages = {bytes.begin(), bytes.end()}};
        if (follows_loss) batch.records.emplace_back();
        batch.records.push_back({time_ns, 0, static_cast<std::uint32_t>(bytes.size())});
        router.add(cpu, batch);
    }

    // CPU by CPU, the time of each record, and "gap".
    std::string read(Router::StreamId stream) {
        router.release(UINT64_MAX);
        const auto decoder = recording::PageDecoder::create(recording::RingPages::header_page,
                                                            recording::RingPages::page_bytes);
        std::string text;
        for (const auto& [cpu, pages] : router.take_pages(stream)) {
            recording::PageBatch batch = {.pages = {pages.begin(), pages.end()}};
            decoder->split(batch);
            EXPECT_EQ(batch.damaged_pages, 0U);
            text += fmt::format("[{}]", cpu);
            for (const recording::RecordPlace& place : batch.records) {
                text += place.is_gap() ? " gap" : fmt::format(" {}", place.time_ns);
            }
        }
        return text;
    }

    std::map<std::int32_t, std::int32_t> parents;
    Router router{[this](std::int32_t tid) {
        return parents.contains(tid) ? std::optional(parents[tid]) : std::nullopt;
    }};
    Router::StreamId one = router.open(100, 1);
    Router::StreamId other = router.open(200, 1);
};

TEST_F(Routing, AThreadBelongsToItsStarterWhicheverCpuIsReadFirst) {
    record(1, 20, hit_id, 101);
    record(1, 30, exit_id, 101, 101);
    record(1, 50, hit_id, 101);
    record(0, 10, new_task_id, 100, 101);
    record(0, 40, new_task_id, 200, 101);
    EXPECT_EQ(read(one), "[0] 10[1] 20 30");
    EXPECT_EQ(read(other), "[0] 40[1] 50");
}

TEST_F(Routing, AThreadThatCallsExecKeepsItsRankUnderItsNewId) {
    record(0, 10, new_task_id, 100, 101);
    record(0, 20, exit_id, 100, 100);
    record(0, 30, exec_id, 100, 100, 101);
    record(0, 40, hit_id, 100);
    EXPECT_EQ(read(one), "[0] 10 20 30 40");
    EXPECT_EQ(router.threads_of(one, UINT64_MAX), std::vector{100});
}

TEST_F(Routing, ASwitchGoesToBothThreads) {
    record(0, 10, switch_id, 100, 100, 200);
    record(0, 20, switch_id, 200, 200, 777);
    EXPECT_EQ(read(one), "[0] 10");
    EXPECT_EQ(read(other), "[0] 10 20");
}

TEST_F(Routing, ASampleGoesToThoseThatHitProbesThere) {
    record(0, 10, hit_id, 100);
    record(1, 20, hit_id, 200);
    record(0, 5'000'000, hit_id, 9);
    record(0, 5'000'100, hit_id, 9);
    record(0, 15'000'000, hit_id, 9);
    EXPECT_EQ(read(one), "[0] 10 5000000 5000100");
    EXPECT_EQ(read(other), "[1] 20");
}

TEST_F(Routing, EveryRankHasTheKernelsGapFromItsStartToItsEnd) {
    parents = {{102, 101}, {101, 100}};
    record(0, 10, hit_id, 100);
    record(0, 50, hit_id, 102, 0, 0, true);
    EXPECT_EQ(read(one), "[0] 10 11 gap 50 51");
    EXPECT_EQ(read(other), "[0] 10 gap 50");
}

TEST_F(Routing, AStreamThatDropsRecordsMarksThem) {
    record(0, 10, hit_id, 100);
    router.release(10);
    router.set_dropping(one, true);
    record(0, 20, hit_id, 100);
    record(0, 30, hit_id, 200);
    router.release(30);
    router.set_dropping(one, false);
    record(0, 40, hit_id, 100);
    EXPECT_EQ(read(one), "[0] 10 gap 20 40");
    EXPECT_EQ(router.take_dropped(one), 1U);
    EXPECT_EQ(read(other), "[0] 30");
}

}  // namespace
}  // namespace upc::runs
