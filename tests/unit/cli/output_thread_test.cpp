#include "src/cli/output_thread.hpp"

#include <gtest/gtest.h>

#include <future>

#include "src/cli/terminal.hpp"

namespace upc::cli {
namespace {

TEST(OutputThread, CountsTheLinesThatABlockedReaderHasNoRoomFor) {
    const std::string mebibyte_line = std::string((1U << 20U) - 1, 'x') + "\n";
    ::testing::internal::CaptureStderr();
    {
        std::promise<void> unblock;
        OutputThread output;
        output.post([blocked = unblock.get_future().share()] { blocked.wait(); });
        for (int line = 0; line < 70; ++line) print(output.lines(), mebibyte_line);
        output.print("the table\n");
        EXPECT_FALSE(output.wait({}));
        unblock.set_value();
    }
    const std::string printed = ::testing::internal::GetCapturedStderr();
    const std::size_t warning = printed.find("warning: 5 lines of the trace");
    EXPECT_EQ(warning, 65 * mebibyte_line.size());
    EXPECT_TRUE(printed.ends_with("the table\n"));
}

}  // namespace
}  // namespace upc::cli
