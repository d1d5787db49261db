#include "binary_options.hpp"

#include <cstdlib>

#include "terminal.hpp"

namespace upc::cli {

void BinaryOptions::declare(std::vector<Option>& options) {
    options.push_back({"--debug-dir", "DIR",
                       "also look for debug files in DIR, as in /usr/lib/debug", &debug_dirs});
    options.push_back({"--debug-file", "FILE", "take debug information from FILE", &debug_file});
    options.push_back({"--source-dir", "DIR", "look for source files under DIR", &source_dir});
}

resolve::OpenOptions BinaryOptions::open_options() const {
    resolve::OpenOptions open;
    if (const char* path = std::getenv("LD_LIBRARY_PATH")) open.search.library_path = path;
    if (const char* preload = std::getenv("LD_PRELOAD")) open.search.preload = preload;
    open.debug_dirs = debug_dirs;
    open.debug_file = debug_file;
    open.source_dir = source_dir;
    open.progress = progress_line();
    return open;
}

}  // namespace upc::cli
