// captured/ holds pages from a real kernel, with the kernel's own text for them as the answer. The
// buffer overflowed by 92 records, the records are too long for a length in their header, and a
// pause among them needs an extension of the time.
#include "uprobe-count/recording/pages.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/recording/events.hpp"
#include "uprobe-count/recording/ring_pages.hpp"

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

TEST(Pages, ALossIsSeenThoughThePageBeginsWithAnExtensionOfTheTime) {
    const std::array<std::uint32_t, 9> words = {1000, 0, 20 | 1U << 31U, 0, 30, 1, 2, 7, 7};
    std::string page(4096, '\0');
    std::memcpy(page.data(), words.data(), sizeof words);
    const PageBatch batch = split_pages(page);
    ASSERT_EQ(batch.records.size(), 2);
    EXPECT_TRUE(batch.records[0].is_gap());
    EXPECT_EQ(batch.records[1].time_ns, 1000 + (1U << 27U));
}

TEST(Pages, TheirHeaderIsAsTheKernelDescribesIt) {
    std::string header = captured("header_page");
    const std::string_view commit = "commit;\toffset:8;\tsize:8";
    header[header.find(commit) + commit.size() - 1] = '4';
    const std::array<std::uint32_t, 6> words = {1000, 0, 12, 2, 7, 7};
    PageBatch batch{.pages = std::vector<std::uint8_t>(4096)};
    std::memcpy(batch.pages.data(), words.data(), sizeof words);
    PageDecoder::create(header, 4096)->split(batch);
    ASSERT_EQ(batch.records.size(), 1);
    EXPECT_EQ(batch.records[0].offset, 16);
    EXPECT_FALSE(PageDecoder::create("field: u64 timestamp;", 4096));
}

TEST(Pages, OneOf64KilobytesIsPackedIntoSmallOnes) {
    constexpr std::uint32_t page_bytes = 64U << 10U;
    constexpr std::uint32_t too_long = 7;
    std::string data;
    for (std::uint32_t index = 0; index < 20; ++index) {
        const std::uint32_t size_bytes = index == too_long ? 5000 : 3000;
        append_binary<std::uint32_t>(data,
                                     10U << 5U);  // 10 ns after the last, with its length next
        append_binary<std::uint32_t>(data, size_bytes + 4);
        data.append(size_bytes, static_cast<char>('a' + index));
    }
    std::string page;
    append_binary<std::uint64_t>(page, 1000);
    append_binary<std::uint64_t>(page, data.size() | 3U << 30U);  // a count of lost records follows
    append_binary<std::uint64_t>(page += data, 92);
    page.resize(page_bytes);
    PageBatch large{.pages = {page.begin(), page.end()}};
    PageDecoder::create("", page_bytes)->split(large);

    const PageBatch small = split_pages(repack(large));
    ASSERT_EQ(small.records.size(), 1 + 19);
    EXPECT_TRUE(small.records[0].is_gap());
    EXPECT_EQ(small.records[0].offset, 92);
    for (std::uint32_t kept = 0; kept < 19; ++kept) {
        const std::uint32_t index = kept + (kept >= too_long ? 1 : 0);
        const RecordPlace& place = small.records[1 + kept];
        EXPECT_EQ(place.time_ns, 1010 + 10 * index);
        EXPECT_EQ(text_of(small.bytes_of(place)),
                  std::string(3000, static_cast<char>('a' + index)));
    }
}

TEST(EventFormats, AreRefusedWhereTheLibraryWouldLoseAFieldOrCrash) {
    for (const char* declaration :
         {"__data_loc char[][] f2[]", "u64 f2[\x01]", "u64 f2[", "f2", "u64 __attribute__(("}) {
        std::string text = captured("format");
        text.replace(text.find("u64 f2[]"), 8, declaration);
        EXPECT_FALSE(parse_event_format({.text = text})) << declaration;
    }
}

TEST(EventFormats, NoCutOneIsMisread) {
    const std::string text = captured("format");
    const std::vector<FieldLayout> whole = parse_event_format({.text = text})->fields;
    for (std::size_t length = 0; length < text.size(); ++length) {
        const Result<EventLayout> cut = parse_event_format({.text = text.substr(0, length)});
        for (std::size_t index = 0; cut && index < cut->fields.size(); ++index) {
            EXPECT_EQ(cut->fields[index].size_bytes, whole.at(index).size_bytes) << length;
        }
    }
}

}  // namespace
}  // namespace upc::recording
