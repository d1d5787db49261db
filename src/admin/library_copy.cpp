#include "library_copy.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/elf/loader.hpp"
#include "uprobe-count/plan/planner.hpp"

namespace upc::admin {
namespace {

constexpr const char* file_name = "libc.so.6";

}  // namespace

Result<std::unique_ptr<LibraryCopy>> LibraryCopy::load() {
    auto copy = std::make_unique<LibraryCopy>();
    copy->original_ = elf::find_library(short_name, {}).value_or("");
    if (copy->original_.empty()) return error("cannot find {}", file_name);
    TRY_ASSIGN(const std::string contents, read_file(copy->original_));

    const char* temporary = std::getenv("TMPDIR");
    std::string directory = fmt::format(
        "{}/uprobe-count-XXXXXX", temporary != nullptr && *temporary != 0 ? temporary : "/tmp");
    if (::mkdtemp(directory.data()) == nullptr) return errno_error("cannot make {}", directory);
    copy->directory_ = directory;
    copy->path_ = fmt::format("{}/{}", directory, file_name);
    TRY(replace_file(copy->path_, contents));

    copy->handle_ = ::dlmopen(LM_ID_NEWLM, copy->path_.c_str(), RTLD_NOW);
    void* address = copy->handle_ != nullptr ? ::dlsym(copy->handle_, function) : nullptr;
    if (address == nullptr) return error("cannot load a copy of {}: {}", file_name, ::dlerror());
    copy->function_ = reinterpret_cast<int (*)(const char*)>(address);
    return copy;
}

LibraryCopy::~LibraryCopy() {
    if (handle_ != nullptr) ::dlclose(handle_);
    if (!path_.empty()) ::unlink(path_.c_str());
    if (!directory_.empty()) ::rmdir(directory_.c_str());
}

Result<model::Plan> LibraryCopy::plan() const {
    // By its path: the search for a short name begins in the current directory and may end at the
    // system's own file.
    plan::Request request = {.binaries = {{path_, {{function}}}}, .count_only = true};
    request.find.inlines = false;
    TRY_ASSIGN(plan::Planned outcome, plan::make_plan(request));
    return std::move(outcome.plan);
}

}  // namespace upc::admin
