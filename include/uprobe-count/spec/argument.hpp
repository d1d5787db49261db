#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"

namespace upc::spec {

// A value that a probe asks for.
struct Argument {
    enum class Kind : std::uint8_t { variable, params, vars, retval, kernel_fetch };

    Kind kind = Kind::variable;
    std::string key;  // NAME if one was given, else the expression as typed without its :TYPE
    Span span;
};

// Parses the blank-separated arguments that `where` covers.
Result<std::vector<Argument>> parse_arguments(const Span& where);

}  // namespace upc::spec
