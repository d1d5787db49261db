#include "src/plan/references.hpp"

#include <gmock/gmock.h>

namespace upc::plan {
namespace {

using namespace std::string_view_literals;
using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr LinkAddress wanted_function{0x1100};

References references_in(std::string_view section, std::string_view bytes,
                         bool has_fixed_addresses = false) {
    const LinkAddress begin{0x1000};
    const elf::Section only{
        section, {begin, begin + bytes.size()}, section == ".text", bytes_of(bytes)};
    return find_references({&only, 1}, has_fixed_addresses, {&wanted_function, 1})
        .at(wanted_function);
}

TEST(References, CallsAndJumpsAreKnownByTheirEnds) {
    const References found = references_in(".text",
                                           "\xe8\xfb\0\0\0"        // call
                                           "\xe9\xf6\0\0\0"        // jmp
                                           "\x0f\x84\xf0\0\0\0"sv  // je
    );
    EXPECT_THAT(found.calls, ElementsAre(LinkAddress{0x1005}));
    EXPECT_THAT(found.jumps, ElementsAre(LinkAddress{0x100a}, LinkAddress{0x1010}));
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

TEST(References, TheDynamicSymbolTableExports) {
    const References found = references_in(".dynsym", "\0\x11\0\0\0\0\0\0"sv);
    EXPECT_TRUE(found.is_exported);
    EXPECT_FALSE(found.is_pointed_at);
}

}  // namespace
}  // namespace upc::plan
