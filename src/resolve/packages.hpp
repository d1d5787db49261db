#pragma once

#include <optional>
#include <string>

namespace upc::resolve {

// The command that installs the file's debug package, if the file came from a package.
std::optional<std::string> how_to_install_debug_info(const std::string& root,
                                                     const std::string& path);

}  // namespace upc::resolve
