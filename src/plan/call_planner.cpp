#include "uprobe-count/plan/call_planner.hpp"

#include "call_rows.hpp"
#include "context.hpp"
#include "uprobe-count/model/call_rows.hpp"

namespace upc::plan {
namespace {

// The rows from `first_row` on are new, and go again if their sites cannot be added.
Result<> grow(model::Plan& plan, std::size_t first_row, std::uint32_t binary, SiteBuilder& builder,
              Result<> outcome) {
    for (model::Row& row : std::span(plan.rows).subspan(first_row)) row.binary = binary;
    if (outcome) outcome = add_built_sites(plan, binary, builder);
    if (!outcome) plan.rows.resize(first_row);
    return outcome;
}

class PointerFollower final : public PlanEditor {
public:
    explicit PointerFollower(std::shared_ptr<CallPlanner> planner) : planner_(std::move(planner)) {}

    // A target's own calls are missed until then.
    [[nodiscard]] std::uint64_t interval_ns() const override { return 5'000'000; }

    bool review(model::Part& part, const Circumstances& /*now*/) override {
        if (next_row_ == part.plan.rows.size()) return false;
        bool has_changed = false;
        for (; next_row_ < part.plan.rows.size(); ++next_row_) {
            const std::optional<model::CallEdge>& edge = part.plan.rows[next_row_].call;
            if (!edge || edge->levels_below == 0 || edge->callees.empty() || !edge->library.empty())
                continue;
            follow(part.plan, model::CallEdge(*edge));
            has_changed = true;
        }
        return mark_rows_beneath_partial_ones(part.plan) || has_changed;
    }

private:
    void follow(model::Plan& plan, const model::CallEdge& edge) {
        const std::size_t first = plan.rows.size();
        const Result<> added = planner_->add_calls(plan, next_row_, plan.rows[next_row_].binary,
                                                   edge.callees, edge.levels_below);
        if (!added) {
            plan.skipped.push_back({"the calls that " + edge.to + " makes", added.error().message});
        }
        for (model::Row& row : std::span(plan.rows).subspan(first)) {
            row.is_partial = true;
            row.notes.emplace_back(
                "probed only once a pointer was seen to lead there, so the first calls are "
                "missing");
        }
    }

    std::shared_ptr<CallPlanner> planner_;
    model::RowIndex next_row_ = 0;
};

}  // namespace

void CallPlanner::adopt(std::uint32_t binary, std::shared_ptr<CallRowPlanner> rows) {
    files_[binary] = std::move(rows);
}

resolve::Binary* CallPlanner::binary(std::uint32_t index) const {
    resolve::Binary& binary = files_.at(index)->binary();
    return binary.file().is_unchanged() ? &binary : nullptr;
}

Result<CallRowPlanner*> CallPlanner::look_again(const model::Plan& plan, std::uint32_t index) {
    if (binary(index) == nullptr) return error("{} has changed", plan.binaries[index].path);
    CallRowPlanner& file = *files_.at(index);
    file.bodies().look_again(file.binary(), probed_identity(plan.binaries[index]));
    return &file;
}

Result<> CallPlanner::add_calls(model::Plan& plan, model::RowIndex row, std::uint32_t binary,
                                std::span<const LinkAddress> functions, std::uint32_t levels) {
    TRY_ASSIGN(CallRowPlanner* const file, look_again(plan, binary));
    std::vector<Caller> callers;
    for (const LinkAddress function : functions) {
        TRY(file->bodies().at(function));
        callers.push_back({function, plan.rows[row].call->to, plan.rows[row].definition, levels});
    }
    const std::size_t first_row = plan.rows.size();
    SiteBuilder builder(file->binary(), file->binary().code());
    return grow(plan, first_row, binary, builder, file->add(std::move(callers), plan, builder));
}

Result<> CallPlanner::add_loops(model::Plan& plan, std::uint32_t binary,
                                std::span<const LinkAddress> functions) {
    TRY_ASSIGN(CallRowPlanner* const file, look_again(plan, binary));
    const auto row = static_cast<model::RowIndex>(plan.rows.size());
    SiteBuilder builder(file->binary(), file->binary().code());
    for (const LinkAddress function : functions) {
        TRY_ASSIGN(const std::shared_ptr<const Body> body, file->bodies().at(function));
        const bool is_go =
            is_go_code(file->binary(), function) && file->binary().has_go_register_abi();
        // Every loop has a jump that leads backward, or a switch.
        for (NodeIndex index = 0; index < body->nodes.size(); ++index) {
            const Node& node = body->nodes[index];
            if (!node.is_switch && node.taken.value_or(index + 1) > index) continue;
            for (CandidateSite& site : cover_backward(*body, index, {}, std::nullopt)) {
                // Only so that the goroutine is recorded.
                site.needs.frame = FrameAccess::at_entry(*body->machine);
                builder.add({.candidate = site,
                             .action = {.row = row, .reason = "a round of a loop"},
                             .has_frame = is_go,
                             .is_go = is_go});
            }
        }
    }
    if (builder.size() == 0) return error("it has no loop");
    plan.rows.push_back({.name = "loops of " + file->binary().function_name(functions.front()),
                         .kind = model::Row::Kind::instruction});
    return grow(plan, row, binary, builder, {});
}

bool mark_rows_beneath_partial_ones(model::Plan& plan) {
    std::set<model::RowIndex> partial;
    for (model::RowIndex row = 0; row < plan.rows.size(); ++row) {
        if (plan.rows[row].is_partial) partial.insert(row);
    }
    const std::set<model::RowIndex> beneath = model::rows_beneath(plan, partial);
    for (const model::RowIndex row : beneath) {
        plan.rows[row].is_partial = true;
        plan.rows[row].notes.emplace_back("some of the calls that lead to it were not seen");
    }
    return !beneath.empty();
}

std::shared_ptr<PlanEditor> follow_pointers(std::shared_ptr<CallPlanner> planner) {
    return std::make_shared<PointerFollower>(std::move(planner));
}

}  // namespace upc::plan
