#include "uprobe-count/cli/command.hpp"

namespace upc::cli {

std::vector<Command> discovery_commands() {
    return {};
}

}  // namespace upc::cli
