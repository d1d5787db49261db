// The probes in a caller that see one of its calls end.
#pragma once

#include <optional>
#include <vector>

#include "motion.hpp"
#include "site_table.hpp"

namespace upc::plan {

struct ReturnSites {
    model::ReturnPoint point;
    CandidateSite end;
    // On the other ways to a shared point. Without them, a call that an exception skipped would end
    // when the caller next came by.
    std::vector<CandidateSite> bypasses;
    bool bypasses_call = false;  // the first of them come before the call, and fire for each

    // The `leave` and `bypass` actions of a row, without values.
    [[nodiscard]] std::vector<PlannedAction> actions(model::RowIndex row, std::string reason) const;
};

struct ReturnRequest {
    std::vector<model::Fetch> fetches;  // as they read at the callee's return instruction
    bool has_other_callees = false;     // the call does not always begin a call of the row
    bool must_stay = false;             // the caller has probes that the end must not move past
    // Even where that takes a probe on a switch, or on the loop that padding leads into.
    bool at_any_cost = false;
};

// At an r: and in the caller, whatever the call pushed has been popped.
FetchNeeds after_return(const machine::Machine& machine, std::vector<model::Fetch> fetches);

// Nothing if the call never returns, or if some way to its return point cannot be probed.
std::optional<ReturnSites> choose_return_sites(const Body& caller, NodeIndex call,
                                               const ReturnRequest& request);

}  // namespace upc::plan
