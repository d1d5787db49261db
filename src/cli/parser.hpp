#pragma once

#include <string>
#include <vector>

#include "command.hpp"

namespace upc::cli {

struct ParsedWords {
    Invocation invocation;
    bool wants_help = false;
};

// Reads the words that follow the command's name, and stores each option in its target.
Result<ParsedWords> parse_words(const Command& command, std::vector<std::string> words);

// {"-o", "--output"}
std::vector<std::string> names_of(const Option& option);
// The option that this word names, if it takes the next word as its value.
const Option* option_with_value(const Command& command, const std::string& word);
Diagnostic missing_value(const Option& option);

}  // namespace upc::cli
