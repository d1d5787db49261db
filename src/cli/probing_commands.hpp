// The commands that touch the kernel.
#pragma once

#include "command.hpp"

namespace upc::cli {

Command run_command();
Command drill_command();

Command add_command();
Command list_command();
Command del_command();
Command reset_command();

Command doctor_command();
Command bench_command();
Command clean_command();
Command delegate_command();

}  // namespace upc::cli
