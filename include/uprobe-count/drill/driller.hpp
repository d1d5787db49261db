// Follows the time of a function down through its callees, while the program runs.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "uprobe-count/drill/finding.hpp"
#include "uprobe-count/pairing/pipeline.hpp"
#include "uprobe-count/plan/call_planner.hpp"

namespace upc::drill {

// It is the editor of a plan that begins with one function and its calls.
class Driller final : public plan::PlanEditor {
public:
    // Fails unless the plan is of that kind. `pids` are the processes that were already running.
    static Result<std::shared_ptr<Driller>> create(const model::Plan& plan,
                                                   std::shared_ptr<plan::CallPlanner> planner,
                                                   std::vector<std::int32_t> pids);
    ~Driller() override;

    // The one sink of the run's pipeline, which use() must be given before the first record.
    pairing::CallSink& sink();
    void use(pairing::Pipeline& pipeline);

    [[nodiscard]] std::uint64_t interval_ns() const override;
    bool review(model::Part& part, const plan::Circumstances& now) override;

    [[nodiscard]] bool has_answer() const;
    // The answer, or how far it got. Call it once, when the run has ended.
    Finding conclude();

private:
    struct Contents;
    explicit Driller(std::unique_ptr<Contents> contents);
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::drill
