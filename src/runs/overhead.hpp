// What the probes cost the traced program, estimated from their hits. Makes no system calls.
//
// Time is taken in windows. In each, the program is held up by what was spent on probes on its
// busiest CPU; the rest of the window is its own work. Overhead is the first over the second.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "uprobe-count/base/diagnostic.hpp"
#include "uprobe-count/model/part.hpp"

namespace upc::runs {

class OverheadMeter {
public:
    // The part must outlive the meter.
    OverheadMeter(const model::Part& part, std::optional<double> budget_percent,
                  std::uint64_t now_ns);

    // Call it after the part has gained sites.
    void update();
    void count_hits(std::uint32_t cpu, model::SiteIndex site, std::uint64_t hits);
    // These left no record. Filtered ones are taken to be spread over the CPUs that made any, and
    // lost ones to be like those that were kept.
    void count_filtered_hits(model::SiteIndex site, std::uint64_t hits);
    void count_lost_hits(std::uint32_t cpu, std::uint64_t hits);
    // In this window and the one before.
    [[nodiscard]] double recent_cost_ns(model::SiteIndex site) const;

    // The CPUs on which the probes took a notable share of the time since it last gave an answer.
    // Nothing if that was too recently to tell.
    std::optional<std::vector<std::uint32_t>> busy_cpus(std::uint64_t now_ns);

    // Whether the window is long enough.
    [[nodiscard]] bool is_due(std::uint64_t now_ns) const;
    // Ends the window. Gives the rows to stop, if the budget is broken both in
    // the window and in the run so far: a burst may use what quiet times have saved.
    std::vector<model::RowIndex> review(std::uint64_t now_ns);
    // Of probes that were out before their records were read. They add only to the debt.
    void count_late_hit(std::uint32_t cpu, model::SiteIndex site);
    // How much more than the budget the probes have cost, up to the end of the last window.
    [[nodiscard]] double debt_ns() const;
    // Forgets the window so far, in which the probes were disabled.
    void restart_window(std::uint64_t now_ns);

    // Which rows did it and how to leave them out, if the program was slowed badly.
    [[nodiscard]] std::optional<Diagnostic> slowdown_warning() const;

private:
    struct RowCost {
        model::RowIndex row = 0;
        double ns = 0;
    };

    [[nodiscard]] double window_cost_ns() const;
    // The live rows that cost anything, the most expensive first.
    [[nodiscard]] std::vector<RowCost> row_costs(std::span<const std::uint64_t> site_hits) const;
    [[nodiscard]] std::vector<model::RowIndex> rows_to_stop(double cost_ns, double work_ns) const;

    const model::Part* part_;
    std::optional<double> budget_;
    std::vector<std::uint64_t> site_cost_ns_;

    std::uint64_t busy_window_start_ns_;
    std::vector<std::uint64_t> busy_window_cpu_ns_;

    std::uint64_t window_start_ns_;
    std::vector<std::uint64_t> window_cpu_ns_;
    std::vector<std::uint64_t> window_hits_;  // by site
    std::uint64_t window_filtered_ns_ = 0;
    std::vector<std::uint64_t> last_window_hits_;
    std::vector<std::uint64_t> total_hits_;
    double total_cost_ns_ = 0;
    double total_work_ns_ = 0;
    std::vector<std::uint64_t> window_late_ns_;  // by CPU
    double total_late_ns_ = 0;
};

}  // namespace upc::runs
