#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "evidence.hpp"
#include "movable_rows.hpp"
#include "return_points.hpp"
#include "row_requests.hpp"
#include "site_table.hpp"
#include "uprobe-count/filter/condition.hpp"
#include "uprobe-count/plan/planner.hpp"

namespace upc::plan {

// Decides, for the functions of one binary, whether the evidence allows `r:`.
class ReturnProbePolicy {
public:
    ReturnProbePolicy(const resolve::Binary& binary, Bodies& bodies, const Request& request);

    void note_probed(LinkAddress function) { functions_.note_probed(function); }
    // Why not, or empty. What the user demanded is not considered.
    std::string unsafe_reason(LinkAddress function);
    // The function's `ret`s are probed for a caller that jumps to it, so its own calls end there
    // too.
    void require_exit_sites(LinkAddress function) { tail_targets_.insert(function); }

private:
    const HostEvidence& hosts();

    const resolve::Binary& binary_;
    const Request& request_;
    FunctionEvidence functions_;
    std::optional<HostEvidence> hosts_;  // examined only if some function could have an r:
    std::set<LinkAddress> tail_targets_;
};

bool is_go_code(const resolve::Binary& binary, LinkAddress function);

// "2 instructions after the first instruction, emulated"
std::string describe_site(const machine::Machine& machine, const CandidateSite& candidate,
                          std::string_view wanted, bool is_earlier = false);

// What the rows of one binary are planned with.
struct Context {
    const Request& request;
    resolve::Binary& binary;
    values::Planner& values;
    const filter::Condition* filter;  // may be null
    Bodies& bodies;
    ReturnProbePolicy& return_probes;
    ReturnPointFinder& return_points;
    std::vector<Diagnostic>& warnings;

    [[nodiscard]] const Code& code() const { return bodies.code(); }
    // Go code that keeps the running goroutine in a register.
    [[nodiscard]] bool is_go_function(LinkAddress function) const;
    [[nodiscard]] std::string describe(const CandidateSite& candidate, std::string_view wanted,
                                       bool is_earlier = false) const {
        return describe_site(binary.machine(), candidate, wanted, is_earlier);
    }

    const bool has_go_register_abi = binary.has_go_register_abi();
};

// One row as it takes shape. Nothing of it reaches the plan unless it succeeds.
struct RowDraft {
    const RowRequest& request;
    model::RowIndex index = 0;
    model::Row row;
    std::vector<PlannedAction> placements;
    std::vector<values::Reading> readings;      // of all places
    std::vector<MovableFunction> at_own_exits;  // the places whose calls end at exit sites
    bool has_expensive_exits = false;

    // Gives the readings their keys in the row, and keeps them for the checks across places.
    std::vector<model::ActionValue> keep(const values::Readings& found);
    PlannedAction& place(model::Action::Kind kind, CandidateSite candidate, std::string reason);
    void note(std::string text);
};

// Gives an entry or a hit what the request wants of all of them: callers, the goroutine's number
// and the filter.
// The kernel may filter only where a dropped record cannot make a later one pair wrongly.
void complete_start(Context& context, PlannedAction& start, const values::Readings& readings,
                    bool may_filter);

constexpr std::string_view after_effect_note =
    "the probe sits after an instruction that cannot be probed, so values in memory are read after "
    "that has taken effect";

// These fail with the reason why the place cannot be probed.
Result<> plan_function(Context& context, RowDraft& draft, const resolve::Place& place);
Result<> plan_hit(Context& context, RowDraft& draft, const resolve::Place& place);

}  // namespace upc::plan
