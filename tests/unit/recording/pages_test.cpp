// captured/ holds pages from a real kernel, with the kernel's own text for them as the answer. The
// buffer overflowed by 92 records, the records are too long for a length in their header, and a
// pause among them needs an extension of the time.
#include "uprobe-count/recording/pages.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/recording/events.hpp"

namespace upc::recording {
namespace {

std::string captured(const char* name) {
    const Result<std::string> text =
        read_file(std::filesystem::path(__FILE__).parent_path() / "captured" / name);
    return text ? *text : text.error().message;
}

PageBatch split_pages(const std::string& pages) {
    PageBatch batch{.pages = {pages.begin(), pages.end()}};
    PageDecoder::create(captured("header_page"), 4096)->split(batch);
    return batch;
}

TEST(Pages, GiveWhatTheKernelPrints) {
    const Result<EventLayout> layout = parse_event_format({.text = captured("format")});
    ASSERT_TRUE(layout) << layout.error().message;
    const PageBatch batch = split_pages(captured("pages"));
    const std::string answer = captured("trace.txt");
    const std::vector<std::string_view> lines = split(answer, '\n');
    ASSERT_EQ(batch.records.size(), 1 + lines.size());
    EXPECT_TRUE(batch.records[0].is_gap());
    for (std::size_t index = 0; index < lines.size(); ++index) {
        const RecordPlace& place = batch.records[1 + index];
        const Bytes record = batch.bytes_of(place);
        const std::uint64_t time_us = (place.time_ns + 500) / 1000;
        const Bytes text = layout->fields[1].bytes(record);
        EXPECT_EQ(event_id_of(record), layout->id);
        EXPECT_THAT(lines[index], testing::HasSubstr(fmt::format("-{} ", thread_id_of(record))));
        EXPECT_THAT(lines[index],
                    testing::EndsWith(fmt::format(
                        " {}.{:06}: mark: ({:#x}) tag={} f0={} f1=\"{}\" "
                        "f2={{0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,{}}}",
                        time_us / 1'000'000, time_us % 1'000'000, layout->address.number(record),
                        layout->tag.number(record), layout->fields[0].number(record),
                        text_of(text.first(text.size() - 1)),
                        load_unsigned(layout->fields[2].bytes(record).last(8)))));
    }
    EXPECT_EQ(batch.records[0].offset, 92);
}

TEST(Pages, AnEntryThatLeadsBackToItselfIsDamage) {
    std::string pages = captured("pages");
    const std::array<std::int32_t, 2> padding = {29 | 1 << 5, -4};
    std::memcpy(&pages[4096 + 16], padding.data(), sizeof padding);
    EXPECT_EQ(split_pages(pages).damaged_pages, 1);
}

TEST(EventFormats, KeepAFieldThatIsAnArrayOfStrings) {
    std::string text = captured("format");
    text.replace(text.find("u64 f2[]"), 8, "__data_loc char[][] f2[]");
    EXPECT_EQ(parse_event_format({.text = text})->fields.size(), 3);
}

}  // namespace
}  // namespace upc::recording
