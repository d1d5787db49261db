#include <gtest/gtest.h>

#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::x86_64 {
namespace {

using model::Gap;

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
    const machine::Spills spills = backend().spills_of(code);
    EXPECT_EQ(spills.at(-9, 1).front().term, Term::of(si));
    EXPECT_EQ(spills.at(-24, 8).front().detail, "xmm1");
    EXPECT_EQ(spills.at(-32, 4).front().gap, Gap::not_set_yet);
    EXPECT_EQ(spills.at(-40, 4).front().gap, Gap::not_set_yet);
}

}  // namespace
}  // namespace upc::x86_64
