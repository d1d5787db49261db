#include <gtest/gtest.h>

#include "bare_code.hpp"
#include "uprobe-count/code/register_use.hpp"

namespace upc::code {
namespace {

TEST(Body, DataAfterTheCodeIsNotCode) {
    const auto body = BareCode({0xc3, 0xc3, 0xc3, 0x06}).body_at(BareCode::start);
    ASSERT_TRUE(body);
    EXPECT_EQ((*body)->nodes.size(), 1U);
    EXPECT_EQ((*body)->instructions_in({BareCode::start, BareCode::start + 4}).size(), 1U);
}

TEST(Body, AJumpIntoAnInstructionIsRefused) {
    // je +1; lock; incl (%rdi); ret
    const auto body = BareCode({0x74, 0x01, 0xf0, 0xff, 0x07, 0xc3}).body_at(BareCode::start);
    ASSERT_FALSE(body);
    EXPECT_NE(body.error().message.find("overlaps"), std::string::npos);
}

TEST(Body, WhatAnUnknownJumpMayReachIsListedAndNeverANode) {
    // jmp *%rax; inc %edi; ret
    const auto body = BareCode({0xff, 0xe0, 0xff, 0xc7, 0xc3}).body_at(BareCode::start);
    ASSERT_TRUE(body);
    EXPECT_EQ((*body)->nodes.size(), 1U);
    EXPECT_EQ((*body)->instructions_in({BareCode::start, BareCode::start + 5}).size(), 3U);
}

TEST(Body, IsDecodedOnce) {
    const BareCode code({0xc3});
    EXPECT_EQ(*code.body_at(BareCode::start), *code.body_at(BareCode::start));
}

TEST(RegisterUse, FollowsJumpsUntilTheRegisterIsWritten) {
    const auto use_in = [](std::vector<std::uint8_t> bytes) {
        return use_of_register(BareCode(std::move(bytes)), BareCode::start, x86_64::ax);
    };
    // je; ret; mov %eax,%edi
    EXPECT_EQ(use_in({0x74, 0x01, 0xc3, 0x89, 0xc7}), RegisterUse::read);
    EXPECT_EQ(use_in({0x8b, 0x38}), RegisterUse::read);                 // mov (%rax),%edi
    EXPECT_EQ(use_in({0x31, 0xc0, 0xc3}), RegisterUse::ignored);        // xor %eax,%eax; ret
    EXPECT_EQ(use_in({0x5b, 0xc3}), RegisterUse::returned);             // pop %rbx; ret
    EXPECT_EQ(use_in({0x0f, 0x0b, 0x89, 0xc7}), RegisterUse::ignored);  // ud2; mov %eax,%edi
}

}  // namespace
}  // namespace upc::code
