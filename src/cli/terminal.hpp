#pragma once

#include <cstdio>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "uprobe-count/base/diagnostic.hpp"

namespace upc::cli {

// Whether TERM says that the cursor cannot be moved.
bool is_dumb_terminal();
// True on a terminal, unless NO_COLOR is set or the terminal is dumb.
bool wants_colour(std::FILE* stream);
// Nothing where the stream is no terminal.
std::optional<std::size_t> terminal_columns(std::FILE* stream);

// Unlike fmt::print, never throws. A failed write to stdout is reported as the command ends.
void print(std::FILE* stream, std::string_view text);
void print_error(const Diagnostic& diagnostic);
void print_warning(const Diagnostic& diagnostic);
void print_warnings(std::span<const Diagnostic> warnings);

// Shows one line on stderr that the next replaces and "" erases. Empty unless that is a terminal.
std::function<void(std::string_view)> progress_line();

}  // namespace upc::cli
