#pragma once

#include "command.hpp"

namespace upc::cli {

// perf probe's command line, for programs and libraries.
Command probe_command();

}  // namespace upc::cli
