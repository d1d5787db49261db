#include "cost_controller.hpp"

#include <sys/timerfd.h>

#include <algorithm>
#include <numeric>

#include "uprobe-count/install/installation.hpp"
#include "uprobe-count/process/namespaces.hpp"

namespace upc::runs {
namespace {

// While records come, the learner sees them this soon: a hot function's calls from a new caller go
// untimed until it has. A wake-up costs the reader some tens of microseconds.
constexpr std::uint64_t learning_interval_ns = 3'000'000;
constexpr std::uint64_t quiet_after_ns = 1'000'000'000;
// The kernel lists every site's counter, which for thousands takes milliseconds. That may take up
// no more than one part in this many of the reader's time.
constexpr std::uint64_t counting_share_divisor = 20;
// Each generation that is left at the end takes a grace period to disable.
constexpr std::size_t max_added_generations = 12;

}  // namespace

install::SiteGroups CostController::first_generations(const model::Plan& plan,
                                                      const Settings& settings) {
    install::ActionTest may_retire;
    if (settings.learner)
        may_retire = std::bind_front(&plan::ExitLearner::may_retire, settings.learner);
    return install::first_generations(plan, settings.budget_percent.has_value(), may_retire);
}

CostController::CostController(const install::Session& session, model::Part& part,
                               Settings settings, std::function<Result<>()> publish,
                               std::function<void()> drain)
    : session_(&session),
      part_(&part),
      settings_(std::move(settings)),
      drain_(std::move(drain)),
      reviser_(
          session, part,
          [this, publish = std::move(publish)] {
              update();
              return publish();
          },
          drain_),
      meter_(part, settings_.budget_percent, process::kernel_now_ns()),
      targets_(part),
      timer_(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)),
      first_generations_(part.generations.size()),
      has_filters_(std::ranges::any_of(
          part.plan.sites, [](const model::Site& site) { return !site.kernel_filter.empty(); })) {
    update();
}

void CostController::update() {
    tags_.clear();
    for (const model::Generation& generation : part_->generations) {
        for (const model::SiteIndex site : generation.sites) {
            tags_.push_back({site, !generation.disabled_ns});
        }
    }
    counted_hits_.resize(part_->plan.sites.size());
    meter_.update();
    targets_.update();
    if (settings_.learner) settings_.learner->update(*part_);
}

void CostController::count_record(std::uint32_t cpu, const recording::EventRecord& record) {
    const std::uint64_t number = record.tag().value_or(UINT64_MAX);
    if (number >= tags_.size()) return;
    const auto [site, is_enabled] = tags_[number];
    ++counted_hits_[site];
    last_record_ns_ = record.time_ns;
    has_new_rows_ |= targets_.note(record);
    if (settings_.learner) settings_.learner->count(site, record);
    // Its successor may have recorded the same hit.
    is_enabled ? meter_.count_hits(cpu, site, 1) : meter_.count_late_hit(cpu, site);
}

void CostController::count_losses(std::uint32_t cpu, const recording::PageBatch& batch) {
    if (std::ranges::any_of(batch.records, &recording::RecordPlace::is_gap))
        lossy_cpus_.insert(cpu);
}

Result<> CostController::publish_new_rows() {
    return std::exchange(has_new_rows_, false) ? reviser_.publish() : Result<>();
}

void CostController::count_unrecorded_hits() {
    if (has_filters_ && settings_.budget_percent) {
        const std::uint64_t start_ns = process::kernel_now_ns();
        const Result<std::vector<std::uint64_t>> hits = install::read_site_hits(*session_, *part_);
        next_review_ns_ = start_ns + counting_share_divisor * (process::kernel_now_ns() - start_ns);
        drain_();
        for (model::SiteIndex site = 0; hits && site < hits->size(); ++site) {
            const std::uint64_t all = (*hits)[site];
            if (part_->plan.sites[site].kernel_filter.empty() || all <= counted_hits_[site])
                continue;
            meter_.count_filtered_hits(site, all - std::exchange(counted_hits_[site], all));
        }
    }
    if (lossy_cpus_.empty()) return;
    const std::uint64_t lost = std::max(session_->instance().lost_events(), counted_losses_);
    const std::uint64_t recent = lost - std::exchange(counted_losses_, lost);
    for (const std::uint32_t cpu : lossy_cpus_)
        meter_.count_lost_hits(cpu, recent / lossy_cpus_.size());
    lossy_cpus_.clear();
}

void CostController::find_needed_sites() {
    install::ActionTest is_wanted;
    if (settings_.learner)
        is_wanted = std::bind_front(&plan::ExitLearner::wants, settings_.learner);
    needed_ = install::needed_sites(*part_, is_wanted);
    outdated_ = install::outdated_generations(*part_, needed_);
}

Result<> CostController::enable_needed_sites() {
    update();
    find_needed_sites();
    const Result<> enabled = reviser_.enable_missing(needed_);
    find_needed_sites();
    return enabled;
}

Result<> CostController::learn() {
    if (!settings_.learner || !settings_.learner->review(*part_, process::kernel_now_ns()))
        return {};
    const Result<> enabled = enable_needed_sites();
    if (enabled) return {};
    settings_.learner.reset();
    find_needed_sites();
    return enabled.take_error().note("so the probes of hot functions stay where they are");
}

Result<> CostController::edit() {
    const plan::Circumstances now{process::kernel_now_ns(), outdated_.empty() || !may_replace_,
                                  meter_.debt_ns()};
    const model::RowIndex first_row = part_->plan.rows.size();
    if (!settings_.editor || !settings_.editor->review(*part_, now)) return {};
    const Result<> enabled = enable_needed_sites();
    if (enabled) return {};
    settings_.editor.reset();
    std::vector<model::RowIndex> added(part_->plan.rows.size() - first_row);
    std::iota(added.begin(), added.end(), first_row);
    (void)reviser_.mark_stopped(added, "its probes could not be put in");
    find_needed_sites();
    return enabled.take_error().note("so no further calls are probed");
}

Result<> CostController::keep_to_budget() {
    if (process::kernel_now_ns() < next_review_ns_ || !meter_.is_due(process::kernel_now_ns())) {
        return {};
    }
    count_unrecorded_hits();
    const std::vector<model::RowIndex> rows = meter_.review(process::kernel_now_ns());
    if (rows.empty()) return {};
    if (!is_removing()) part_->removals.push_back({process::kernel_now_ns()});
    TRY(reviser_.mark_stopped(rows, "over the overhead budget"));
    find_needed_sites();
    return {};
}

// The one whose needless sites cost most or, if none is outdated and there are many, the smallest
// two.
std::vector<std::size_t> CostController::generations_to_replace() const {
    const std::vector<model::Generation>& all = part_->generations;
    const auto waste_ns = [&](std::size_t index) {
        double sum_ns = 0;
        for (const model::SiteIndex site : all[index].sites) {
            if (!needed_[site]) sum_ns += meter_.recent_cost_ns(site);
        }
        return sum_ns;
    };
    if (!outdated_.empty()) return {std::ranges::max(outdated_, {}, waste_ns)};
    if (all.size() <= first_generations_ + max_added_generations) return {};
    std::vector<std::size_t> enabled;
    for (std::size_t index = 1; index < all.size(); ++index) {
        if (!all[index].disabled_ns) enabled.push_back(index);
    }
    if (enabled.size() < first_generations_ + max_added_generations) return {};
    std::ranges::sort(enabled, {}, [&](std::size_t index) { return all[index].sites.size(); });
    return {enabled[0], enabled[1]};
}

Result<> CostController::replace_a_generation() {
    const std::vector<std::size_t> generations = generations_to_replace();
    if (generations.empty() || !may_replace_) return {};
    const Result<> replaced = reviser_.replace(generations, needed_);
    find_needed_sites();
    may_replace_ = static_cast<bool>(replaced);
    if (replaced) return {};
    return replaced.take_error().note("so probes that are no longer needed go on costing time");
}

// Setting it also makes it unreadable again.
void CostController::set_timer() const {
    itimerspec delay = {};
    if (may_replace_ && !outdated_.empty()) {
        delay.it_value.tv_nsec = 1;
    } else if (settings_.learner && settings_.learner->is_attentive() &&
               process::kernel_now_ns() < last_record_ns_ + quiet_after_ns) {
        delay.it_value.tv_nsec = learning_interval_ns;
    } else if (settings_.editor) {
        delay.it_value.tv_nsec = static_cast<long>(settings_.editor->interval_ns());
    }
    ::timerfd_settime(timer_.get(), 0, &delay, nullptr);
}

Result<> CostController::step() {
    Result<> outcome = keep_to_budget();
    if (outcome) outcome = learn();
    if (outcome) outcome = edit();
    if (outcome) outcome = replace_a_generation();
    if (is_removing() && (outdated_.empty() || !may_replace_)) {
        part_->removals.back().end_ns = process::kernel_now_ns();
        if (outcome) outcome = reviser_.publish();
    }
    set_timer();
    return outcome;
}

Result<> CostController::stop(std::span<const model::RowIndex> rows, const std::string& reason) {
    TRY(reviser_.mark_stopped(rows, reason));
    find_needed_sites();
    const Result<> replaced = reviser_.replace(std::vector(outdated_), needed_);
    find_needed_sites();
    return replaced;
}

}  // namespace upc::runs
