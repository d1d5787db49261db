#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace upc {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

// The pieces between separators, without the empty ones. They point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);

std::string join(std::span<const std::string> pieces, std::string_view separator);
// "a, b and 5 more"
std::string list_some(std::span<const std::string> names, std::size_t max_named);

// The length of the well-formed UTF-8 character that starts `text`, or 0.
std::size_t utf8_length(std::string_view text);

// Safe for a terminal: control characters, direction overrides and bad UTF-8 become escapes.
std::string printable(std::string_view text);

// One word of a command that the user can paste into a shell.
std::string shell_quote(std::string_view word);

// Whole-string parses. `0x` selects hexadecimal.
std::optional<std::uint64_t> parse_unsigned(std::string_view text);
std::optional<std::int64_t> parse_signed(std::string_view text);

// The shell's wildcards: *, ? and [...].
bool glob_matches(const std::string& pattern, const std::string& text);

// Up to three names that `misspelt` may have meant, the likeliest first.
std::vector<std::string> nearest_names(std::string_view misspelt,
                                       std::span<const std::string> names);

// "did you mean 'a' or 'b'?", or nothing where no name is near.
std::optional<std::string> did_you_mean(std::string_view misspelt,
                                        std::span<const std::string> names);

// "1 call", "2,000 calls".
std::string plural(std::uint64_t count, std::string_view noun);

// What follows the last slash.
std::string_view file_name_of(std::string_view path);

}  // namespace upc
