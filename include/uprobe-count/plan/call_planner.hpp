// Adds the calls of more functions to a plan whose probes are in.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "uprobe-count/plan/growth.hpp"
#include "uprobe-count/resolve/binary.hpp"

namespace upc::plan {

class CallRowPlanner;

// If a function fails, the plan has gained no row and no site.
class CallPlanner {
public:
    // For the planner.
    void adopt(std::uint32_t binary, std::shared_ptr<CallRowPlanner> rows);

    // Null once the file has changed, so that its code can no longer be read.
    [[nodiscard]] resolve::Binary* binary(std::uint32_t index) const;

    // Appends rows for the calls that the row's callee makes, unless the plan has them. The callee
    // begins at `functions` of `binary`.
    Result<> add_calls(model::Plan& plan, model::RowIndex row, std::uint32_t binary,
                       std::span<const model::LinkAddress> functions, std::uint32_t levels);
    // Appends a row that is hit on each round of the functions' loops. Fails if they have none.
    Result<> add_loops(model::Plan& plan, std::uint32_t binary,
                       std::span<const model::LinkAddress> functions);

private:
    Result<CallRowPlanner*> look_again(const model::Plan& plan, std::uint32_t binary);

    std::map<std::uint32_t, std::shared_ptr<CallRowPlanner>> files_;
};

// A nested call counts only inside a probed one, so it is missed whenever that is. Gives whether
// any row has changed.
bool mark_rows_beneath_partial_ones(model::Plan& plan);

// Probes the levels of --callees that lie behind pointers, as their targets are seen.
std::shared_ptr<PlanEditor> follow_pointers(std::shared_ptr<CallPlanner> planner);

}  // namespace upc::plan
