// The stages of a drill, from the function that was named down to the one that is being measured.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "stage.hpp"
#include "uprobe-count/plan/call_planner.hpp"

namespace upc::drill {

class Descent {
public:
    Descent(std::shared_ptr<plan::CallPlanner> planner, const model::Plan& plan,
            model::RowIndex root);

    [[nodiscard]] plan::CallPlanner& planner() const { return *planner_; }
    // The rows whose calls are those of a stage's function, with their targets' rows.
    [[nodiscard]] bool enters(std::size_t stage, model::RowIndex row,
                              const model::Plan& plan) const;
    void add(const Interval& interval, const model::Plan& plan, bool is_steady);

    // Goes down, or back up, if what was measured calls for it. True once there is no further to
    // go.
    bool decide(const model::Plan& plan, std::uint64_t now_ns);
    // Gives the last stage its probes. Those that the plan has had before are stopped.
    void plan_last_stage(model::Plan& plan, std::uint64_t now_ns);
    [[nodiscard]] Finding finding(const model::Plan& plan) const;

    model::RowIndex root_row;  // the latest
    Spent root_calls;
    std::vector<Stage> stages;

private:
    void descend(const Share& winner, const model::Plan& plan);
    void place_in_library(Stage& stage, const model::CallEdge& edge, const model::Plan& plan) const;
    void return_to(std::size_t stage, std::uint64_t patience_ns);
    bool take_back_wrong_turn(double tolerance, std::uint64_t now_ns);
    [[nodiscard]] bool may_be_passing_phase(std::uint64_t now_ns) const;
    void note_rows(const model::Plan& plan, std::size_t first);
    void find_probes(Stage& stage, const model::Plan& plan) const;

    std::shared_ptr<plan::CallPlanner> planner_;
    // The first rows of each function's calls, by binary and name.
    std::map<std::pair<std::uint32_t, std::string>, std::vector<model::RowIndex>> call_rows_;
    std::uint64_t began_ns_ = 0;
    std::uint32_t wrong_turns_ = 0;
};

}  // namespace upc::drill
