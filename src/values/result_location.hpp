#pragma once

#include <optional>
#include <vector>

#include "function.hpp"
#include "uprobe-count/code/result_address.hpp"
#include "uprobe-count/model/location.hpp"

namespace upc::values {

struct ResultLocation {
    model::Location location;
    std::vector<code::ResultHolder> holders;  // as Readings::result_holders describes
};

// For a result that the function writes to where its caller says. Nothing if the code does not show
// which register brings that address.
std::optional<code::ResultAddress> find_result_address(Program& program,
                                                       const CompiledFunction& function,
                                                       machine::RegisterSet parameter_registers);
ResultLocation behind_result_address(Program& program, model::LinkAddress function,
                                     code::ResultAddress address);

}  // namespace upc::values
