// From the stages to what the user is told.
#include <algorithm>

#include "descent.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/unique.hpp"

namespace upc::drill {
namespace {

constexpr std::size_t max_listed_callees = 5;
constexpr double least_listed_share = 0.01;

std::uint64_t whole_ns(double time_ns) {
    return static_cast<std::uint64_t>(std::max(time_ns, 0.0));
}

Step step_of(std::string name, std::string location, const Spent& spent) {
    Step step{.name = std::move(name),
              .location = std::move(location),
              .calls = spent.calls,
              .total_ns = whole_ns(spent.time_ns) + whole_ns(spent.waiting_ns)};
    if (spent.has_split) {
        const std::uint64_t blocked_ns = whole_ns(std::min(spent.blocked_ns, spent.time_ns));
        step.split = {whole_ns(spent.time_ns) - blocked_ns, blocked_ns, whole_ns(spent.waiting_ns)};
    }
    return step;
}

Step step_below(const Step& caller, const Share& callee, const model::Plan& plan) {
    Step step = step_of(callee.name, plan.rows[callee.row].location, callee.spent);
    step.share_of_caller = callee.share;
    step.share = caller.share * callee.share;
    return step;
}

// What the last function's own time may hide.
void note_unmeasured_calls(const Stage& stage, const model::Plan& plan,
                           std::vector<std::string>& notes) {
    std::vector<std::string> shed;
    std::vector<std::string> short_calls;
    std::vector<std::string> untimed;
    const auto add = [](std::vector<std::string>& names, const std::string& name) {
        add_once(names, name);
    };
    for (const CallProbe& probe : stage.probes) {
        const model::Row& row = plan.rows[probe.row];
        if (row.is_partial) add(untimed, row.call->to);
        if (probe.is_shed && probe.targets.empty()) add(shed, row.call->to);
        for (const auto& [name, target] : probe.targets) {
            const Spent& spent = target.spent;
            if (spent.untimed_calls > spent.calls) add(untimed, name);
            if (!probe.is_shed) continue;
            add(2 * spent.short_calls > spent.calls ? short_calls : shed, name);
        }
    }
    constexpr std::size_t max_named = 4;
    const auto note = [&](const std::vector<std::string>& names, std::string_view what) {
        if (names.empty()) return;
        notes.push_back(fmt::format("{}: {}", list_some(names, max_named), what));
    };
    note(short_calls,
         "called often and too short to time, so that counts as the caller's own time");
    note(shed, "too costly to probe for long, so measured only briefly");
    note(untimed, "some calls could not be timed, and count as the caller's own time");
}

}  // namespace

Finding Descent::finding(const model::Plan& plan) const {
    const model::Row& root = plan.rows[root_row];
    Finding found{.path = {step_of(root.name, root.location, root_calls)}};
    for (const Stage& stage : stages) {
        if (!stage.chosen.empty()) {
            found.path.push_back(step_below(found.path.back(), stage.share_of_chosen(), plan));
        }
        if (stage.names.size() == 1) continue;
        found.notes.push_back(
            fmt::format("{}: it recurses through {}, whose calls count as its own",
                        stage.names.front(), join(std::span(stage.names).subspan(1), ", ")));
    }
    for (const model::Skipped& skipped : plan.skipped) {
        found.notes.push_back(fmt::format("not probed: {}: {}", skipped.name, skipped.reason));
    }
    const Stage& last = stages.back();
    found.reason = last.reason;
    found.library = last.library;
    if (root_calls.calls == 0 && root_calls.time_ns <= 0) return found;

    found.ending = Ending::unfinished;
    if (last.dead_end || (last.is_planned && last.probes.empty())) {
        // All of its time is its own, so the calls that led to it say enough.
        Stage leaf = last;
        leaf.own_calls =
            stages.size() > 1 ? stages[stages.size() - 2].share_of_chosen().spent : root_calls;
        found.ending = leaf.ending();
    } else if (const std::optional<Share> winner = last.winner()) {
        found.path.push_back(step_below(found.path.back(), *winner, plan));
    } else if (last.own_calls.time_ns > 0) {
        const bool is_whole = std::ranges::none_of(last.probes, &CallProbe::is_deferred);
        if (is_whole && last.has_first_impression()) found.ending = last.ending();
        found.own_share = last.own_share();
        for (const Share& callee : last.shares()) {
            if (found.callees.size() == max_listed_callees || callee.share < least_listed_share)
                break;
            found.callees.push_back(step_below(found.path.back(), callee, plan));
        }
        note_unmeasured_calls(last, plan, found.notes);
    }
    return found;
}

}  // namespace upc::drill
