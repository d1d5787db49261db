#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "exits.hpp"
#include "row_requests.hpp"
#include "uprobe-count/code/references.hpp"
#include "uprobe-count/plan/planner.hpp"

namespace upc::plan {

// One site just after each instruction that calls a function.
struct ReturnPoints {
    std::vector<CandidateSite> candidates;
    bool may_have_other_callers = false;  // in other files; only under ExitPolicy::in_callers
};

class ReturnPointFinder {
public:
    ReturnPointFinder(const resolve::Binary& binary, Bodies& bodies, const Request& request,
                      const RowRequests& requests);

    // Nothing unless they see every call, and promise to cost less than `exits`. `needs` hold right
    // after the return.
    std::optional<ReturnPoints> instead_of(const Exits& exits, const Route& route,
                                           const FetchNeeds& needs);

private:
    [[nodiscard]] bool is_only_called(const Route& route, const code::References& references);
    [[nodiscard]] bool is_run_into(LinkAddress function);
    [[nodiscard]] bool add_candidate_after(LinkAddress return_point, const FetchNeeds& needs,
                                           std::vector<CandidateSite>& candidates);
    [[nodiscard]] bool has_hits(const Body& body) const;

    const resolve::Binary& binary_;
    Bodies& bodies_;
    bool trusts_exports_;
    bool is_possible_;
    std::vector<LinkAddress> functions_;
    std::vector<LinkAddress> hits_;  // of lines, inlined copies and the like; sorted
    std::size_t added_sites_ = 0;
    code::ReferenceIndex::ByFunction references_;  // found on first need
};

}  // namespace upc::plan
