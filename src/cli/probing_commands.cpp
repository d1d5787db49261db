#include "probing_commands.hpp"

namespace upc::cli {

std::vector<Command> probing_commands() {
    return {run_command(),   drill_command(),   add_command(),    list_command(),
            del_command(),   reset_command(),   doctor_command(), bench_command(),
            clean_command(), delegate_command()};
}

}  // namespace upc::cli
