#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "../pairing/script.hpp"
#include "uprobe-count/pairing/replay.hpp"
#include "uprobe-count/recording/reader.hpp"
#include "uprobe-count/recording/writer.hpp"

namespace upc::testing {
namespace {

namespace fs = std::filesystem;
using recording::Writer;
using ::testing::HasSubstr;

class Recording : public ::testing::Test, public Script {
public:
    Recording() {
        EXPECT_NE(mkdtemp(scratch.data()), nullptr);
        directory = scratch + "/rec";
        for (std::uint64_t index = 0; index < 100; ++index) call(f, 10 * index, 10 * index + 3);
        part.end_ns = start_ns + 1000;
    }
    ~Recording() override { fs::remove_all(scratch); }

    // Gives the error's message, or nothing.
    std::string write(bool force = false) {
        writer.reset();
        Result<std::unique_ptr<Writer>> made = Writer::create(directory, part, force);
        if (!made) return made.error().message;
        writer = *std::move(made);
        for (const auto& [cpu, bytes] : pages) EXPECT_TRUE(writer->append_pages(cpu, bytes));
        return {};
    }
    [[nodiscard]] statistics::Report read() const {
        statistics::Aggregator aggregator({});
        pairing::Consumers consumers{{&aggregator}};
        const Result<> done = pairing::replay({&directory, 1}, consumers);
        return done ? aggregator.report() : statistics::Report{.warnings = {done.error().message}};
    }
    void append(const std::string& name, std::string_view text) const {
        std::ofstream(directory + "/" + name, std::ios::app) << text;
    }

    std::string scratch = fs::temp_directory_path() / "recording-XXXXXX";
    std::string directory;
    Function f = function("f");
    std::unique_ptr<Writer> writer;
};

TEST_F(Recording, KeepsAPartAndIsPrivate) {
    part.plan.binaries[0] = {.path = "/caf\xe9", .btf = std::string("\0BTF", 4)};
    part.calibration = {.costs = {{{1, 2}, {3, 4}, {5, 6}}}};
    part.plan.sites[0].actions[0].frame->offset = -8;
    ASSERT_EQ(write(), "");
    model::Part again;
    ASSERT_TRUE(Writer::reopen(directory, again));
    EXPECT_EQ(again.plan.binaries[0].path, "/caf\xe9");
    EXPECT_EQ(again.plan.binaries[0].btf, part.plan.binaries[0].btf);
    EXPECT_EQ(again.calibration.value().costs[2].after_ns, 6);
    EXPECT_EQ(again.plan.sites[0].actions[0].frame.value().offset, -8);
    for (const fs::path& path : fs::recursive_directory_iterator(scratch)) {
        EXPECT_EQ(fs::status(path).permissions() & ~fs::perms::owner_all, fs::perms::none) << path;
    }
}

TEST_F(Recording, OpensAndGoesOnAfterATornWrite) {
    part.end_ns.reset();
    ASSERT_EQ(write(), "");
    append("part-0/cpu-0.pages", "half a page");
    append("part-0/facts.jsonl", R"({"task": {"ti)");
    append("part-0/.draft-part.json", "{");
    EXPECT_EQ(read().rows.at(0).summary.timed(), 100);
    EXPECT_TRUE(read().incomplete);

    const auto reopened = Writer::reopen(directory, part);
    const model::TaskFact fact{.tid = 1, .pid = 1};
    ASSERT_TRUE((*reopened)->append_facts({&fact, 1}, {}));
    const std::size_t stored_bytes = pages[0].size();
    call(f, 1'000'000'000, 1'000'000'003);
    ASSERT_TRUE((*reopened)->append_pages(0, Bytes(pages[0]).subspan(stored_bytes)));
    ASSERT_TRUE((*reopened)->save(part));
    EXPECT_EQ(read().rows.at(0).summary.calls().value, 101);
    EXPECT_EQ(recording::read_facts(directory + "/part-0")->tasks.size(), 1);
}

TEST_F(Recording, PagesThatAreCutWhileBeingReadAreNoticed) {
    ASSERT_EQ(write(), "");
    statistics::Aggregator aggregator({});
    pairing::Consumers consumers{{&aggregator}};
    const auto replay = pairing::PartReplay::open(directory + "/part-0", consumers);
    fs::resize_file(directory + "/part-0/cpu-0.pages", page_bytes + 100);
    ASSERT_TRUE((*replay)->read());
    (*replay)->finish();
    const statistics::Report figures = aggregator.report();
    EXPECT_LT(figures.rows.at(0).summary.calls().value, 100);
    EXPECT_FALSE(figures.rows.at(0).summary.calls().is_complete());
    EXPECT_THAT(figures.warnings.at(0), HasSubstr("damaged"));
}

TEST_F(Recording, NoCallIsTimedAcrossRecordsThatWereLeftUnread) {
    // The exit of the first and the entry of the second were on a CPU whose pages are not stored.
    hit(5000, f.entry, 900);
    hit(9000, f.exit, 900);
    part.unread_events = 2;
    part.complete_before_ns = start_ns + 5500;
    ASSERT_EQ(write(), "");
    EXPECT_EQ(read().rows.at(0).summary.timed(), 100);
    EXPECT_FALSE(read().rows.at(0).summary.coverage().all_times);
}

TEST_F(Recording, AFailedWriteLosesNothingThatWasStored) {
    ASSERT_EQ(write(), "");
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit tight{pages[0].size() + page_bytes + 100, before.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &tight);
    const Result<> appended = writer->append_pages(0, pages[0]);
    setrlimit(RLIMIT_FSIZE, &before);
    std::signal(SIGXFSZ, handler);
    EXPECT_FALSE(appended);
    EXPECT_EQ(read().rows.at(0).summary.calls().value, 100);
}

TEST_F(Recording, IsSharedByTheRanksOfOneJobOnly) {
    for (const std::int64_t rank : {0, 1}) {
        part.origin.rank = rank;
        ASSERT_EQ(write(), "");
    }
    EXPECT_EQ(read().rows.at(0).summary.calls().value, 200);
    EXPECT_THAT(write(), HasSubstr("this rank"));
    part.origin.job = "another";
    EXPECT_THAT(write(), HasSubstr("another job"));
    for (const std::int64_t rank : {5, 6, 7}) {
        part.origin.rank = rank;
        ASSERT_EQ(write(true), "");
    }
    EXPECT_EQ(read().ranks, 3);
}

TEST_F(Recording, ForceReplacesARecordingAndNothingElse) {
    ASSERT_EQ(write(), "");
    append("notes.txt", "mine");
    EXPECT_THAT(write(), HasSubstr("already holds a recording"));
    EXPECT_EQ(write(true), "");
    EXPECT_EQ(read().rows.at(0).summary.calls().value, 100);
    writer->discard();
    EXPECT_THAT(write(true), HasSubstr("not a recording"));
    EXPECT_TRUE(fs::exists(directory + "/notes.txt"));
}

TEST_F(Recording, ForceSparesAPartThatIsBeingWritten) {
    part.origin.rank = 0;
    ASSERT_EQ(write(), "");
    const auto refusal = [&] { return Writer::create(directory, part, true).error().message; };
    EXPECT_THAT(refusal(), HasSubstr("still writing"));
    part.origin.job = "another";
    EXPECT_THAT(refusal(), HasSubstr("still writing"));
    EXPECT_EQ(read().rows.at(0).summary.calls().value, 100);
}

TEST_F(Recording, HasRoomForMoreCpusThanOpenFiles) {
    ASSERT_EQ(write(), "");
    const auto write_under_limit = [this] {
        const rlimit usual{1024, 1024};
        setrlimit(RLIMIT_NOFILE, &usual);
        for (std::uint32_t cpu = 1; cpu < 1100; ++cpu) {
            if (!writer->append_pages(cpu, Bytes(pages[0]).first(page_bytes))) _exit(1);
        }
        _exit(writer->save(part) ? 0 : 1);
    };
    EXPECT_EXIT(write_under_limit(), ::testing::ExitedWithCode(0), "");
    EXPECT_EQ(fs::file_size(directory + "/part-0/cpu-1099.pages"), page_bytes);
}

TEST_F(Recording, RanksThatStartAtOnceAllGetTheirParts) {
    directory = scratch + "/new/too/rec/";
    std::vector<std::thread> ranks;
    ranks.reserve(16);
    for (std::int64_t rank = 0; rank < 16; ++rank) {
        ranks.emplace_back([this, rank] {
            model::Part own = part;
            own.origin.rank = rank;
            const auto made = Writer::create(directory, own, rank % 2 == 0);
            EXPECT_TRUE(made) << made.error().message;
        });
    }
    for (std::thread& rank : ranks) rank.join();
    EXPECT_EQ(read().ranks, 16);
    EXPECT_EQ(std::distance(fs::directory_iterator(scratch + "/new/too"), {}), 1);
}

TEST_F(Recording, DiscardLeavesNothing) {
    ASSERT_EQ(write(), "");
    writer->discard();
    EXPECT_FALSE(fs::exists(directory));
}

TEST_F(Recording, WritesThroughNoLink) {
    ASSERT_EQ(write(), "");
    fs::create_symlink(scratch + "/elsewhere", directory + "/part-0/cpu-1.pages");
    EXPECT_FALSE(writer->append_pages(1, pages[0]));
    EXPECT_FALSE(fs::exists(scratch + "/elsewhere"));
}

TEST_F(Recording, IgnoresKeysAndFilesThatItDoesNotKnow) {
    ASSERT_EQ(write(), "");
    append("part-0/plan.jsonl", R"({"skipped": {"name": "x", "later": [1]}, "later": 1})"
                                "\r\n");
    append("part-0/later.bin", "?");
    EXPECT_EQ(read().skipped.size(), 1);
}

TEST_F(Recording, SaysWhatIsWrongWithADamagedOne) {
    const std::vector<std::pair<std::string, std::string>> cases = {
        {R"({"row": {"kind": "function", "binary": -1}})", "\"binary\" is of the wrong kind"},
        {R"({"row": {"kind": "function", "binary": 9}})", "a binary that does not exist"},
        {R"({"site": {"kind": "stepped", "actions": [{"kind": "enter"}]}})", "no frame"},
        {std::string(100'000, '['), "nested too deeply"},
        {"rubbish", "plan.jsonl:5 is damaged"},
    };
    for (const auto& [line, message] : cases) {
        ASSERT_EQ(write(true), "");
        append("part-0/plan.jsonl", line + "\n");
        EXPECT_THAT(read().warnings.at(0), HasSubstr(message));
    }
    ASSERT_EQ(write(true), "");
    mkfifo((directory + "/part-0/cpu-1.pages").c_str(), 0600);
    EXPECT_THAT(read().warnings.at(0), HasSubstr("not a regular file"));
    std::ofstream(directory + "/recording.json")
        << R"({"format":"uprobe-count recording","version":99})";
    EXPECT_THAT(read().warnings.at(0), HasSubstr("version 99"));
}

TEST_F(Recording, BigFilesOfSeveralCpusAreReadInStep) {
    constexpr std::uint64_t count = 30'000;
    for (std::uint64_t index = 0; index < count; ++index) {
        hit(2000 + 10 * index, f.entry, 900, {.cpu = 1});
        hit(2003 + 10 * index, f.exit, 900, {.cpu = index < count / 2 ? 2U : 3U});
    }
    ASSERT_EQ(write(), "");
    EXPECT_EQ(ns(read().rows.at(0).raw, Time::total), 3 * (count + 100));
}

}  // namespace
}  // namespace upc::testing
