#include "uprobe-count/elf/loader.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

namespace upc::elf {
namespace {

namespace fs = std::filesystem;

TEST(Loader, ShortNamesLeaveOutOnlySuffixAndVersion) {
    for (const char* name : {"libc", "libc.so", "libc.so.6"})
        EXPECT_TRUE(is_short_name_of(name, "libc.so.6"));
    EXPECT_TRUE(is_short_name_of("libc", "libc-2.31.so"));
    EXPECT_TRUE(is_short_name_of("libpython3.11", "libpython3.11.so.1.0"));
    for (const char* file : {"libcap.so.2", "libc-client.so.1", "libc.a", "libc.so.6.debug"}) {
        EXPECT_FALSE(is_short_name_of("libc", file)) << file;
    }
    EXPECT_FALSE(is_short_name_of("libc.so.6", "libc.so.61"));
}

TEST(Loader, LinksUnderAnotherRootStayInsideIt) {
    std::string root = testing::TempDir() + "rootXXXXXX";
    ASSERT_NE(::mkdtemp(root.data()), nullptr);
    fs::create_directories(root + "/usr/lib/real");
    fs::create_directory_symlink("/usr/lib", root + "/lib");
    fs::create_directory_symlink("../../../../lib/real", root + "/usr/lib/up");
    fs::create_symlink("/loop", root + "/loop");
    EXPECT_EQ(real_path(root, "/lib/up"), "/usr/lib/real");
    EXPECT_EQ(real_path(root, "/../etc"), std::nullopt);
    EXPECT_EQ(real_path(root, "/loop"), std::nullopt);
    fs::remove_all(root);
}

TEST(Loader, FindsEveryLibraryOfThisProgram) {
    const auto self = File::open("/proc/self/exe");
    ASSERT_TRUE(self);
    const Dependencies found = load_dependencies(**self, {});
    EXPECT_TRUE(found.missing.empty());
    EXPECT_EQ(std::ranges::count(found.libraries, "libc.so.6", &File::soname), 1);
}

}  // namespace
}  // namespace upc::elf
