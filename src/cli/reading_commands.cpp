#include "uprobe-count/cli/command.hpp"

namespace upc::cli {

std::vector<Command> reading_commands() {
    return {};
}

}  // namespace upc::cli
