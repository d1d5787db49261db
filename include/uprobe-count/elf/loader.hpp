// Finds files as the shell and the dynamic loader do, without running either.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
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

// The path with its symbolic links followed as a process would whose root directory is `root`.
// `root` + the result opens the file. Nothing if there is no such file.
std::optional<std::string> real_path(const std::string& root, const std::string& path);

// Whether "libc.so.6", "libc.so" or "libc" means the file called `file_name`.
bool is_short_name_of(std::string_view name, std::string_view file_name);

// Whether a library with this real path is installed for all programs, so that any may use it.
bool is_system_library(std::string_view path);

// The library that the context's program would get for a short name, as the process names it.
std::optional<std::string> find_library(const std::string& name, const SearchContext& context);

// The file that a shell would run for a name without a slash, as the process names it.
std::optional<std::string> find_on_path(const std::string& name, const std::string& root);

}  // namespace upc::elf
