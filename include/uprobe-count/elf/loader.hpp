// Finds files as the shell and the dynamic loader do, without running either.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "uprobe-count/elf/file.hpp"

namespace upc::elf {

// How the traced process sees the file system.
struct SearchContext {
    std::string root;          // "/proc/PID/root" for another mount namespace, else empty
    std::string program;       // whose RPATH and RUNPATH apply; may be empty
    std::string library_path;  // its LD_LIBRARY_PATH
    std::string preload;       // its LD_PRELOAD
};

struct Dependencies {
    std::vector<std::unique_ptr<File>> libraries;  // in the loader's order
    std::vector<std::string> missing;
};

// Everything that the loader maps for `file` at start, preloads included.
Dependencies load_dependencies(const File& file, const SearchContext& context);

}  // namespace upc::elf
