#include "machine.hpp"

namespace upc::stacks {
namespace {

constexpr std::uint64_t second = 1'000'000'000;

class Layout : public Machine {
public:
    CodeIndex* file_at(std::uint64_t address, std::uint64_t now_ns = 0) {
        return process.space.find(address, now_ns).file;
    }

    CodeIndex* a = store("/none/a.so");
    CodeIndex* b = store("/none/b.so");
};

TEST_F(Layout, AMappingIsMatchedInThePagesOfTheRecordedMachine) {
    const model::Mapping whole_page = {0, pid, 0x80000, 0x84000, {0}, "/none/a.so"};
    process.space.map(whole_page);
    EXPECT_EQ(file_at(0x81000), nullptr);
    part.memory_page_bytes = 0x4000;
    process.space.map(whole_page);
    EXPECT_EQ(file_at(0x81000), a);
    EXPECT_EQ(process.space.find(0x81000, 0).bias, 0x80000);
}

TEST_F(Layout, APlacedFileCoversItsCodeAndNoMore) {
    process.space.place({a, 0x70000, true});
    EXPECT_EQ(file_at(0x70fff), nullptr);
    EXPECT_EQ(file_at(0x71000), a);
    EXPECT_EQ(file_at(0x72fff), a);
    EXPECT_EQ(file_at(0x73000), nullptr);
}

TEST_F(Layout, AMappingGivesTheBiasAndIsNoProof) {
    process.space.map(mapping("/none/a.so", 0x70000));
    const LoadedFile found = process.space.find(0x71234, 0);
    EXPECT_EQ(std::tuple(found.file, found.bias, found.is_proven), std::tuple(a, 0x70000, false));
}

TEST_F(Layout, ANewMappingEndsThoseThatItOverlaps) {
    process.space.place({a, 0x70000, true});
    process.space.place({a, 0x73000, true});
    process.space.map(mapping("/none/b.so", 0x71000));
    EXPECT_EQ(file_at(0x71000), nullptr);
    EXPECT_EQ(file_at(0x72000), b);
    EXPECT_EQ(file_at(0x74000), a);
}

TEST_F(Layout, ANameIsNotBelievedIfNoSegmentFits) {
    model::Mapping longer = mapping("/none/a.so", 0x70000);
    longer.end += 0x1000;
    process.space.map(longer);
    model::Mapping elsewhere = mapping("/none/a.so", 0x90000);
    elsewhere.offset = {0x5000};
    process.space.map(elsewhere);
    EXPECT_EQ(file_at(0x71000), nullptr);
    EXPECT_EQ(file_at(0x91000), nullptr);
}

TEST_F(Layout, ANameMeansTheVersionOfItsTime) {
    CodeIndex* const rebuilt = store("/none/a.so", {}, 5 * second);
    process.space.map(mapping("/none/a.so", 0x70000, 4 * second));
    process.space.map(mapping("/none/a.so", 0x90000, 6 * second));
    EXPECT_EQ(file_at(0x71000, 9 * second), a);
    EXPECT_EQ(file_at(0x91000, 9 * second), rebuilt);
}

TEST_F(Layout, LooksAtProcThatDisagreeNameNothing) {
    seen.by_process[pid] = {mapping("/none/a.so", 0x70000, second),
                            mapping("/none/b.so", 0x70000, 3 * second),
                            mapping("/none/b.so", 0x90000, 3 * second)};
    EXPECT_EQ(file_at(0x71000, 2 * second), nullptr);
    EXPECT_EQ(file_at(0x91000, 2 * second), b);
    seen.changes_are_recorded = true;
    EXPECT_EQ(file_at(0x71000, 2 * second), a);
}

TEST_F(Layout, AnUnnamedMappingIsNamedOnlyByALookWhileItLasted) {
    seen.by_process[pid] = {mapping("/none/a.so", 0x70000, second),
                            mapping("/none/b.so", 0x70000, 4 * second)};
    process.space.map(mapping("", 0x70000, 2 * second));
    EXPECT_EQ(file_at(0x71000, 3 * second), nullptr);
    EXPECT_EQ(file_at(0x71000, 5 * second), b);
}

TEST_F(Layout, AChildInheritsAndThenGoesItsOwnWay) {
    seen.by_process[pid] = {mapping("/none/b.so", 0x90000)};
    process.space.place({a, 0x70000, true});
    AddressSpace child = process.space.forked(pid + 1);
    EXPECT_EQ(child.find(0x71000, 0).file, a);
    EXPECT_EQ(child.find(0x91000, 0).file, b);
    child.map(mapping("/none/b.so", 0x70000));
    EXPECT_EQ(child.find(0x71000, 0).file, b);
    EXPECT_EQ(file_at(0x71000), a);
}

}  // namespace
}  // namespace upc::stacks
