#include <filesystem>

#include "discovery.hpp"
#include "probe_command.hpp"
#include "terminal.hpp"
#include "uprobe-count/base/text.hpp"
#include "variable_listing.hpp"

namespace upc::cli {

Result<std::unique_ptr<resolve::Binary>> open_and_announce(const std::string& name,
                                                           const BinaryOptions& options) {
    TRY_ASSIGN(auto binary, resolve::Binary::open(name, options.open_options()));
    std::error_code failure;
    if (!std::filesystem::equivalent(name, binary->path(), failure)) {
        print(stderr, printable(fmt::format("{} is {}", name, binary->path())) + "\n");
    }
    return binary;
}

std::vector<Command> discovery_commands() {
    return {funcs_command(), lines_command(), vars_command(), probe_command()};
}

}  // namespace upc::cli
