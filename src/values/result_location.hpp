#pragma once

#include <vector>

#include "program.hpp"
#include "uprobe-count/code/result_address.hpp"
#include "uprobe-count/model/location.hpp"

namespace upc::values {

struct ResultLocation {
    model::Location location;
    std::vector<code::ResultHolder> holders;  // as Readings::result_holders describes
};

// Of a result that the function writes to where its caller says.
inline ResultLocation behind_result_address(Program& program, model::LinkAddress function,
                                            code::ResultAddress address) {
    if (address.returned_in) return {model::in_memory(model::Term::of(*address.returned_in))};
    if (address.holders.empty()) {
        address.holders = code::holders_in_callers(
            program.binary().code(), program.branches_to(function), address.passed_in);
    }
    if (address.holders.empty()) {
        return {model::missing(model::Gap::other,
                               "in memory whose address the function no longer has as it returns")};
    }
    return {model::in_memory(model::Term::of(program.machine().registers().result_address)),
            std::move(address.holders)};
}

}  // namespace upc::values
