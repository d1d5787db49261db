// Moves the exit probes of hot functions to their callers while the program runs.
#pragma once

#include <cstdint>
#include <memory>

#include "uprobe-count/model/part.hpp"
#include "uprobe-count/recording/events.hpp"

namespace upc::plan {

struct MovableRows;

// It only changes the plan, and says which of its actions are wanted. Whoever owns the probes must
// enable the sites that became wanted before disabling any others.
class ExitLearner {
public:
    ExitLearner();
    ExitLearner(const ExitLearner&) = delete;
    ExitLearner& operator=(const ExitLearner&) = delete;
    ~ExitLearner();

    // For the planner: the rows of the binary that it will next append to the plan.
    void adopt(MovableRows rows, const model::Plan& plan);

    // Whether the action is an exit that it may come to do without.
    [[nodiscard]] bool may_retire(const model::Site& site, const model::Action& action) const;
    [[nodiscard]] bool wants(const model::Site& site, const model::Action& action) const;

    // Call it before the first record, and after anybody has added to the plan.
    void update(const model::Part& part);
    void count(model::SiteIndex site, const recording::EventRecord& record);
    // Whether it changed the part, or what it wants.
    bool review(model::Part& part, std::uint64_t now_ns);
    // Whether it wants records soon: exits are getting hot, or new callers would go untimed.
    [[nodiscard]] bool is_attentive() const;

private:
    struct Contents;
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::plan
