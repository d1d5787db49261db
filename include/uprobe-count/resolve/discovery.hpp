// What can be probed, in spellings that a probe accepts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "uprobe-count/resolve/binary.hpp"
#include "uprobe-count/spec/probe.hpp"

namespace upc::resolve {

struct ListedFunction {
    enum class Kind : std::uint8_t { function, ifunc, inlined, usdt };

    std::string probe;
    Kind kind = Kind::function;
    std::vector<std::string> symbols;           // the linker's names for its code
    std::vector<model::LinkAddress> addresses;  // where its calls begin
};

// Functions, by name, and then USDT probes. `pattern` is a probe point, such as 'parse_*' or
// '*@file.c'. That nothing matches is an error.
Result<std::vector<ListedFunction>> list_functions(Binary& binary, const std::string& pattern,
                                                   bool with_inlined);

// Whether the globs cover more than `limit` functions between them. It reads no DWARF and stops at
// the limit, so it is quick where finding the functions is not. When in doubt it says no.
bool covers_more_than(const Binary& binary, std::span<const spec::Point> globs,
                      std::span<const std::string> excluded, std::size_t limit);

struct ListedLine {
    std::uint32_t line = 0;    // in the file
    std::uint32_t number = 0;  // in a probe
    std::string text;          // empty where the source was not found
    std::string probe;         // empty where the line has no code
};

struct SourceListing {
    std::string name;  // the function or file, as a probe spells it
    std::string file;
    std::vector<ListedLine> lines;
};

// `range` is FUNC[@SRC] or FILE, then perhaps :FIRST, :FIRST-LAST or :FIRST+COUNT as in perf probe.
// Without the source, the lines that have code are listed, and the binary gets a warning.
Result<std::vector<SourceListing>> list_lines(Binary& binary, const std::string& range);

// The function whose code holds the address, and then those that are inlined there. None without
// debug information.
std::vector<SourceListing> list_functions_at(Binary& binary, model::LinkAddress address);

}  // namespace upc::resolve
