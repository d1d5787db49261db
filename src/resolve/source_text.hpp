#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "uprobe-count/resolve/binary.hpp"

namespace upc::resolve {

struct SourceText {
    std::string path;                // where it was found
    std::vector<std::string> lines;  // line N is lines[N - 1]
    bool is_newer = false;           // than the binary, so it may have been edited
};

// Looks under --source-dir first.
Result<SourceText> find_source(const Binary& binary, std::string_view compiled_path);
// The same, with a warning if the file is newer than the binary.
Result<SourceText> read_source(Binary& binary, std::string_view compiled_path);

// perf's lazy matching: the glob must cover the whole line, and spaces do not count in either.
bool matches_lazily(std::string_view glob, std::string_view line);

}  // namespace upc::resolve
