#include "uprobe-count/tracefs/listings.hpp"

#include <gtest/gtest.h>

namespace upc::tracefs {
namespace {

TEST(Definitions, ThoseOfOtherGroupsAreListed) {
    const std::vector<ListedSite> sites = parse_sites_outside(
        "p:ours/a /bin/x:0x0000000000000010 tag=\\0:u32\n"
        "r:ours_too/b /a:b/c(1):0x0000000000001234(0x40) f0=%sp\n"
        "p:damaged\n",
        "ours");
    ASSERT_EQ(sites.size(), 1U);
    EXPECT_EQ(sites[0].event, "ours_too/b");
    EXPECT_EQ(sites[0].path, "/a:b/c(1)");
    EXPECT_EQ(sites[0].offset, 0x1234U);
}

TEST(ErrorLog, FindsTheEntryOfOurOwnCommand) {
    constexpr std::string_view log =
        "[    4.418068] trace_uprobe: error: Symbol is not available with uprobe\n"
        "  Command: p:ours/e /a:0x10 f0=@ctx:s32\n"
        "                               ^\n"
        "[    5.000000] trace_uprobe: error: Invalid register name\n"
        "  Command: p:theirs/e /a:0x10 f0=%zz\n"
        "                                 ^\n";
    const std::string_view command = "p:ours/e /a:0x10 f0=@ctx:s32";
    const std::optional<LoggedError> entry = find_logged_error(log, command);
    ASSERT_TRUE(entry);
    EXPECT_EQ(entry->message, "Symbol is not available with uprobe");
    EXPECT_EQ(command.substr(entry->column), "@ctx:s32");
    EXPECT_FALSE(find_logged_error(log, "p:ours/e /a:0x10"));
}

TEST(Profile, KeepsTheSitesOfAnEventInOrder) {
    const HitCounts counts = parse_hit_counts(
        "  /a set_1_0       7\n  /b other    9\n  /a set_1_0       0\n  /a set_1_2  3\n", "set_1_");
    EXPECT_EQ(counts, (HitCounts{{"set_1_0", {7, 0}}, {"set_1_2", {3}}}));
}

TEST(Stats, AddsUpEveryKindOfLoss) {
    const BufferStats stats = parse_buffer_stats(
        "entries: 9\noverrun: 100\ncommit overrun: 20\nbytes: 5\n"
        "now ts: 1.5\ndropped events: 3\nread events: 7\n");
    EXPECT_EQ(stats.lost_events, 123U);
    EXPECT_EQ(stats.read_events, 7U);
    EXPECT_EQ(stats.all_events(), 139U);
}

TEST(SavedTasks, KeepsSpacesInNames) {
    EXPECT_EQ(parse_saved_tasks("12 Web Content\nrubbish\n").at(12), "Web Content");
}

TEST(Marker, GivesTheWriterWithAndWithoutTheProcessColumn) {
    EXPECT_EQ(find_marker_writer("# TASK-PID\n my-tool-77  [001] ..... 7.5: write: here\n", "here"),
              77);
    EXPECT_EQ(find_marker_writer(" my-tool-78  (-------) [001] ..... 7.5: write: here\n", "here"),
              78);
    EXPECT_FALSE(find_marker_writer("# nothing\n", "here"));
}

}  // namespace
}  // namespace upc::tracefs
