// The commands that show what can be probed.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "uprobe-count/cli/binary_options.hpp"
#include "uprobe-count/cli/command.hpp"
#include "uprobe-count/resolve/discovery.hpp"

namespace upc::cli {

Command funcs_command();
Command lines_command();

// Says on stderr which file it took, if that was found on PATH or as a library.
Result<std::unique_ptr<resolve::Binary>> open_and_announce(const std::string& name,
                                                           const BinaryOptions& options);

// The source, with a number before each line that can be probed.
std::string format_listings(std::span<const resolve::SourceListing> listings);

}  // namespace upc::cli
