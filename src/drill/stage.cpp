#include "stage.hpp"

#include <algorithm>
#include <utility>

namespace upc::drill {
namespace {

// A first impression is enough to descend on, since the path goes on being measured and a wrong
// turn is taken back. Less would often miss the one slow request among many.
constexpr std::uint64_t first_impression_ns = 150'000'000;
// So many calls give that impression sooner. With fewer, a burst at the start would decide; with
// more, a hot function would carry its probes for longer.
constexpr std::uint64_t many_calls = 1000;
// To descend early, a callee needs these calls, or their worth in time, and this share. With less,
// one chance delay leads to a wrong turn; with more, a plain case waits until it has settled.
constexpr std::uint64_t few_calls = 3;
constexpr double clear_share = 0.6;
// To stop on. Hot probes are in for only a part of the time, and then the age of a stage counts.
constexpr std::uint64_t settled_ns = 1'000'000'000;
constexpr double most = 0.5;
// Somewhat less wins too, if nothing else comes near.
constexpr double nearly_most = 0.4;

// Before a probe is shed for its cost. Fewer calls would condemn it on a poor sample, and more
// would leave a hot probe in for longer.
constexpr std::uint64_t calls_to_judge = 100;
// A probe is mostly bypassed if it has this many hits, more than one in each period, and more than
// so many for each call. It gets no second trial, so laxer limits would lose a rare slow call for
// good. Stricter ones would let sites that time next to nothing slow a hot loop.
constexpr std::uint64_t hits_to_judge = 500;
constexpr std::uint64_t hot_period_ns = 200'000;
constexpr std::uint64_t most_hits_per_call = 20;
// A callee is tiny and in a loop with more calls than this for each of its caller's, and a shorter
// mean. Its share then counts as none. Laxer limits would hide a callee that does hold the time,
// and stricter ones would let the drill descend into the error in its probes' cost.
constexpr std::uint64_t calls_of_a_loop = 20;
constexpr double tiny_mean_ns = 3000;
// Of the caller's time, for calls too short to time. A lower share sheds probes that blur little
// and may yet see a slow call. A higher one lets the error in their cost distort the other shares.
constexpr double futile_cost_share = 0.05;
// Of the time that has passed, for a probe that goes when others are shed anyway. A lower share
// drops probes that cost next to nothing. A higher one leaves them to use up the budget, and to
// need a change of probes of their own.
constexpr double burden_cost_share = 0.005;
// Of the caller's time: such a probe stays, since it may win. Near `nearly_most` a winner would be
// shed on an early estimate, and near zero every costly probe would stay.
constexpr double promising_share = 0.3;
// One trial can miss a rare slow call. Each further one slows the program again and delays the
// answer.
constexpr std::uint32_t max_trials = 2;
// How long a stage waits for a probe on its second trial. A shorter trial would end before the rare
// call came, and a longer one holds up the answer with hot probes in.
constexpr std::uint64_t trial_length_ns = 300'000'000;
// The rare slow call that a second trial looks for would have made the mean longer than this. A
// lower limit retries hot probes in vain, and a higher one takes such a call for the caller's work.
constexpr double least_mean_to_retry_ns = 20'000;

// On a busy machine a hit costs more than was calibrated, and many hits make that look like work.
bool is_tiny_in_loop(const Spent& callee, const Spent& caller) {
    return callee.calls > calls_of_a_loop * caller.calls &&
           callee.time_ns < tiny_mean_ns * static_cast<double>(callee.calls);
}

void add_share(std::map<std::string, Share>& shares, std::map<std::string, double>& heaviest,
               const std::string& name, const CallProbe::Target& target, double share) {
    Share& sum = shares[name];
    sum.name = name;
    sum.share += share;
    sum.spent += target.spent;
    sum.rows.insert(target.row);
    if (share < heaviest[name]) return;
    heaviest[name] = share;
    sum.row = target.row;
}

}  // namespace

bool CallProbe::is_mostly_bypassed() const {
    const std::uint64_t calls = trial.calls + trial.untimed_calls;
    // A few hits for each call of the caller may be all that it takes to see a rare slow call.
    return hits >= hits_to_judge && hits * hot_period_ns > trial_ns &&
           hits > most_hits_per_call * std::max(calls, callers_calls / 5);
}

// A second trial looks for the rare slow call, and so is longer.
bool CallProbe::is_futile(std::uint64_t call_cost_ns) const {
    const auto cost_ns = static_cast<double>(trial.short_calls * call_cost_ns);
    return trial.short_calls >= calls_to_judge * (sheddings == 0 ? 10 : 50) &&
           cost_ns >= futile_cost_share * trial_callers_ns && trial.resolved_ns < cost_ns;
}

bool CallProbe::is_burden(std::uint64_t call_cost_ns) const {
    const bool is_promising = 2 * trial.short_calls < trial.calls &&
                              trial.resolved_ns >= promising_share * trial_callers_ns;
    return trial.calls >= calls_to_judge && !is_promising &&
           static_cast<double>(trial.calls * call_cost_ns) >=
               burden_cost_share * static_cast<double>(trial_ns);
}

bool Stage::has(const std::string& name) const {
    return std::ranges::count(names, name) != 0;
}

bool Stage::leads_on(const CallProbe& probe, const model::Plan& plan) const {
    return probe.targets.contains(chosen) || plan.rows[probe.row].call->to == chosen;
}

void Stage::add(const Interval& interval, const Spent& of_function, const model::Plan& plan,
                bool is_steady) {
    if (is_steady) {
        own_calls += of_function;
        measured_ns += interval.length_ns;
    }
    if (of_function.time_ns > 0) last_active_ns = interval.end_ns;
    std::map<model::RowIndex, CallProbe*> probed;
    for (CallProbe& probe : probes) {
        if (probe.is_wanted()) probed[probe.row] = &probe;
    }
    std::set<const CallProbe*> active;
    for (const auto& [row, all] : interval.rows) {
        const std::optional<model::CallEdge>& edge = plan.rows[row].call;
        const auto probe = probed.find(edge ? edge->pointer_row.value_or(row) : row);
        if (probe == probed.end()) continue;
        // One whose end is never seen would seem to go on until its caller's next call.
        Spent spent = edge->misses_ends ? Spent{.untimed_calls = all.untimed_calls} : all;
        // The cost of the probes inside it blurs each call, and evens out over many.
        if (!chosen.empty() && edge->to == chosen) spent.resolved_ns = spent.time_ns;
        CallProbe::Target& target = probe->second->targets[edge->to];
        if (is_steady) target.spent += spent;
        target.row = row;
        probe->second->trial += spent;
        active.insert(probe->second);
    }
    for (const auto& [row, probe] : probed) {
        probe->callers_calls += of_function.calls;
        if (is_steady) probe->callers_ns += of_function.time_ns;
        if (!is_steady && !active.contains(probe)) continue;
        probe->trial_ns += interval.length_ns;
        probe->trial_callers_ns += of_function.time_ns;
    }
}

void Stage::shed(std::span<CallProbe* const> hot) {
    bool is_first = false;
    for (CallProbe* probe : hot) {
        is_first |= probe->sheddings++ == 0;
        if (probe->is_mostly_bypassed()) probe->sheddings += max_trials;
        // Too little is known of one that was dropped for the hits of its neighbours.
        probe->is_shed = probe->trial.calls >= calls_to_judge || probe->sheddings > max_trials;
        probe->trial = {};
        probe->trial_ns = 0;
        probe->trial_callers_ns = 0;
    }
    if (!is_first || !chosen.empty()) return;
    own_calls = {};
    measured_ns = 0;
    for (CallProbe& other : probes) {
        if (other.sheddings != 0) continue;
        other.targets.clear();
        other.callers_ns = 0;
    }
}

bool Stage::begin_deferred_probes() {
    bool any = false;
    for (CallProbe& probe : probes) any |= std::exchange(probe.is_deferred, false);
    return any;
}

bool Stage::retry_shed_probes() {
    if (own_calls.time_ns < least_mean_to_retry_ns * static_cast<double>(own_calls.calls))
        return false;
    bool any = false;
    for (CallProbe& probe : probes) {
        if (!probe.is_shed || probe.sheddings >= max_trials) continue;
        probe.is_shed = false;
        any = true;
    }
    return any;
}

std::vector<Share> Stage::shares() const {
    std::map<std::string, Share> by_name;
    std::map<std::string, double> heaviest;
    double left = 1;
    // What the others leave is all that a shed probe's calls can have taken.
    for (const bool is_shed : {false, true}) {
        for (const CallProbe& probe : probes) {
            if (probe.is_shed != is_shed) continue;
            for (const auto& [name, target] : probe.targets) {
                if (has(name)) continue;
                const double time_ns = std::max(target.spent.resolved_ns, 0.0);
                double share = time_ns / std::max({probe.callers_ns, time_ns, 1.0});
                // Beside hot probes, the correction may have left nothing of the caller's time.
                if (2 * probe.callers_ns < time_ns) share = 0;
                const bool is_mostly_short = 2 * target.spent.short_calls > target.spent.calls;
                if (is_mostly_short && (is_shed || is_tiny_in_loop(target.spent, own_calls)))
                    share = 0;
                if (is_shed && chosen.empty()) share = std::min(share, std::max(left, 0.0));
                if (!is_shed) left -= share;
                add_share(by_name, heaviest, name, target, share);
            }
        }
    }
    std::vector<Share> found;
    for (auto& [name, share] : by_name) {
        share.share = std::min(share.share, 1.0);
        found.push_back(std::move(share));
    }
    std::ranges::stable_sort(found, std::greater(), &Share::share);
    return found;
}

Share Stage::share_of_chosen() const {
    const std::vector<Share> all = shares();
    const auto found = std::ranges::find(all, chosen, &Share::name);
    return found != all.end() ? *found : Share{chosen};
}

bool Stage::has_first_impression() const {
    return own_calls.time_ns > 0 && measured_ns >= patience_ns &&
           (measured_ns >= first_impression_ns || own_calls.calls >= many_calls);
}

bool Stage::has_settled(std::uint64_t now_ns) const {
    const auto is_on_trial = [](const CallProbe& probe) {
        return !probe.is_shed && probe.sheddings != 0 && probe.trial_ns < trial_length_ns;
    };
    if (!has_first_impression() || std::ranges::any_of(probes, is_on_trial)) return false;
    if (probes.empty()) return true;
    if (own_calls.calls < 2 * few_calls && own_calls.time_ns < settled_ns) return false;
    const std::uint64_t age_ns = now_ns - std::min(now_ns, began_ns);
    return measured_ns >= settled_ns ||
           age_ns >= (own_calls.calls >= many_calls ? 2 : 4) * settled_ns;
}

double Stage::own_share() const {
    double own = 1;
    for (const Share& callee : shares()) own -= callee.share;
    return std::max(own, 0.0);
}

std::optional<Share> Stage::winner() const {
    const std::vector<Share> all = shares();
    if (all.empty()) return std::nullopt;
    const double next = std::max(own_share(), all.size() > 1 ? all[1].share : 0);
    const double best = all.front().share;
    const bool wins = best >= most || (best >= nearly_most && best >= 2 * next);
    return wins ? std::optional(all.front()) : std::nullopt;
}

std::optional<Share> Stage::clear_winner() const {
    std::optional<Share> best = has_first_impression() ? winner() : std::nullopt;
    const bool is_clear = best && best->share >= clear_share &&
                          (best->spent.calls >= few_calls ||
                           best->spent.time_ns >= first_impression_ns * clear_share);
    return is_clear ? best : std::nullopt;
}

Ending Stage::ending() const {
    const std::vector<Share> all = shares();
    const double own = own_share();
    if (own < most && !all.empty()) return Ending::spread;
    double blocked = own_calls.blocked_ns / std::max(own_calls.time_ns, 1.0);
    for (const Share& callee : all) {
        blocked -= callee.share * callee.spent.blocked_ns / std::max(callee.spent.time_ns, 1.0);
    }
    if (dead_end == Ending::unseen) return Ending::unseen;
    return blocked >= most * own ? Ending::waits : dead_end.value_or(Ending::itself);
}

}  // namespace upc::drill
