// The commands that show what can be probed.
#pragma once

#include <memory>
#include <span>
#include <string>

#include "binary_options.hpp"
#include "command.hpp"
#include "terminal.hpp"
#include "uprobe-count/resolve/discovery.hpp"

namespace upc::cli {

Command funcs_command();
Command lines_command();

// Says on stderr which file it took, if that was found on PATH or as a library.
Result<std::unique_ptr<resolve::Binary>> open_and_announce(const std::string& name,
                                                           const BinaryOptions& options);

// Prints the binary's warnings, and then the list as JSON or as text, or fails as the list did.
template <class List, class AsJson, class AsText>
Result<int> print_list(resolve::Binary& binary, const Result<List>& list, const std::string& format,
                       AsJson as_json, AsText as_text) {
    print_warnings(binary.take_warnings());
    if (!list) return list.error();
    print(stdout, format == "json" ? as_json(binary, *list) : as_text(*list));
    return 0;
}

// The source, with a number before each line that can be probed.
std::string format_source(std::span<const resolve::SourceListing> listings);

std::string expand_tabs(std::string_view text);

}  // namespace upc::cli
