#include "src/plan/entry.hpp"

#include <gtest/gtest.h>

#include "src/code/decode_body.hpp"
#include "src/plan/evidence.hpp"
#include "tests/unit/code/bare_code.hpp"

namespace upc::plan {
namespace {

using code::BareCode;

std::string unsafe_reason_of(std::vector<std::uint8_t> bytes) {
    const BareCode code(std::move(bytes));
    Bodies bodies(code);
    return FunctionEvidence(bodies, [](std::string_view) { return false; })
        .unsafe_reason(BareCode::start);
}

TEST(EntrySite, DoesNotPassWhereAnotherFunctionJumpsIn) {
    BareCode code({0x48, 0x89, 0xf8, 0x53, 0x5b, 0xc3});  // mov %rdi,%rax; push; pop; ret
    const auto entry_offset = [&] {
        return choose_entry(code, *code::decode_body(code, BareCode::start), {})
                   ->candidate.instruction.address -
               BareCode::start;
    };
    EXPECT_EQ(entry_offset(), 3U);
    code.add_way_in(BareCode::start + 3);
    EXPECT_EQ(entry_offset(), 0U);
}

TEST(EntrySite, IsRefusedWhereOnlyALoopFollowsAnUnprobeableStart) {
    const BareCode code(
        {0xc5, 0xf8, 0x77, 0xff, 0xcf, 0x75, 0xfc, 0xc3});  // vzeroupper; 1: dec; jne 1b
    EXPECT_FALSE(choose_entry(code, *code::decode_body(code, BareCode::start), {}));
}

TEST(Evidence, AllowsALeafAndNothingDoubtful) {
    EXPECT_EQ(unsafe_reason_of({0x8d, 0x47, 0x01, 0xc3}), "");
    EXPECT_EQ(unsafe_reason_of({0xff, 0xd7, 0xc3}), "calls through a pointer");
    EXPECT_EQ(unsafe_reason_of({0xe8, 0, 1, 0, 0, 0xc3}), "calls elsewhere, which might unwind");
    EXPECT_EQ(unsafe_reason_of({0xe8, 0xfb, 0xff, 0xff, 0xff, 0xc3}), "can recurse");
    EXPECT_EQ(unsafe_reason_of({0x48, 0x8b, 0x04, 0x24, 0xc3}), "may read a return address");
    EXPECT_EQ(unsafe_reason_of({0x48, 0x89, 0xfc, 0xc3}), "sets the stack pointer");
    EXPECT_EQ(unsafe_reason_of({0x0f, 0x05, 0xc3}), "makes a system call of its own");
}

}  // namespace
}  // namespace upc::plan
