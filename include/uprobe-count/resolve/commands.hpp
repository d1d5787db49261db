// Commands for hints, which work as they are printed.
#pragma once

#include <string>
#include <string_view>

#include "uprobe-count/resolve/target.hpp"

namespace upc::resolve {

// "uprobe-count funcs ./app 'parse_*'", with the options by which the debug information was found.
std::string listing_command(const Binary& binary, std::string_view command,
                            std::string_view operand = {});

// `lines` for the function that holds the place, which must have a scope.
std::string lines_command(const Binary& binary, const Place& place);

// `vars --globals` for the place.
std::string vars_command(const Binary& binary, const Place& place);

}  // namespace upc::resolve
