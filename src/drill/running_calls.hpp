// Has the pipeline take up the calls that began before their probes went in.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>

#include "stack_image.hpp"
#include "stage.hpp"
#include "uprobe-count/plan/call_planner.hpp"

namespace upc::drill {

class RunningCalls {
public:
    RunningCalls(plan::CallPlanner& planner, pairing::Pipeline& pipeline, RowMeter& meter)
        : planner_(planner), pipeline_(pipeline), meter_(meter) {}

    // Seeks the first stage's own function in the processes' stacks. Gives whether it was there.
    bool find_function(const model::Plan& plan, const Stage& first, model::RowIndex row,
                       const std::set<std::int32_t>& pids, std::uint64_t now_ns);

    // Finds out what the blind calls of the stage's function are doing. It takes a few reviews, in
    // each of which all of the plan's probes must be in. Gives whether it added to the plan.
    bool look_into(model::Plan& plan, const Stage& stage, std::span<const BlindCall> calls,
                   std::uint64_t now_ns);
    // The row that it wants meanwhile.
    [[nodiscard]] std::optional<model::RowIndex> loops() const { return loops_; }
    // For a new stage.
    void restart(std::uint64_t now_ns);

private:
    void adopt_call(model::Plan& plan, const Stage& stage, const BlindCall& caller,
                    const StackImage& image, std::uint64_t now_ns);
    model::RowIndex row_of_target(model::Plan& plan, model::RowIndex row, LinkAddress callee) const;

    plan::CallPlanner& planner_;
    pairing::Pipeline& pipeline_;
    RowMeter& meter_;
    std::optional<model::RowIndex> loops_;
    std::optional<std::uint64_t> loops_since_ns_;
    std::uint64_t next_look_ns_ = 0;
    std::uint64_t next_search_ns_ = 0;
    std::uint64_t search_interval_ns_ = 0;
};

}  // namespace upc::drill
