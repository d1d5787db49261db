// A drill probes the calls of one function at a time, and the calls that lead to it. Those tell its
// calls from other callers', and show when a turn was wrong.
//
// The run drops the rows that break the budget. A callee that is dropped keeps the share that it
// had so far. If a call on the path is, all that lies below it rests until the run is within its
// budget again, and is then probed afresh: so a hot path is measured in pulses.
#include "uprobe-count/drill/driller.hpp"

#include <algorithm>

#include "descent.hpp"
#include "running_calls.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/install/packing.hpp"

namespace upc::drill {
namespace {

// A futile probe may slow its program a hundredfold for about this long.
constexpr std::uint64_t review_interval_ns = 5'000'000;
// New probes may well be cheap, so they need not wait for all of a debt to be made up.
constexpr double max_debt_ns = 20e6;
// A function that is called this often is soon entered again, so its probes can rest.
constexpr double frequent_calls_per_ns = 200 / 1e9;
constexpr std::uint64_t quiet_root_ns = 150'000'000;

void count_hits(const pairing::PartState& state, Stage& stage) {
    const model::Plan& plan = state.part->plan;
    std::vector<std::uint64_t> hits(plan.rows.size());
    for (std::size_t site = 0; site < std::min(state.sites.size(), plan.sites.size()); ++site) {
        for (const model::Action& action : plan.sites[site].actions) {
            if (action.row < hits.size()) hits[action.row] += state.sites[site].records;
        }
    }
    for (CallProbe& probe : stage.probes)
        probe.hits = probe.row < hits.size() ? hits[probe.row] : 0;
}

}  // namespace

struct Driller::Contents {
    Contents(Descent first, std::vector<std::int32_t> attached)
        : descent(std::move(first)), pids(attached.begin(), attached.end()) {}

    [[nodiscard]] bool is_wanted(std::size_t stage, const CallProbe& probe,
                                 const model::Plan& plan) const;
    // The rows that the stages down to this one need.
    std::vector<model::RowIndex*> wanted_rows(std::size_t stages, const model::Plan& plan);
    [[nodiscard]] std::size_t stages_to_keep(const std::vector<bool>& live,
                                             const model::Plan& plan) const;
    bool shed_hot_probes(model::Part& part, std::uint64_t now_ns);
    bool look_for_running_calls(model::Plan& plan, const Interval& interval);
    bool stop_other_rows(model::Part& part, std::size_t stages, std::uint64_t now_ns);
    bool start_rows(model::Part& part, std::uint64_t now_ns);
    bool reconcile(model::Part& part, const plan::Circumstances& now);

    Descent descent;
    std::set<std::int32_t> pids;
    RowMeter meter;
    pairing::Pipeline* pipeline = nullptr;
    std::optional<RunningCalls> running;
    bool has_answer = false;
    bool has_all_probes = true;
    bool is_counting = true;  // in the interval that is under way
    bool awaits_sight = false;
    std::optional<std::uint64_t> steady_since_ns = 0;  // no probe has come or gone since
    std::uint64_t root_active_ns = 0;
    model::RowIndex latest_rows = UINT32_MAX;  // the first of those that were last put in
};

bool Driller::Contents::is_wanted(std::size_t stage, const CallProbe& probe,
                                  const model::Plan& plan) const {
    const Stage& own = descent.stages[stage];
    const auto recurses = [&](const auto& target) { return own.has(target.first); };
    return probe.is_wanted() && (own.chosen.empty() || own.leads_on(probe, plan) ||
                                 std::ranges::any_of(probe.targets, recurses));
}

std::vector<model::RowIndex*> Driller::Contents::wanted_rows(std::size_t stages,
                                                             const model::Plan& plan) {
    std::vector<model::RowIndex*> rows;
    if (stages > 0) rows.push_back(&descent.root_row);
    for (std::size_t index = 0; index + 1 < stages; ++index) {
        for (CallProbe& probe : descent.stages[index].probes) {
            if (is_wanted(index, probe, plan)) rows.push_back(&probe.row);
        }
    }
    return rows;
}

// While it rests. The function's own row counts as a stage before the first.
std::size_t Driller::Contents::stages_to_keep(const std::vector<bool>& live,
                                              const model::Plan& plan) const {
    const auto is_frequent = [](const Spent& spent, const Stage& stage) {
        return static_cast<double>(spent.calls) >
               frequent_calls_per_ns * static_cast<double>(stage.measured_ns);
    };
    const std::vector<Stage>& stages = descent.stages;
    if (!live[descent.root_row] || is_frequent(stages[0].own_calls, stages[0])) return 0;
    for (std::size_t index = 0; index + 1 < stages.size(); ++index) {
        const Stage& stage = stages[index];
        const bool is_broken = std::ranges::any_of(stage.probes, [&](const CallProbe& probe) {
            return stage.leads_on(probe, plan) && !live[probe.row];
        });
        if (is_broken || is_frequent(stage.share_of_chosen().spent, stage)) return index + 1;
    }
    return stages.size() + 1;
}

// Each change of probes waits for the kernel while the hot ones go on. So all that are hot go at
// once, and with them those that were put in together, which would otherwise have to be moved
// first.
bool Driller::Contents::shed_hot_probes(model::Part& part, std::uint64_t now_ns) {
    const std::vector<bool> live = install::live_rows(part);
    const std::uint64_t call_cost_ns =
        part.calibration
            ? 2 * part.calibration->cost_of({.kind = model::Site::Kind::emulated}).total_ns()
            : 0;
    count_hits(pipeline->state(), descent.stages.back());
    const std::vector<model::RowIndex*> wanted = wanted_rows(descent.stages.size() + 1, part.plan);
    const auto is_futile = [&](const CallProbe& probe) {
        return probe.is_wanted() && (probe.is_futile(call_cost_ns) || probe.is_mostly_bypassed());
    };
    if (std::ranges::all_of(wanted, [&](const model::RowIndex* row) { return live[*row]; }) &&
        std::ranges::none_of(descent.stages.back().probes, is_futile)) {
        return false;
    }
    // Where a call on the path was dropped too, the others may have been cheap enough.
    bool is_path_whole = live[descent.root_row];
    for (std::size_t index = 0; index < descent.stages.size(); ++index) {
        Stage& stage = descent.stages[index];
        std::vector<CallProbe*> hot;
        const bool may_blame = is_path_whole;
        for (CallProbe& probe : stage.probes) {
            if (!is_wanted(index, probe, part.plan)) continue;
            if (!stage.chosen.empty() && stage.leads_on(probe, part.plan)) {
                is_path_whole &= live[probe.row];
            } else if ((may_blame && !live[probe.row]) || is_futile(probe) ||
                       probe.is_burden(call_cost_ns)) {
                hot.push_back(&probe);
            }
        }
        stage.shed(hot);
    }
    const std::size_t before = part.stopped.size();
    for (const CallProbe& probe : descent.stages.back().probes) {
        if (live[probe.row] && probe.row >= latest_rows)
            part.stopped.push_back({probe.row, now_ns, "resting"});
    }
    return part.stopped.size() != before;
}

bool Driller::Contents::look_for_running_calls(model::Plan& plan, const Interval& interval) {
    Stage& last = descent.stages.back();
    if (root_active_ns == 0 || interval.rows.contains(descent.root_row)) {
        root_active_ns = interval.end_ns;
    }
    if (descent.root_calls.calls == 0 && interval.end_ns > root_active_ns + quiet_root_ns) {
        pids.insert(meter.processes().begin(), meter.processes().end());
        if (running->find_function(plan, descent.stages.front(), descent.root_row, pids,
                                   interval.end_ns)) {
            meter.set_sighted_from(interval.end_ns + 1);
        }
    }
    std::vector<BlindCall> blind = interval.blind;
    std::erase_if(blind, [&](const BlindCall& call) {
        return last.probes.empty() || !descent.enters(descent.stages.size() - 1, call.row, plan);
    });
    if (!blind.empty()) last.blind_ns += interval.length_ns;
    return running->look_into(plan, last, blind, interval.end_ns);
}

bool Driller::Contents::stop_other_rows(model::Part& part, std::size_t stages,
                                        std::uint64_t now_ns) {
    std::vector<bool> is_needless = install::live_rows(part);
    for (const model::RowIndex* row : wanted_rows(stages, part.plan)) is_needless[*row] = false;
    if (const auto loops = running->loops()) is_needless[*loops] = false;
    const std::size_t before = part.stopped.size();
    for (model::RowIndex row = 0; row < is_needless.size(); ++row) {
        const std::optional<model::CallEdge>& edge = part.plan.rows[row].call;
        if (is_needless[row] && !(edge && edge->pointer_row)) {
            part.stopped.push_back({row, now_ns, "no longer needed"});
        }
    }
    return part.stopped.size() != before;
}

bool Driller::Contents::start_rows(model::Part& part, std::uint64_t now_ns) {
    latest_rows = part.plan.rows.size();
    if (!descent.stages.back().is_planned) descent.plan_last_stage(part.plan, now_ns);
    stop_other_rows(part, descent.stages.size() + 1, now_ns);
    meter.forget_sightings();
    awaits_sight = true;
    const std::vector<bool> live = install::live_rows(part);
    std::vector<model::RowIndex*> missing = wanted_rows(descent.stages.size() + 1, part.plan);
    std::erase_if(missing, [&](const model::RowIndex* row) { return live[*row]; });
    if (const Result<> repeated = plan::repeat_rows(part.plan, missing); !repeated) {
        descent.stages.back().dead_end = Ending::unseen;
        descent.stages.back().reason = repeated.error().message;
        has_answer = true;
    }
    has_all_probes = true;
    return true;
}

// Probes go in only once the others are out, which takes the kernel a while.
bool Driller::Contents::reconcile(model::Part& part, const plan::Circumstances& now) {
    const std::vector<bool> live = install::live_rows(part);
    const std::size_t all = descent.stages.size() + 1;
    const bool is_whole = std::ranges::all_of(
        wanted_rows(all, part.plan), [&](const model::RowIndex* row) { return live[*row]; });
    has_all_probes = is_whole && descent.stages.back().is_planned;
    const bool is_path_broken = std::ranges::any_of(
        wanted_rows(all - 1, part.plan), [&](const model::RowIndex* row) { return !live[*row]; });
    const bool must_rest =
        !has_all_probes && (now.debt_ns > max_debt_ns || (is_path_broken && !now.is_settled));
    if (stop_other_rows(part, must_rest ? stages_to_keep(live, part.plan) : all, now.time_ns)) {
        return true;
    }
    return !has_all_probes && !must_rest && now.is_settled && start_rows(part, now.time_ns);
}

Result<std::shared_ptr<Driller>> Driller::create(const model::Plan& plan,
                                                 std::shared_ptr<plan::CallPlanner> planner,
                                                 std::vector<std::int32_t> pids) {
    std::vector<std::string> names;
    for (const model::Row& row : plan.rows) {
        if (!row.call) names.push_back(row.name);
    }
    if (names.size() != 1) {
        return error("drill starts from one function, and this matches {}", list_some(names, 4))
            .hint("name one of them, as `uprobe-count funcs` spells it")
            .usage();
    }
    Descent descent(std::move(planner), plan, 0);
    if (descent.stages.front().functions.empty()) {
        return error("{} cannot be timed: {}", names.front(), plan.rows.front().untimed_reason)
            .hint("start from one of its callers");
    }
    return std::shared_ptr<Driller>(
        new Driller(std::make_unique<Contents>(std::move(descent), std::move(pids))));
}

Driller::Driller(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
Driller::~Driller() = default;

pairing::CallSink& Driller::sink() {
    return contents_->meter;
}

void Driller::use(pairing::Pipeline& pipeline) {
    Contents& own = *contents_;
    own.pipeline = &pipeline;
    own.running.emplace(own.descent.planner(), pipeline, own.meter);
    pipeline.adopt_callers_as(own.descent.root_row);
}

std::uint64_t Driller::interval_ns() const {
    return review_interval_ns;
}

bool Driller::has_answer() const {
    return contents_->has_answer;
}

bool Driller::review(model::Part& part, const plan::Circumstances& now) {
    Contents& own = *contents_;
    if (own.has_answer) return false;
    own.pipeline->adopt_callers_as(own.descent.root_row);
    const Interval interval = own.meter.take(*own.pipeline);
    const bool was_counted = own.is_counting && interval.has_all_records;
    own.descent.add(interval, part.plan, was_counted);
    bool has_changed = own.has_all_probes && own.shed_hot_probes(part, now.time_ns);
    if (std::exchange(own.awaits_sight, false)) {
        own.meter.set_sighted_from(now.time_ns);
        own.running->restart(now.time_ns);
    }

    if (was_counted) {
        if (now.is_settled && !has_changed)
            has_changed = own.look_for_running_calls(part.plan, interval);
        own.has_answer = own.descent.decide(part.plan, interval.end_ns);
        if (own.has_answer) return has_changed;
        if (!own.descent.stages.back().is_planned) own.running->restart(now.time_ns);
    }
    has_changed |= own.reconcile(part, {now.time_ns, now.is_settled && !has_changed, now.debt_ns});
    if (has_changed || !now.is_settled) {
        own.steady_since_ns.reset();
    } else if (!own.steady_since_ns) {
        own.steady_since_ns = now.time_ns;
    }
    own.is_counting =
        own.has_all_probes && interval.end_ns >= own.steady_since_ns.value_or(UINT64_MAX);
    return has_changed;
}

Finding Driller::conclude() {
    Contents& own = *contents_;
    const pairing::PartState& state = own.pipeline->state();
    const model::Part& part = *state.part;
    const Interval interval = own.meter.take(*own.pipeline);
    if (!own.has_answer && own.is_counting && interval.has_all_records) {
        own.descent.add(interval, part.plan, true);
    }
    Finding found = own.descent.finding(part.plan);
    found.elapsed_ns = part.end_ns.value_or(interval.end_ns) - part.origin.start_ns;
    found.overhead_ns = state.overhead_ns();
    std::ranges::move(state.warnings(), std::back_inserter(found.notes));
    return found;
}

}  // namespace upc::drill
