#include "uprobe-count/machine/prologue.hpp"

#include <gtest/gtest.h>

#include "uprobe-count/machine/result_use.hpp"

namespace upc::machine {
namespace {

using model::Gap;
using model::Register;
using model::Term;

TEST(Spills, TraceSlotsBackToTheirRegisters) {
    const std::vector<std::uint8_t> code = {0x55,                          // push %rbp
                                            0x48, 0x89, 0xe5,              // mov %rsp,%rbp
                                            0x89, 0xf0,                    // mov %esi,%eax
                                            0x88, 0x45, 0xff,              // mov %al,-1(%rbp)
                                            0x40, 0x88, 0x7d, 0xff,        // mov %dil,-1(%rbp)
                                            0xf2, 0x0f, 0x11, 0x4d, 0xf0,  // movsd %xmm1,-16(%rbp)
                                            0xff, 0xc2,                    // inc %edx
                                            0x89, 0x55, 0xe8,              // mov %edx,-24(%rbp)
                                            0x74, 0x00,                    // je
                                            0x89, 0x4d, 0xe0};             // mov %ecx,-32(%rbp)
    const Spills spills(code);
    EXPECT_EQ(spills.at(-9, 1).front().term, Term::of(Register::si));
    EXPECT_EQ(spills.at(-24, 8).front().detail, "xmm1");
    EXPECT_EQ(spills.at(-32, 4).front().gap, Gap::not_set_yet);
    EXPECT_EQ(spills.at(-40, 4).front().gap, Gap::not_set_yet);
}

TEST(ResultUse, FollowsFromWhatComesAfterTheCall) {
    const auto after_call = [](const std::vector<std::uint8_t>& rest) {
        std::vector<std::uint8_t> code = {0xe8, 0, 0, 0, 0};
        for (const std::uint8_t byte : rest) code.push_back(byte);
        return result_use(code, 0, Register::ax);
    };
    EXPECT_EQ(after_call({0x74, 0x01, 0xc3, 0x89, 0xc7}),
              ResultUse::read);                                     // je; ret; mov %eax,%edi
    EXPECT_EQ(after_call({0x31, 0xc0, 0xc3}), ResultUse::ignored);  // xor %eax,%eax; ret
    EXPECT_EQ(after_call({0x5b, 0xc3}), ResultUse::passed_on);      // pop %rbx; ret
}

}  // namespace
}  // namespace upc::machine
