// The pieces of a probe point that are free text: names, paths and source patterns.
#pragma once

#include <string>
#include <string_view>

#include "uprobe-count/base/result.hpp"

namespace upc::spec {

struct PointText {
    std::string plain;  // without quotes and escapes
    std::string glob;   // for fnmatch()
    bool has_wildcard = false;
    bool has_escaped_dot = false;
    std::size_t end = 0;  // where it stopped in the word
};

bool is_blank(char c);

// Each reads from `where.begin` up to a space or a separator that is not escaped or quoted.
// In a function's name, C++, Rust and Go keep their own punctuation.
Result<PointText> read_function_name(const Span& where);
Result<PointText> read_plain_text(const Span& where, std::string_view separators);

}  // namespace upc::spec
