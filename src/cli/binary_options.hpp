#pragma once

#include <string>
#include <vector>

#include "command.hpp"
#include "uprobe-count/resolve/binary.hpp"

namespace upc::cli {

// The options of every command that opens a BINARY.
struct BinaryOptions {
    std::vector<std::string> debug_dirs;
    std::string debug_file;
    std::string source_dir;

    // The options point into this object, which must not move afterwards.
    void declare(std::vector<Option>& options);
    // With the progress line, and with this process's LD_LIBRARY_PATH and LD_PRELOAD.
    [[nodiscard]] resolve::OpenOptions open_options() const;
};

}  // namespace upc::cli
