#include "uprobe-count/code/references.hpp"

#include <gmock/gmock.h>

#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::code {
namespace {

using namespace std::string_view_literals;
using model::LinkAddress;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr LinkAddress wanted_function{0x1100};

auto ends_at(std::uint64_t end) {
    return ::testing::Property(&machine::Reference::end, LinkAddress{end});
}

References references_in(std::string_view section, std::string_view bytes,
                         bool has_fixed_addresses = false) {
    const LinkAddress begin{0x1000};
    const elf::Section only{
        section, {begin, begin + bytes.size()}, section == ".text", bytes_of(bytes)};
    return ReferenceIndex(x86_64::backend(), {&only, 1}, has_fixed_addresses)
        .all_to({&wanted_function, 1})
        .at(wanted_function);
}

TEST(References, CallsAndJumpsAreKnownByTheirEnds) {
    const References found = references_in(".text",
                                           "\xe8\xfb\0\0\0"        // call
                                           "\xe9\xf6\0\0\0"        // jmp
                                           "\x0f\x84\xf0\0\0\0"sv  // je
    );
    EXPECT_THAT(found.calls, ElementsAre(ends_at(0x1005)));
    EXPECT_THAT(found.jumps, ElementsAre(ends_at(0x100a), ends_at(0x1010)));
    EXPECT_FALSE(found.is_pointed_at);
}

TEST(References, CodeTakesAnAddressByLeaOrWhereItIsFixedAsANumber) {
    EXPECT_TRUE(references_in(".text", "\x48\x8d\x3d\xf9\0\0\0"sv).is_pointed_at);
    const auto move_to_edi = "\xbf\0\x11\0\0"sv;
    EXPECT_TRUE(references_in(".text", move_to_edi, true).is_pointed_at);
    EXPECT_FALSE(references_in(".text", move_to_edi, false).is_pointed_at);
}

TEST(References, ANumberThatOnlyEqualsTheDistanceIsNone) {
    const References found = references_in(".text", "\xbf\xfb\0\0\0"sv);
    EXPECT_THAT(found.calls, IsEmpty());
    EXPECT_FALSE(found.is_pointed_at);
}

TEST(References, DataPointsByAddressOrByDistance) {
    EXPECT_TRUE(references_in(".data", "\x01\0\x11\0\0\0\0\0\0"sv).is_pointed_at);
    EXPECT_TRUE(references_in(".rodata", "\0\x01\0\0"sv).is_pointed_at);
    EXPECT_FALSE(references_in(".eh_frame", "\0\x01\0\0"sv).is_pointed_at);
}

TEST(References, ABranchIsFoundAcrossTheEdgeOfABlock) {
    constexpr std::size_t block_bytes = 32 << 10;
    for (std::size_t at = block_bytes - 6; at <= block_bytes; ++at) {
        std::string bytes(2 * block_bytes, '\x90');
        bytes.replace(at, 6, "\x0f\x84\x10\0\0\0"sv);  // je
        const elf::Section text{".text", {{0}, {bytes.size()}}, true, bytes_of(bytes)};
        const ReferenceIndex index(x86_64::backend(), {&text, 1}, false);
        const LinkAddress target{at + 6 + 0x10};
        EXPECT_THAT(index.branches_to({&target, 1}).at(target).jumps, ElementsAre(ends_at(at + 6)));
        EXPECT_THAT(index.near_branches_into({target, target + 1}), ElementsAre(ends_at(at + 6)));
    }
}

TEST(References, TheDynamicSymbolTableExports) {
    const References found = references_in(".dynsym", "\0\x11\0\0\0\0\0\0"sv);
    EXPECT_TRUE(found.is_exported);
    EXPECT_FALSE(found.is_pointed_at);
}

}  // namespace
}  // namespace upc::code
