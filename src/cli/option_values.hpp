// Options and kinds of value that several commands have.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "command.hpp"

namespace upc::cli {

// --format text|json
Option format_option(std::string& format);

// The usage error for an option's value, with the value underlined.
Diagnostic bad_option_value(std::string_view option, std::string_view value,
                            std::string_view expected);

// From 1 to `limit`, or `absent` if nothing was typed.
Result<std::uint64_t> count_from(std::string_view option, const std::string& typed,
                                 std::uint64_t absent, std::uint64_t limit);

}  // namespace upc::cli
