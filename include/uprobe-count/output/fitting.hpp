// Printable text, measured and cut in the cells of a terminal.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace upc::output {

// A Chinese character takes two cells, and a combining accent none.
std::size_t width_of(std::string_view text);
std::string_view first_cells(std::string_view text, std::size_t width);
// Cuts out the middle, since names differ at both ends.
std::string shortened(std::string_view text, std::size_t width);
// The same for texts that are shown together: those that differ still do afterwards.
std::vector<std::string> shortened_apart(std::span<const std::string> texts, std::size_t width);
// Breaks long lines between words, but for those with a command to paste.
std::string wrapped(std::string_view lines, std::optional<std::size_t> width);

}  // namespace upc::output
