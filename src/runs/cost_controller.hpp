// Changes a run's probes while it goes on, to keep their cost down: it drops the rows that break
// the budget, and carries out what the ExitLearner and a PlanEditor decide. It also
// gives the targets of pointers their rows.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "overhead.hpp"
#include "uprobe-count/base/file.hpp"
#include "uprobe-count/install/revision.hpp"
#include "uprobe-count/plan/exit_learner.hpp"
#include "uprobe-count/plan/growth.hpp"
#include "uprobe-count/recording/pages.hpp"
#include "uprobe-count/stacks/target_namer.hpp"

namespace upc::runs {

class CostController {
public:
    struct Settings {
        std::optional<double> budget_percent;
        std::shared_ptr<plan::ExitLearner> learner;  // may be null
        std::shared_ptr<plan::PlanEditor> editor;    // may be null
    };

    // The sites of the first generations, laid out for the changes that may follow.
    static install::SiteGroups first_generations(const model::Plan& plan, const Settings& settings);

    // `publish` and `drain` are as for install::Reviser. The session and the part must outlive it.
    CostController(const install::Session& session, model::Part& part, Settings settings,
                   std::function<Result<>()> publish, std::function<void()> drain);
    CostController(const CostController&) = delete;
    CostController& operator=(const CostController&) = delete;
    ~CostController() = default;

    [[nodiscard]] OverheadMeter& meter() { return meter_; }
    [[nodiscard]] const OverheadMeter& meter() const { return meter_; }

    // For each of the program's probe records, and then for their batch.
    void count_record(std::uint32_t cpu, const recording::EventRecord& record);
    void count_losses(std::uint32_t cpu, const recording::PageBatch& batch);
    // Before that batch is handed on.
    Result<> publish_new_rows();

    // Call it after each drain. It replaces one generation at most, so that it returns in a moment.
    // After a failure it makes no more changes of that kind.
    Result<> step();
    // Becomes readable when it wants a drain and a step sooner than usual.
    [[nodiscard]] int descriptor() const { return timer_.get(); }

    // Takes the rows' probes out before it returns.
    Result<> stop(std::span<const model::RowIndex> rows, const std::string& reason);

private:
    struct Tag {
        model::SiteIndex site = 0;
        bool is_enabled = false;
    };

    void update();
    void find_needed_sites();
    Result<> learn();
    Result<> edit();
    Result<> enable_needed_sites();
    Result<> keep_to_budget();
    void count_unrecorded_hits();
    [[nodiscard]] std::vector<std::size_t> generations_to_replace() const;
    Result<> replace_a_generation();
    void set_timer() const;
    [[nodiscard]] bool is_removing() const {
        return !part_->removals.empty() && !part_->removals.back().end_ns;
    }

    const install::Session* session_;
    model::Part* part_;
    Settings settings_;
    std::function<void()> drain_;
    install::Reviser reviser_;
    OverheadMeter meter_;
    stacks::TargetNamer targets_;
    Descriptor timer_;

    std::vector<Tag> tags_;
    std::vector<std::uint64_t> counted_hits_;  // by site, in all generations
    std::vector<bool> needed_;
    std::vector<std::size_t> outdated_;
    std::size_t first_generations_;
    bool has_filters_;
    bool may_replace_ = true;
    bool has_new_rows_ = false;
    std::set<std::uint32_t> lossy_cpus_;  // since the last review
    std::uint64_t counted_losses_ = 0;
    std::uint64_t next_review_ns_ = 0;
    std::uint64_t last_record_ns_ = 0;
};

}  // namespace upc::runs
