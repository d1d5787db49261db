#pragma once

#include <span>
#include <string>

#include "command.hpp"

namespace upc::cli {

// In `run --stack ./app main` the option takes the binary for its value, and the command then
// fails for a reason that misleads. Gives the better error where the words show that.
Diagnostic blame_forgotten_value(const Command& command, std::span<const std::string> words,
                                 Diagnostic problem);

}  // namespace upc::cli
