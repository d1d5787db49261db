#include "uprobe-count/runs/copied_code.hpp"

#include <gtest/gtest.h>

namespace upc::runs {
namespace {

TEST(CopiedCode, IsForeseenFromOptionsAndVariables) {
    const auto setting = [](const std::vector<std::string>& arguments, const char* variable = "") {
        return find_remapping_setting(arguments, variable).value_or("");
    };
    EXPECT_EQ(setting({"node", "--use_largepages", "on"}), "--use-largepages=on");
    EXPECT_EQ(setting({"node"}, "NODE_OPTIONS=-r x --use-largepages=silent"),
              "--use-largepages=silent");
    EXPECT_EQ(setting({"node", "--use-largepages=off"}, "NODE_OPTIONS=--use-largepages=on"), "");
    EXPECT_EQ(setting({"sh", "-c", "HUGETLB_ELFMAP=RW ./app"}), "HUGETLB_ELFMAP");
    EXPECT_EQ(setting({"app"}, "HUGETLB_ELFMAP=W:R"), "HUGETLB_ELFMAP");
    EXPECT_EQ(setting({"app"}, "HUGETLB_ELFMAP=W"), "");
    EXPECT_EQ(setting({"php", "-dopcache.huge_code_pages=1"}), "opcache.huge_code_pages");
    EXPECT_EQ(setting({"php", "-dopcache.huge_code_pages=Off"}), "");
}

}  // namespace
}  // namespace upc::runs
