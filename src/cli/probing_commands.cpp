#include "uprobe-count/cli/command.hpp"

namespace upc::cli {

std::vector<Command> probing_commands() {
    return {};
}

}  // namespace upc::cli
