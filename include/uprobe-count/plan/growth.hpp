#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "uprobe-count/base/result.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::plan {

// Adds sites to a plan whose probes are in. Their binaries and rows are the plan's.
//
// Two sites on one instruction would make two records of a hit, in an order that depends on when
// each was last enabled. So where the plan has a site already, the new one takes its fields and
// actions too, and replaces it. If the kernel could not record that much, the plan stays as it was.
Result<> add_sites(model::Plan& plan, std::vector<model::Site> sites);

// A row that was stopped never counts again. This appends a copy of each of these, with the same
// actions, and makes each index that of the copy.
Result<> repeat_rows(model::Plan& plan, std::span<model::RowIndex* const> rows);

struct Circumstances {
    std::uint64_t time_ns = 0;
    bool is_settled = true;  // the kernel has no probe that is not needed
    double debt_ns = 0;      // how much more than their budget the probes have cost so far
};

// Changes what a run measures while it goes on. Whoever owns the probes makes them follow.
class PlanEditor {
public:
    PlanEditor() = default;
    PlanEditor(const PlanEditor&) = delete;
    PlanEditor& operator=(const PlanEditor&) = delete;
    virtual ~PlanEditor() = default;

    // How soon it wants the next review.
    [[nodiscard]] virtual std::uint64_t interval_ns() const = 0;
    // It may add rows and sites, and stop rows. Gives whether it changed the part.
    virtual bool review(model::Part& part, const Circumstances& now) = 0;
};

}  // namespace upc::plan
