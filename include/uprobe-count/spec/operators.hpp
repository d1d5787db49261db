#pragma once

#include <cstddef>
#include <string_view>

namespace upc::spec {

bool is_identifier_character(char c);

// The length of the C++ operator's name that starts at `at`, as in "operator<<", "operator()",
// "operator new[]" and "operator char const*"; 0 if none does. Its punctuation is no bracket,
// separator or wildcard.
std::size_t operator_length(std::string_view text, std::size_t at);

}  // namespace upc::spec
