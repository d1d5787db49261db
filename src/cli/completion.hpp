#pragma once

#include <span>
#include <string>

#include "command.hpp"

namespace upc::cli {

// What the shells' completion scripts ask: which words may follow `before`, the finished words
// of a command line, given that the next one starts with `partial`. The answer is a list of
// lines. The first says what follows it:
//
//     words       the candidates
//     files       nothing: the shell offers file names
//     programs    nothing: the shell offers programs
//     functions   one line, the binary whose functions to offer
std::string complete(std::span<const Command> commands, std::span<const std::string> before,
                     std::string_view partial);

}  // namespace upc::cli
