// Asking another program for what would otherwise take loading the host's modules into this
// process, which a static build cannot do.
#pragma once

#include <string>
#include <vector>

#include "uprobe-count/base/result.hpp"

namespace upc {

// There is no exit status, since the kernel throws that away where SIGCHLD is ignored.
struct HelperOutput {
    std::string answer;     // its stdout
    std::string complaint;  // its stderr
};

// Runs a program from PATH to its end, with nothing to read. The error is ENOENT if there is none.
Result<HelperOutput> run_helper(std::vector<std::string> words);

}  // namespace upc
