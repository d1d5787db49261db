#include "uprobe-count/resolve/commands.hpp"

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/dwarf/names.hpp"

namespace upc::resolve {

std::string listing_command(const Binary& binary, std::string_view command,
                            std::string_view operand) {
    const OpenOptions& options = binary.options();
    std::string line = fmt::format("uprobe-count {}", command);
    if (!options.debug_file.empty()) line += " --debug-file " + shell_quote(options.debug_file);
    for (const std::string& directory : options.debug_dirs)
        line += " --debug-dir " + shell_quote(directory);
    // The path that a process in a container knows, or one of a deleted file, would not open.
    line += " " + shell_quote(binary.file().path());
    return operand.empty() ? line : line + " " + shell_quote(operand);
}

std::string lines_command(const Binary& binary, const Place& place) {
    return listing_command(binary, "lines",
                           spec::spell_function(dwarf::name_from_dwarf(place.scope).qualified));
}

std::string vars_command(const Binary& binary, const Place& place) {
    const bool is_symbol = place.kind == Place::Kind::function && !place.symbol.empty();
    return listing_command(
        binary, "vars --globals",
        is_symbol ? spec::spell_function(place.symbol) : fmt::format("{:#x}", place.address.value));
}

}  // namespace upc::resolve
