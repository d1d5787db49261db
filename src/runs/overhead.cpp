#include "overhead.hpp"

#include <algorithm>
#include <numeric>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/install/packing.hpp"

namespace upc::runs {
namespace {

// Shorter windows mistake bursts for load; longer ones let a hot probe run on.
constexpr std::uint64_t window_ns = 50'000'000;
// The costs are estimates, and may add up to more than the time that has passed.
constexpr double max_cost_share = 0.95;
// So beside a very hot probe the program's own work is not known, and a budget that is a share of
// it would take every other row too. This much of what is dropped may turn out to have been work.
constexpr double cost_error = 0.25;

// Below a twentieth, an error in the probes' cost matters little, and sampling that cost would
// add more than a tenth to it.
constexpr std::uint64_t busy_share_divisor = 20;
constexpr std::uint64_t min_busy_window_ns = 1'000'000;

// Where they could not be measured.
constexpr model::Calibration usual_costs = {.costs = {{{500, 500}, {500, 9500}, {500, 500}}}};

// A warning needs a slowdown that a user would notice, and would mind.
constexpr double bad_overhead = 0.5;
constexpr double noticeable_ns = 250e6;
constexpr std::size_t max_rows_named = 5;
constexpr double share_to_name = 0.9;

}  // namespace

OverheadMeter::OverheadMeter(const model::Part& part, std::optional<double> budget_percent,
                             std::uint64_t now_ns)
    : part_(&part), busy_window_start_ns_(now_ns), window_start_ns_(now_ns) {
    if (budget_percent) budget_ = *budget_percent / 100;
    update();
}

void OverheadMeter::update() {
    const model::Calibration calibration = part_->calibration.value_or(usual_costs);
    for (const model::Site& site : std::span(part_->plan.sites).subspan(site_cost_ns_.size())) {
        site_cost_ns_.push_back(calibration.cost_of(site).total_ns());
    }
    for (auto* hits : {&window_hits_, &last_window_hits_, &total_hits_}) {
        hits->resize(site_cost_ns_.size());
    }
}

void OverheadMeter::count_hits(std::uint32_t cpu, model::SiteIndex site, std::uint64_t hits) {
    if (cpu >= window_cpu_ns_.size()) window_cpu_ns_.resize(cpu + 1);
    window_cpu_ns_[cpu] += hits * site_cost_ns_[site];
    if (cpu >= busy_window_cpu_ns_.size()) busy_window_cpu_ns_.resize(cpu + 1);
    busy_window_cpu_ns_[cpu] += hits * site_cost_ns_[site];
    window_hits_[site] += hits;
    total_hits_[site] += hits;
}

void OverheadMeter::count_late_hit(std::uint32_t cpu, model::SiteIndex site) {
    if (cpu >= window_late_ns_.size()) window_late_ns_.resize(cpu + 1);
    window_late_ns_[cpu] += site_cost_ns_[site];
}

double OverheadMeter::debt_ns() const {
    return budget_ ? total_cost_ns_ + total_late_ns_ - *budget_ * (total_work_ns_ - total_late_ns_)
                   : 0;
}

void OverheadMeter::count_filtered_hits(model::SiteIndex site, std::uint64_t hits) {
    window_filtered_ns_ += hits * site_cost_ns_[site];
    window_hits_[site] += hits;
    total_hits_[site] += hits;
}

void OverheadMeter::count_lost_hits(std::uint32_t cpu, std::uint64_t hits) {
    const std::uint64_t kept = std::reduce(window_hits_.begin(), window_hits_.end());
    for (model::SiteIndex site = 0; kept != 0 && site < window_hits_.size(); ++site) {
        const double share = static_cast<double>(window_hits_[site]) / static_cast<double>(kept);
        count_hits(cpu, site, static_cast<std::uint64_t>(share * static_cast<double>(hits)));
    }
}

double OverheadMeter::recent_cost_ns(model::SiteIndex site) const {
    return static_cast<double>((window_hits_[site] + last_window_hits_[site]) *
                               site_cost_ns_[site]);
}

std::optional<std::vector<std::uint32_t>> OverheadMeter::busy_cpus(std::uint64_t now_ns) {
    if (now_ns < busy_window_start_ns_ + min_busy_window_ns) return std::nullopt;
    const std::uint64_t length_ns = now_ns - std::exchange(busy_window_start_ns_, now_ns);
    std::vector<std::uint32_t> busy;
    for (std::uint32_t cpu = 0; cpu < busy_window_cpu_ns_.size(); ++cpu) {
        if (std::exchange(busy_window_cpu_ns_[cpu], 0) >= length_ns / busy_share_divisor)
            busy.push_back(cpu);
    }
    return busy;
}

bool OverheadMeter::is_due(std::uint64_t now_ns) const {
    return now_ns >= window_start_ns_ + window_ns;
}

double OverheadMeter::window_cost_ns() const {
    const std::uint64_t busiest_ns = window_cpu_ns_.empty() ? 0 : std::ranges::max(window_cpu_ns_);
    const std::size_t cpus = window_cpu_ns_.size() - std::ranges::count(window_cpu_ns_, 0);
    return static_cast<double>(busiest_ns) +
           static_cast<double>(window_filtered_ns_) /
               static_cast<double>(std::max<std::size_t>(cpus, 1));
}

std::vector<model::RowIndex> OverheadMeter::review(std::uint64_t now_ns) {
    const auto length = static_cast<double>(now_ns - window_start_ns_);
    const double cost = std::min(window_cost_ns(), length * max_cost_share);
    const double work = length - cost;
    total_cost_ns_ += cost;
    total_work_ns_ += work;
    if (!window_late_ns_.empty())
        total_late_ns_ += std::min(work, static_cast<double>(std::ranges::max(window_late_ns_)));

    std::vector<model::RowIndex> rows;
    if (budget_ && cost > *budget_ * work && total_cost_ns_ > *budget_ * total_work_ns_) {
        rows = rows_to_stop(cost, work);
    }
    restart_window(now_ns);
    return rows;
}

void OverheadMeter::restart_window(std::uint64_t now_ns) {
    window_start_ns_ = now_ns;
    window_cpu_ns_.clear();
    window_late_ns_.clear();
    window_filtered_ns_ = 0;
    window_hits_.swap(last_window_hits_);
    std::ranges::fill(window_hits_, 0);
}

std::vector<OverheadMeter::RowCost> OverheadMeter::row_costs(
    std::span<const std::uint64_t> site_hits) const {
    const std::vector<bool> live = install::live_rows(*part_);
    const auto is_live = [&](const model::Action& action) { return live[action.row]; };
    std::vector<RowCost> costs(live.size());
    for (std::size_t index = 0; index < site_hits.size(); ++index) {
        const model::Site& site = part_->plan.sites[index];
        const auto cost = static_cast<double>(site_hits[index] * site_cost_ns_[index]);
        const auto sharers = static_cast<double>(std::ranges::count_if(site.actions, is_live));
        for (const model::Action& action : site.actions) {
            if (is_live(action))
                costs[action.row] = {action.row, costs[action.row].ns + cost / sharers};
        }
    }
    std::erase_if(costs, [](const RowCost& cost) { return cost.ns <= 0; });
    std::ranges::stable_sort(costs, std::greater(), &RowCost::ns);
    return costs;
}

// The probes of rows that have stopped are on their way out, and count as dropped.
std::vector<model::RowIndex> OverheadMeter::rows_to_stop(double cost_ns, double work_ns) const {
    const auto on_all_cpus_ns = static_cast<double>(std::inner_product(
        window_hits_.begin(), window_hits_.end(), site_cost_ns_.begin(), std::uint64_t{0}));
    const double scale = cost_ns / on_all_cpus_ns;
    const std::vector<RowCost> costs = row_costs(window_hits_);
    double remaining_ns = 0;
    for (const RowCost& cost : costs) remaining_ns += scale * cost.ns;
    std::vector<model::RowIndex> rows;
    for (const RowCost& cost : costs) {
        if (remaining_ns <= *budget_ * (work_ns + cost_error * (cost_ns - remaining_ns))) break;
        rows.push_back(cost.row);
        remaining_ns -= scale * cost.ns;
    }
    return rows;
}

std::optional<Diagnostic> OverheadMeter::slowdown_warning() const {
    if (budget_ || total_cost_ns_ < std::max(noticeable_ns, bad_overhead * total_work_ns_)) {
        return std::nullopt;
    }
    Diagnostic problem = error("the probes slowed the program by half or more");
    const std::vector<RowCost> costs = row_costs(total_hits_);
    double all = 0;
    for (const RowCost& cost : costs) all += cost.ns;
    std::string exclusions;
    double named = 0;
    for (const RowCost& cost : costs) {
        if (problem.notes.size() == max_rows_named || named >= share_to_name * all) break;
        const std::string& name = part_->plan.rows[cost.row].name;
        problem.notes.push_back(
            fmt::format("{:.0f}% of their cost was for {}", 100 * cost.ns / all, name));
        exclusions += " --exclude " + shell_quote(name);
        named += cost.ns;
    }
    return std::move(problem)
        .hint("leave the hottest out:" + exclusions)
        .hint("or have them dropped as it runs: --max-overhead 10");
}

}  // namespace upc::runs
