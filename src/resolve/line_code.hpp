// From source lines to the rows of the line table, sorted by the copy of a function that each is
// in.
#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "functions.hpp"

namespace upc::resolve {

struct SourceLine {
    std::string_view file;
    std::uint32_t line = 0;

    auto operator<=>(const SourceLine&) const = default;
};

using LinePlaces = std::map<SourceLine, std::vector<Place>>;
using LineFilter = std::function<bool(std::uint32_t line)>;

// The function's own lines, in the file where it is declared.
LinePlaces lines_of_function(Binary& binary, const SourceFunction& function,
                             const dwarf::SourcePosition& declaration, const LineFilter& is_wanted);

// A source file that has code, with the units that hold it.
struct SourceFile {
    std::string_view path;
    std::vector<dwarf::DieRef> units;
};

// `typed` is a path, its last components or a glob.
std::vector<SourceFile> find_source_files(Binary& binary, std::string_view typed);

LinePlaces lines_of_file(Binary& binary, const SourceFile& file, const LineFilter& is_wanted,
                         bool with_inlined_copies);

}  // namespace upc::resolve
