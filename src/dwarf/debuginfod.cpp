// libdebuginfod brings libcurl and some thirty libraries with it. Linking it would add their
// loading to every command, and a static build could not load it later. So its program asks for us.
#include "debuginfod.hpp"

#include <cerrno>
#include <cstdlib>

#include "uprobe-count/base/helper.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::dwarf {

std::string debuginfod_servers() {
    const char* urls = std::getenv("DEBUGINFOD_URLS");  // NOLINT(concurrency-mt-unsafe)
    return std::string(trim(urls != nullptr ? urls : ""));
}

Result<std::string> download_debug_file(const std::string& build_id) {
    const Result<HelperOutput> output = run_helper({"debuginfod-find", "debuginfo", build_id});
    if (!output && output.error().error_number == ENOENT) {
        return error(
            "not asked, since debuginfod-find is not installed: it is in the package debuginfod, "
            "or Red Hat's elfutils-debuginfod-client");
    }
    if (!output) return output.error();
    if (const std::string_view path = trim(output->answer); !path.empty()) return std::string(path);
    const std::vector<std::string_view> lines = split(output->complaint, '\n');
    if (lines.empty()) return error("debuginfod-find gave no answer");
    if (lines.back().ends_with("No such file or directory")) return error("it has no such file");
    return error("{}", printable(lines.back()));
}

}  // namespace upc::dwarf
