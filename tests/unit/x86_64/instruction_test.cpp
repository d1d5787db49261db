#include <gtest/gtest.h>

#include <vector>

#include "uprobe-count/x86_64/x86_64.hpp"

namespace upc::x86_64 {
namespace {

using machine::Instruction;
using machine::MemoryOperand;
using machine::Probing;
using model::LinkAddress;

Instruction decoded(const std::vector<std::uint8_t>& bytes) {
    const std::optional<Instruction> instruction = backend().decode(bytes, {0x1000});
    EXPECT_TRUE(instruction);
    return instruction.value_or(Instruction());
}

TEST(Probing, FollowsWhatTheKernelDoes) {
    const std::vector<std::pair<std::vector<std::uint8_t>, Probing>> cases = {
        {{0x55}, Probing::emulated},                                        // push %rbp
        {{0x41, 0x57}, Probing::emulated},                                  // push %r15
        {{0x48, 0x55}, Probing::stepped},                                   // rex.W push %rbp
        {{0x6a, 0x01}, Probing::stepped},                                   // push $1
        {{0xe8, 0, 0, 0, 0}, Probing::emulated},                            // call
        {{0x0f, 0x84, 0, 0, 0, 0}, Probing::emulated},                      // je
        {{0x90}, Probing::emulated},                                        // nop
        {{0xff, 0xd0}, Probing::stepped},                                   // call *%rax
        {{0xf3, 0x0f, 0x1e, 0xfa}, Probing::stepped},                       // endbr64
        {{0xf3, 0xc3}, Probing::stepped},                                   // rep ret
        {{0x64, 0x48, 0x8b, 0x04, 0x25, 0x28, 0, 0, 0}, Probing::stepped},  // mov %fs:0x28,%rax
        {{0xf0, 0xff, 0x07}, Probing::refused},                             // lock incl (%rdi)
        {{0x3e, 0xff, 0xe0}, Probing::refused},                             // notrack jmp *%rax
        {{0x49, 0x90}, Probing::refused},                                   // xchg %rax,%r8
        {{0xc5, 0xf8, 0x77}, Probing::misread},                             // vzeroupper
        {{0x62, 0xe2, 0x7d, 0x08, 0x7a, 0xe6}, Probing::misread},           // vpbroadcastb
        {{0x0f, 0x05}, Probing::upset_by_stepping},                         // syscall
        {{0x9c}, Probing::upset_by_stepping},                               // pushf
        {{0xf3, 0xa4}, Probing::upset_by_stepping},                         // rep movsb
        {{0xcc}, Probing::upset_by_stepping},                               // int3
        {{0xf4}, Probing::upset_by_stepping},                               // hlt
        {{0x0f, 0x1f, 0x44, 0, 0}, Probing::patchable_nop},
        {{0xe9, 0, 0, 0, 0}, Probing::patchable_nop},           // jmp +0
        {{0xeb, 0}, Probing::patchable_nop},                    // jmp +0
        {{0xe9, 1, 0, 0, 0}, Probing::emulated},                // jmp +1
        {{0x48, 0x89, 0xff}, Probing::patchable_nop},           // mov %rdi,%rdi
        {{0x89, 0xff}, Probing::stepped},                       // mov %edi,%edi
        {{0x48, 0x8d, 0x64, 0x24, 0}, Probing::patchable_nop},  // lea 0(%rsp),%rsp
        {{0x48, 0x8d, 0x64, 0x24, 8}, Probing::stepped},        // lea 8(%rsp),%rsp
    };
    for (const auto& [bytes, probing] : cases) {
        EXPECT_EQ(decoded(bytes).probing, probing) << backend().disassemble(bytes, {});
    }
}

TEST(Instruction, WritingPartOfARegisterWritesIt) {
    const Instruction move = decoded({0x40, 0xb7, 0x01});  // mov $1,%dil
    EXPECT_TRUE(move.written.contains(di));
    EXPECT_TRUE(move.assignments().empty());
}

TEST(Instruction, HiddenResultsCount) {
    const Instruction divide = decoded({0xf7, 0xf9});  // idiv %ecx
    EXPECT_TRUE(divide.written.contains(ax));
    EXPECT_TRUE(divide.written.contains(dx));
    EXPECT_FALSE(divide.written.contains(cx));
}

TEST(Instruction, RipRelativeOperandsAreLinkAddresses) {
    const Instruction store = decoded({0x89, 0x3d, 0x10, 0, 0, 0});  // mov %edi,0x10(%rip)
    const MemoryOperand memory = store.memory.value_or(MemoryOperand());
    EXPECT_EQ(memory.fixed_address(), LinkAddress{0x1016});
    EXPECT_TRUE(memory.written);
}

TEST(Instruction, AConditionAndItsNegationNeverBothHold) {
    constexpr std::uint64_t zero_flag = 0x40;
    const machine::BranchCondition equal = decoded({0x74, 0x00}).condition;
    EXPECT_EQ(equal.tested, flags);
    EXPECT_TRUE(backend().condition_holds(equal.code, zero_flag));
    EXPECT_FALSE(backend().condition_holds(equal.code, 0));
    EXPECT_FALSE(backend().condition_holds(equal.negated().code, zero_flag));
    EXPECT_TRUE(backend().condition_holds(equal.negated().code, 0));
}

TEST(Instruction, CutShortBytesAreNone) {
    EXPECT_FALSE(backend().decode(std::vector<std::uint8_t>{0xe8, 0}, {}));
    EXPECT_FALSE(backend().decode({}, {}));
}

}  // namespace
}  // namespace upc::x86_64
