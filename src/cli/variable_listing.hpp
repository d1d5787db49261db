#pragma once

#include <span>
#include <string>
#include <vector>

#include "command.hpp"
#include "uprobe-count/values/planner.hpp"

namespace upc::cli {

// The variables at one copy of a probe point's code.
struct VariableListing {
    std::string name;
    std::string function;  // that holds the code
    model::LinkAddress address;
    bool is_inlined = false;
    std::vector<values::VariableSummary> variables;
};

Result<std::vector<VariableListing>> list_variables(resolve::Binary& binary,
                                                    const std::string& point,
                                                    const values::Options& options,
                                                    bool with_globals);
std::string format_places(std::span<const VariableListing> listings);

Command vars_command();

}  // namespace upc::cli
