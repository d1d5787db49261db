// Gives each target of a call through a pointer a row of its own.
#pragma once

#include <memory>

#include "uprobe-count/model/part.hpp"
#include "uprobe-count/recording/events.hpp"

namespace upc::stacks {

// For a part's writer, which shows it each record before any reader can get that. So the rows are
// in the plan, and readers need neither the binaries nor the processes.
class TargetNamer {
public:
    // The part must outlive it.
    explicit TargetNamer(model::Part& part);
    TargetNamer(const TargetNamer&) = delete;
    TargetNamer& operator=(const TargetNamer&) = delete;
    ~TargetNamer();

    // Call it after the part has gained generations.
    void update();
    // Whether it changed the plan.
    bool note(const recording::EventRecord& record);

private:
    struct Contents;
    std::unique_ptr<Contents> contents_;
};

}  // namespace upc::stacks
