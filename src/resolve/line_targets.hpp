// Probes on source lines: FUNC:LINE, FILE:LINE and their ;PATTERN forms.
#pragma once

#include <vector>

#include "line_code.hpp"

namespace upc::resolve {

// Where the function's relative line 0 is.
Result<dwarf::SourcePosition> declaration_of(Binary& binary, const SourceFunction& function);

Result<std::vector<Target>> function_line_targets(Binary& binary, const SourceFunction& function,
                                                  const spec::Point& point);

Result<std::vector<Target>> file_line_targets(Binary& binary, std::span<const SourceFile> files,
                                              const spec::Point& point, bool with_inlined_copies);

// As much of the path as tells it from the binary's other source files.
std::string_view short_path_of(Binary& binary, std::string_view path);

// "file.c:12"
std::string location_text(std::string_view path, std::uint32_t line);

}  // namespace upc::resolve
