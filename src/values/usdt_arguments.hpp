#pragma once

#include <string_view>
#include <vector>

#include "object.hpp"
#include "program.hpp"

namespace upc::values {

// arg1, arg2, ... from the text of a USDT note.
std::vector<Object> usdt_arguments(Program& program, std::string_view text);

}  // namespace upc::values
