#pragma once

#include <span>
#include <string>
#include <vector>

#include "binary_options.hpp"
#include "command.hpp"
#include "uprobe-count/plan/planner.hpp"
#include "wrapper_options.hpp"

namespace upc::cli {

// The options and operands that say what to probe: BINARY PROBE... [-x BINARY PROBE...]...
struct ProbeOptions {
    BinaryOptions binary;
    std::vector<std::string> spans;
    std::vector<std::string> excluded;
    bool inlines = false;
    bool no_inlines = false;
    bool count_only = false;
    std::string exits;
    std::string filter;
    std::string btf_file;
    std::string string_limit;
    bool callers = false;
    std::string stack_depth;
    std::string stack_bytes;
    WrapperOptions wrappers;
    std::string callees;
    // Only `drill` sets these.
    bool drills = false;
    std::vector<std::string> into;

    // The options point into this object, which must not move afterwards.
    void declare(std::vector<Option>& options);
    // Reads the files of -f. Leaves the hosts unknown.
    [[nodiscard]] Result<plan::Request> request(std::span<const Operand> operands) const;
};

}  // namespace upc::cli
