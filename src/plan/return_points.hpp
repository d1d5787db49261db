#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "exits.hpp"
#include "return_sites.hpp"
#include "row_requests.hpp"
#include "uprobe-count/code/references.hpp"
#include "uprobe-count/plan/planner.hpp"

namespace upc::plan {

// Sites just after the instructions that call a function.
struct ReturnPoints {
    std::vector<ReturnSites> found;
    bool may_have_other_callers = false;  // whose calls these do not end
};

// Knows who calls the functions of one binary. `fetches` hold at the function's return.
class ReturnPointFinder {
public:
    ReturnPointFinder(const resolve::Binary& binary, Bodies& bodies, const Request& request,
                      const RowRequests& requests);

    // Whether calls can be seen to end in their callers at all.
    [[nodiscard]] bool is_possible() const { return is_possible_; }

    // Nothing unless they see every call, and promise to cost less than `exits`.
    std::optional<ReturnPoints> instead_of(const Exits& exits, const Route& route,
                                           const std::vector<model::Fetch>& fetches);
    // Those of the function's direct calls that nothing else reaches, which cost nothing until they
    // are used. None if there are too many.
    std::vector<ReturnSites> of_direct_calls(LinkAddress function,
                                             const std::vector<model::Fetch>& fetches);
    // For a call of one of `functions` that returns to the address, however it got there.
    std::optional<ReturnSites> at(LinkAddress return_point, std::span<const LinkAddress> functions,
                                  const std::vector<model::Fetch>& fetches) const;

    // Whether direct calls in this file are the only ways into the route's function.
    [[nodiscard]] bool is_only_called(const Route& route);
    // The route's tail targets that also run for calls which nobody asked to time.
    std::set<LinkAddress> shared_targets(const Route& route);
    // Whether a line, an inlined copy or the like is probed in it.
    [[nodiscard]] bool has_hits(const Body& body) const;

private:
    const code::References& references_to(LinkAddress function);
    [[nodiscard]] bool is_jumped_to_only_from(LinkAddress function,
                                              std::span<const Route::Stage> stages);
    [[nodiscard]] bool is_run_into(LinkAddress function);

    const resolve::Binary& binary_;
    Bodies& bodies_;
    bool trusts_exports_;
    bool is_possible_;
    bool knows_all_probes_;               // no later `add` puts more into the callers
    std::vector<LinkAddress> functions_;  // sorted
    std::vector<LinkAddress> hits_;       // of lines, inlined copies and the like; sorted
    std::size_t added_sites_ = 0;
    code::ReferenceIndex::ByFunction references_;  // found on first need
};

}  // namespace upc::plan
