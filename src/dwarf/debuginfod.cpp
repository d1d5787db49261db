// libdebuginfod brings libcurl and some thirty libraries with it. Linking it would add their
// loading to every command, so it is opened only when a server is to be asked.
#include "debuginfod.hpp"

#include <dlfcn.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "uprobe-count/base/file.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::dwarf {
namespace {

template <class Function>
Function* look_up(void* library, const char* name) {
    return library != nullptr ? reinterpret_cast<Function*>(::dlsym(library, name)) : nullptr;
}

}  // namespace

std::string debuginfod_servers() {
    const char* urls = std::getenv("DEBUGINFOD_URLS");  // NOLINT(concurrency-mt-unsafe)
    return std::string(trim(urls != nullptr ? urls : ""));
}

Result<std::string> download_debug_file(const std::string& build_id) {
    // Never closed: libcurl leaves exit handlers behind.
    void* library = ::dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL);
    auto* const begin = look_up<void*()>(library, "debuginfod_begin");
    auto* const end = look_up<void(void*)>(library, "debuginfod_end");
    auto* const find =
        look_up<int(void*, const char*, int, char**)>(library, "debuginfod_find_debuginfo");
    if (begin == nullptr || end == nullptr || find == nullptr) {
        return error("not asked, since the package libdebuginfod1 is not installed");
    }
    const std::unique_ptr<void, void (*)(void*)> client(begin(), end);
    if (!client) return error("its client did not start");
    char* path = nullptr;
    // A length of 0 says that the build id is in hexadecimal.
    const int outcome = find(client.get(), build_id.c_str(), 0, &path);
    const std::unique_ptr<char, decltype(&std::free)> owner(path, &std::free);
    if (outcome == -ENOENT) return error("it has no such file");
    if (outcome < 0) return error("{}", std::generic_category().message(-outcome));
    const Descriptor opened(outcome);
    return std::string(path);
}

}  // namespace upc::dwarf
