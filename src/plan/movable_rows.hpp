// What the planner leaves to the ExitLearner.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "importers.hpp"
#include "return_points.hpp"

namespace upc::plan {

// A function whose calls end at exit sites, and what those read.
struct MovableFunction {
    LinkAddress address;
    std::vector<model::Fetch> fetches;  // as at its return instruction
    std::vector<model::ActionValue> values;
};

// Its entries record their return addresses.
struct MovableRow {
    model::RowIndex index = 0;
    std::vector<MovableFunction> functions;
};

// Those of one binary. Each member refers to those above it.
struct MovableRows {
    std::shared_ptr<resolve::Binary> binary;
    std::shared_ptr<Bodies> bodies;
    std::unique_ptr<ReturnPointFinder> callers;
    std::optional<Importers> importers;
    std::vector<MovableRow> rows;
};

}  // namespace upc::plan
