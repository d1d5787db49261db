// Finds the file that holds a binary's DWARF, in the places where gdb looks.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/elf/file.hpp"

namespace upc::dwarf {

struct DebugSearch {
    std::string root;         // as in elf::SearchContext
    std::string binary_path;  // as the traced process names it
    std::vector<std::string> debug_dirs;
    std::string debug_file;
    std::function<void(std::string_view)> progress;  // may be empty
};

struct DebugFiles {
    std::unique_ptr<elf::File> separate;  // it may hold symbols alone
    std::unique_ptr<elf::File> shared;    // what dwz moved out of the DWARF
    bool lacks_shared = false;            // the DWARF cannot be read without it
    std::vector<std::string> searched;    // where nothing was found
    std::vector<Diagnostic> refusals;     // files that are stale or unreadable
};

// Asks the servers in DEBUGINFOD_URLS, if that is set, when the disk has nothing.
DebugFiles find_debug_files(const elf::File& file, const DebugSearch& search);

}  // namespace upc::dwarf
