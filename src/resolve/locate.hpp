#pragma once

#include <string>

#include "uprobe-count/resolve/binary.hpp"

namespace upc::resolve {

struct BinaryPaths {
    std::string path;       // absolute, as the traced process names it
    std::string open_path;  // how we reach it
};

// The file that the user means by BINARY.
Result<BinaryPaths> locate_binary(const std::string& name, const OpenOptions& options);

}  // namespace upc::resolve
