#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "uprobe-count/plan/exits.hpp"
#include "uprobe-count/plan/planner.hpp"
#include "uprobe-count/plan/references.hpp"
#include "uprobe-count/plan/wishes.hpp"

namespace upc::plan {

// One spot just after each instruction that calls a function.
struct ReturnPoints {
    std::vector<Spot> spots;
    bool may_have_other_callers = false;  // in other files; only under ExitPolicy::in_callers
};

class ReturnPointFinder {
public:
    ReturnPointFinder(const resolve::Binary& binary, Bodies& bodies, const Request& request,
                      const Wishes& wishes);

    // Nothing unless they see every call, and promise to cost less than `exits`. `needs` hold right
    // after the return.
    std::optional<ReturnPoints> instead_of(const Exits& exits, const Route& route,
                                           const Needs& needs);

private:
    [[nodiscard]] bool is_only_called(const Route& route, const References& references);
    [[nodiscard]] bool is_run_into(LinkAddress function);
    [[nodiscard]] bool add_spot_after(LinkAddress return_point, const Needs& needs,
                                      std::vector<Spot>& spots);
    [[nodiscard]] std::vector<LinkAddress> functions_around(LinkAddress address);
    [[nodiscard]] bool has_hits(const Body& body) const;

    const resolve::Binary& binary_;
    Bodies& bodies_;
    bool trusts_exports_;
    bool is_possible_;
    std::vector<LinkAddress> functions_;
    std::vector<LinkAddress> hits_;  // of lines, inlined copies and the like; sorted
    std::size_t added_sites_ = 0;
    std::map<LinkAddress, References> references_;  // found on first need
};

}  // namespace upc::plan
