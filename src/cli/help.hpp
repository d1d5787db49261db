#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "command.hpp"

namespace upc::cli {

std::string general_help(std::span<const Command> commands, std::size_t columns);
std::string command_help(const Command& command, std::size_t columns);

// The same facts as command_help, as the roff source of uprobe-count-NAME(1).
std::string manual_page(const Command& command);

}  // namespace upc::cli
