#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

#include "movable_rows.hpp"
#include "uprobe-count/model/calibration.hpp"

namespace upc::plan {

// What a run has seen of one row's callers, and the probes that would see its calls end in them.
class LearnedRow {
public:
    enum class Stage : std::uint8_t {
        at_exits,
        in_callers,
        settled,  // at its exits for good
    };

    LearnedRow(MovableRow row, MovableRows& file, std::uint32_t binary)
        : row_(std::move(row)), file_(&file), binary_(binary) {}

    [[nodiscard]] model::RowIndex index() const { return row_.index; }
    [[nodiscard]] std::uint32_t binary() const { return binary_; }
    [[nodiscard]] MovableRows& file() const { return *file_; }
    [[nodiscard]] bool has(LinkAddress function) const;

    // Takes note of a `leave` that the plan has for the row.
    void note_planned(const model::Action& action);
    void count_call(LinkAddress function, LinkAddress returns_to);

    // Whether some of its calls are timed only up to a tail jump, unless their callers have probes.
    [[nodiscard]] bool is_cut_short() const { return is_cut_short_; }
    [[nodiscard]] bool was_learned(LinkAddress return_point) const {
        return learned_.contains(return_point);
    }
    // Whether another file calls it, or is linked to. No probe is put into a file that nobody
    // named.
    [[nodiscard]] bool has_callers_elsewhere() const;
    // The calls from callers that place_new_callers() has not looked at yet.
    [[nodiscard]] std::uint64_t calls_of_new_callers() const { return new_calls_; }

    // What probes in its callers would add to a call, on average. Nothing if one can have none.
    std::optional<double> cost_in_callers_ns(const model::Calibration& calibration);
    // Places probes in the callers that were seen. Gives the shared ones.
    std::set<LinkAddress> place_new_callers(SiteBuilder& sites, bool may_share);
    // And in those that the file shows, so that their first calls are timed too.
    void place_direct_callers(SiteBuilder& sites);

    Stage stage = Stage::at_exits;
    std::uint64_t recent_calls = 0;
    double exits_cost_ns = 0;  // for each call, when it moved
    bool has_shared_points = false;
    std::uint64_t next_try_ns = 0;

private:
    struct Caller {
        std::uint64_t calls = 0;
        std::size_t function = 0;
        bool is_new = true;
        bool is_planned = false;  // `sites` has been sought
        std::optional<ReturnSites> sites;
    };

    const std::optional<ReturnSites>& sites_of(LinkAddress return_point, Caller& caller);
    void place(const ReturnSites& found, const MovableFunction& function, SiteBuilder& sites);

    MovableRow row_;
    MovableRows* file_;
    std::uint32_t binary_;
    std::unordered_map<std::uint64_t, Caller> callers_;  // by return address; 0 for other files
    std::set<LinkAddress> probed_;                       // return points
    std::set<LinkAddress> learned_;                      // those that were not planned beforehand
    std::uint64_t new_calls_ = 0;
    bool is_cut_short_ = false;
};

}  // namespace upc::plan
