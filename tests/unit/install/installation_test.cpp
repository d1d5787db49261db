// Against the real kernel, with sites that the planner would never choose.
#include "uprobe-count/install/installation.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include "uprobe-count/process/file_identity.hpp"

namespace upc::install {
namespace {

TEST(Installation, NamesTheOneSiteThatTheKernelRefuses) {
    const Result<tracefs::Tracefs> tracefs = tracefs::Tracefs::open();
    if (!tracefs) GTEST_SKIP() << tracefs.error().message;
    // Five times `push %rbp`, with a `hlt` among them. No process runs it.
    const std::string code = "\x55\x55\x55\xf4\x55\x55";
    const Descriptor file(::memfd_create("code", MFD_CLOEXEC));
    ASSERT_TRUE(write_all(file.get(), code, "code"));
    const std::string path = fmt::format("/proc/self/fd/{}", file.get());
    model::Part part;
    part.plan.binaries = {
        {.path = path, .open_path = path, .identity = *process::identity_at(path)}};
    for (std::uint64_t offset = 0; offset < code.size(); ++offset) {
        part.plan.sites.push_back(
            {.offset = {offset}, .label = fmt::format("f+{}", offset), .instruction = "hlt"});
    }

    Result<Session> session = Session::acquire(*tracefs, new_run_owner());
    ASSERT_TRUE(session);
    Result<Installation> probes = Installation::define(*session, part);
    ASSERT_TRUE(probes);
    const Result<> enabled = probes->enable();
    ASSERT_FALSE(enabled);
    EXPECT_EQ(enabled.error().message, "the kernel cannot probe the instruction at f+3: hlt");
    EXPECT_TRUE(session->release());
    EXPECT_TRUE(owners(*tracefs, session->group()).empty());
}

}  // namespace
}  // namespace upc::install
