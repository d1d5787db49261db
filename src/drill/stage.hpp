// One function on the way down: what its calls have taken, and what follows from that. Nothing here
// makes a system call.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "row_meter.hpp"
#include "uprobe-count/drill/finding.hpp"

namespace upc::drill {

// The calls on one line, of one function or through one pointer. A row that was stopped never
// counts again, so they may have several rows in turn.
struct CallProbe {
    struct Target {
        Spent spent;
        model::RowIndex row = 0;
    };

    model::RowIndex row = 0;  // the latest
    std::map<std::string, Target> targets;
    double callers_ns = 0;  // the caller's time while it was probed
    bool is_shed = false;   // it cost too much, and its share stays as it was then
    std::uint32_t sheddings = 0;
    // A call in a loop is the likeliest to be hot, so it waits until the others have not sufficed.
    bool is_deferred = false;
    // Since it was last shed, with the time while probes were changing.
    Spent trial;
    std::uint64_t trial_ns = 0;
    double trial_callers_ns = 0;
    std::uint64_t callers_calls = 0;  // since it was first probed
    std::uint64_t hits = 0;           // of the sites of the latest row

    [[nodiscard]] bool is_wanted() const { return !is_shed && !is_deferred; }
    // Whether its sites are hot though its calls are few: on the ways around them.
    [[nodiscard]] bool is_mostly_bypassed() const;
    // Whether it blurs its caller's time, for calls that are too short to time.
    [[nodiscard]] bool is_futile(std::uint64_t call_cost_ns) const;
    // Whether it costs the program something, and is not likely to win.
    [[nodiscard]] bool is_burden(std::uint64_t call_cost_ns) const;
};

// All the calls of one callee.
struct Share {
    std::string name;
    double share = 0;
    Spent spent;
    model::RowIndex row = 0;  // the heaviest
    std::set<model::RowIndex> rows;
};

struct Stage {
    // The function, then those that it recurses through. Their calls of each other are no callees.
    std::vector<std::string> names;
    std::uint32_t binary = 0;
    std::vector<model::LinkAddress> functions;
    model::RowIndex entered_by = 0;
    std::optional<Ending> dead_end;  // why its calls are not probed
    std::string reason;
    std::string library;

    bool is_planned = false;
    std::vector<CallProbe> probes;
    Spent own_calls;  // of the function itself, while they were measured
    std::uint64_t began_ns = 0;
    std::uint64_t measured_ns = 0;
    std::uint64_t blind_ns = 0;     // of that, while it had a blind call
    std::uint64_t patience_ns = 0;  // measure at least this long, after a wrong turn
    std::uint64_t last_active_ns = 0;
    std::string chosen;  // empty in the last stage
    double chosen_share = 0;

    [[nodiscard]] bool has(const std::string& name) const;
    [[nodiscard]] bool leads_on(const CallProbe& probe, const model::Plan& plan) const;
    // Only an interval that is steady, with all the wanted probes in and no others, gives shares.
    void add(const Interval& interval, const Spent& of_function, const model::Plan& plan,
             bool is_steady);
    // What was measured beside hot probes is blurred by their cost, so the others begin again.
    void shed(std::span<CallProbe* const> hot);
    // Gives the shed ones another trial, unless they have had enough. False if there is none.
    bool retry_shed_probes();
    // False if there is none.
    bool begin_deferred_probes();

    // The heaviest first.
    [[nodiscard]] std::vector<Share> shares() const;
    [[nodiscard]] Share share_of_chosen() const;
    [[nodiscard]] bool has_first_impression() const;
    [[nodiscard]] bool has_settled(std::uint64_t now_ns) const;
    // The callee that holds most of the time, if one does.
    [[nodiscard]] std::optional<Share> winner() const;
    // The same, if further measuring is unlikely to change it.
    [[nodiscard]] std::optional<Share> clear_winner() const;
    [[nodiscard]] double own_share() const;
    // Where there is no winner.
    [[nodiscard]] Ending ending() const;
};

}  // namespace upc::drill
