#pragma once

#include <string>

#include "uprobe-count/base/result.hpp"

namespace upc::dwarf {

// The value of DEBUGINFOD_URLS; empty if no server is to be asked.
std::string debuginfod_servers();

// Downloads the debug file into debuginfod's cache, and gives its path there.
Result<std::string> download_debug_file(const std::string& build_id);

}  // namespace upc::dwarf
