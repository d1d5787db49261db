#include <algorithm>
#include <iterator>

#include "command.hpp"
#include "uprobe-count/base/stack.hpp"

int main(int argc, char** argv) {
    using namespace upc::cli;
    std::vector<Command> commands;
    for (const auto group : {probing_commands, reading_commands, discovery_commands}) {
        std::ranges::move(group(), std::back_inserter(commands));
    }
    return upc::with_ample_stack([&] {
        return run_command_line(std::move(commands), {argv + std::min(argc, 1), argv + argc});
    });
}
