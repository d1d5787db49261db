// What Debian's libraries do not contain, and so objdump_test.cpp cannot show.
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "uprobe-count/arm64/arm64.hpp"

namespace upc::arm64 {
namespace {

machine::Instruction decoded_word(std::uint32_t word) {
    std::string bytes;
    append_binary(bytes, word);
    return backend().decode(bytes_of(bytes), {0x1000}).value();
}

TEST(Probing, KeepsOffWhatTheKernelGetsWrong) {
    using machine::Probing;
    const std::vector<std::pair<std::uint32_t, Probing>> cases = {
        {0x5c000040, Probing::loads_literal},  // ldr d0, LITERAL
        {0x9c000040, Probing::loads_literal},  // ldr q0, LITERAL
        {0x58000040, Probing::loads_literal},  // ldr x0, LITERAL
        {0xd8000040, Probing::loads_literal},  // prfm LITERAL
        {0x54000050, Probing::misread},        // bc.eq
        {0x74010040, Probing::misread},        // cbgt
        {0x5500003f, Probing::misread},        // retaasppc
        {0xdac1a3fe, Probing::misread},        // paciasppc
        {0xf380003f, Probing::misread},        // autiasppc
        {0x19010440, Probing::misread},        // cpyfp
        {0xd65f0bff, Probing::refused},        // retaa
        {0xd73f0822, Probing::refused},        // blraa
        {0xd50323bf, Probing::refused},        // autiasp
        {0x48207c82, Probing::refused},        // casp
        {0xd503203f, Probing::refused},        // yield
        {0xd503477f, Probing::refused},        // smstart
        {0xd503233f, Probing::stepped},        // paciasp
        {0xd503245f, Probing::stepped},        // bti c
        {0xb8e00020, Probing::stepped},        // ldaddal
        {0x043f57ff, Probing::stepped},        // addvl sp, sp, #-1
    };
    for (const auto& [word, probing] : cases)
        EXPECT_EQ(decoded_word(word).probing, probing) << std::hex << word;
}

TEST(Decoder, FollowsNewBranches) {
    EXPECT_EQ(decoded_word(0x54000050).target, model::LinkAddress{0x1008});  // bc.eq
    EXPECT_EQ(decoded_word(0x74010040).target, model::LinkAddress{0x1008});  // cbgt
    EXPECT_EQ(decoded_word(0x5500003f).flow, machine::Instruction::Flow::ret);
    EXPECT_TRUE(decoded_word(0x043f57ff).written.contains(sp));  // addvl
}

TEST(Decoder, RefusesWhatIsNoInstruction) {
    const std::vector<std::uint8_t> ret = {0xc0, 0x03, 0x5f, 0xd6};
    const std::vector<std::uint8_t> unknown_branch = {0x00, 0x00, 0xff, 0xd7};
    EXPECT_TRUE(backend().decode(ret, {0x1000}));
    EXPECT_FALSE(backend().decode(ret, {0x1002}));
    EXPECT_FALSE(backend().decode(Bytes(ret).first(3), {0x1000}));
    EXPECT_FALSE(backend().decode(unknown_branch, {0x1000}));
}

bool is_taken(std::uint32_t word, std::uint64_t value) {
    const machine::BranchCondition condition = decoded_word(word).condition;
    const bool holds = backend().condition_holds(condition.code, value);
    EXPECT_NE(holds, backend().condition_holds(condition.negated().code, value));
    return holds;
}

TEST(Conditions, TestTheRegisterThatTheJumpDoes) {
    constexpr std::uint64_t bit_40 = std::uint64_t{1} << 40U;
    EXPECT_EQ(decoded_word(0x34000043).condition.tested, x(3));
    EXPECT_TRUE(is_taken(0x34000043, bit_40));   // cbz w3
    EXPECT_FALSE(is_taken(0xb4000043, bit_40));  // cbz x3
    EXPECT_TRUE(is_taken(0xb5000043, bit_40));   // cbnz x3
    EXPECT_FALSE(is_taken(0xb6400043, bit_40));  // tbz x3, #40
    EXPECT_TRUE(is_taken(0xb7400043, bit_40));   // tbnz x3, #40
    EXPECT_FALSE(is_taken(0x37400043, bit_40));  // tbnz w3, #8
}

TEST(Conditions, AgreeWithTheComparisonThatSetTheFlags) {
    for (const std::int32_t a : {INT32_MIN, -1, 0, 1, INT32_MAX}) {
        for (const std::int32_t b : {INT32_MIN, -1, 0, 1, INT32_MAX}) {
            std::int32_t difference = 0;
            const bool overflows = __builtin_sub_overflow(a, b, &difference);
            const auto left = static_cast<std::uint32_t>(a);
            const auto right = static_cast<std::uint32_t>(b);
            std::uint64_t flags = 0;
            for (const bool flag : {difference < 0, a == b, left >= right, overflows})
                flags = flags * 2 + (flag ? 1 : 0);
            // eq, hs, mi, vs, hi, ge and gt.
            const std::vector expected = {a == b, left >= right,
                                          difference<0, overflows, left> right, a >= b, a > b};
            for (std::uint32_t index = 0; index < expected.size(); ++index)
                EXPECT_EQ(is_taken(0x54000040 + 2 * index, flags << 28U), expected[index]);
        }
    }
}

}  // namespace
}  // namespace upc::arm64
