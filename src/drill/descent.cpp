#include "descent.hpp"

#include <algorithm>

#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/elf/loader.hpp"
#include "uprobe-count/model/call_rows.hpp"

namespace upc::drill {
namespace {

// A callee that has lost this much of the share that would make it win was a wrong turn. Less would
// be mistaken for one in the middle of each long call.
constexpr double wrong_turn_tolerance = 0.15;
constexpr double final_tolerance = 0.03;
constexpr std::uint32_t max_wrong_turns = 6;
constexpr std::uint64_t max_patience_ns = 3'000'000'000;
constexpr std::uint64_t least_run_ns = 1'000'000'000;
// A path through calls that were seen only a few times may be that of a program's start.
constexpr std::uint64_t repeated_calls = 5;
constexpr std::uint64_t least_phase_ns = 3'000'000'000;
constexpr std::uint64_t phase_over_ns = 500'000'000;
constexpr std::uint64_t blind_patience_ns = 250'000'000;
constexpr std::uint64_t give_up_blind_ns = 6'000'000'000;

std::vector<model::LinkAddress> definitions_in(std::span<const elf::Symbol> symbols,
                                               const std::string& name, bool with_ifuncs) {
    std::vector<model::LinkAddress> found;
    for (const elf::Symbol& symbol : symbols) {
        if (symbol.name == name && symbol.is_code() && !symbol.is_local &&
            (with_ifuncs || !symbol.is_ifunc())) {
            found.push_back(symbol.address);
        }
    }
    return found;
}

std::string library_with(const resolve::Binary& importer, const std::string& symbol) {
    const elf::SearchContext& search = importer.options().search;
    for (const auto& library : elf::load_dependencies(importer.file(), search).libraries) {
        if (definitions_in(library->symbols(), symbol, true).empty()) continue;
        const std::string& path = library->path();
        return path.substr(path.starts_with(search.root) ? search.root.size() : 0);
    }
    return {};
}

bool is_go_runtime(const std::string& name) {
    return name.starts_with("runtime.");
}

}  // namespace

Descent::Descent(std::shared_ptr<plan::CallPlanner> planner, const model::Plan& plan,
                 model::RowIndex root)
    : root_row(root), planner_(std::move(planner)) {
    Stage& first = stages.emplace_back(Stage{
        .names = {plan.rows[root].name}, .binary = plan.rows[root].binary, .is_planned = true});
    for (const model::Site& site : plan.sites) {
        for (const model::Action& action : site.actions) {
            if (action.row == root && action.kind == model::Action::Kind::enter) {
                first.functions.push_back(action.function);
            }
        }
    }
    note_rows(plan, 0);
    find_probes(first, plan);
}

void Descent::note_rows(const model::Plan& plan, std::size_t first) {
    for (std::size_t index = first; index < plan.rows.size(); ++index) {
        const model::Row& row = plan.rows[index];
        if (row.call) call_rows_[{row.binary, row.call->from}].push_back(index);
    }
}

void Descent::find_probes(Stage& stage, const model::Plan& plan) const {
    for (const std::string& name : stage.names) {
        const auto rows = call_rows_.find({stage.binary, name});
        if (rows == call_rows_.end()) continue;
        for (const model::RowIndex row : rows->second) stage.probes.push_back({row});
    }
    // The pieces that the compiler split off are among them.
    for (const model::Site& site : plan.sites) {
        for (const model::Action& action : site.actions) {
            if (action.call && std::ranges::count(stage.probes, action.row, &CallProbe::row) != 0)
                add_once(stage.functions, action.function);
        }
    }
}

bool Descent::enters(std::size_t stage, model::RowIndex row, const model::Plan& plan) const {
    if (stage == 0) return row == root_row;
    const Stage& caller = stages[stage - 1];
    const std::optional<model::CallEdge>& edge = plan.rows[row].call;
    return edge && edge->to == caller.chosen &&
           std::ranges::count(caller.probes, edge->pointer_row.value_or(row), &CallProbe::row) != 0;
}

void Descent::add(const Interval& interval, const model::Plan& plan, bool is_steady) {
    if (began_ns_ == 0) began_ns_ = stages.front().began_ns = interval.end_ns - interval.length_ns;
    if (const auto root = interval.rows.find(root_row); is_steady && root != interval.rows.end()) {
        root_calls += root->second;
    }
    for (std::size_t index = 0; index < stages.size(); ++index) {
        Stage& stage = stages[index];
        // What a blind call does is not known, so it must not pass for its function's own time.
        const bool needs_sight = index + 1 == stages.size() && !stage.probes.empty();
        Spent of_function;
        for (const auto& [row, spent] : needs_sight ? interval.sighted : interval.rows) {
            if (enters(index, row, plan)) of_function += spent;
        }
        stage.add(interval, of_function, plan, is_steady);
    }
}

void Descent::place_in_library(Stage& stage, const model::CallEdge& edge,
                               const model::Plan& plan) const {
    const std::uint32_t importer = stage.binary;
    stage.library = edge.library;
    for (std::uint32_t index = 0; index < plan.binaries.size(); ++index) {
        const resolve::Binary* const binary = planner_->binary(index);
        if (binary == nullptr || index == importer) continue;
        if (edge.library.empty()) {
            stage.functions = definitions_in(binary->file().symbols(), edge.symbol, false);
        }
        if (stage.functions.empty() || (!edge.library.empty() && binary->path() != edge.library)) {
            continue;
        }
        stage.binary = index;
        return;
    }
    stage.dead_end = Ending::library;
    const resolve::Binary* const binary = planner_->binary(importer);
    if (edge.library.empty() && binary != nullptr) {
        stage.library = library_with(*binary, edge.symbol);
    }
}

void Descent::descend(const Share& winner, const model::Plan& plan) {
    const model::Row& row = plan.rows[winner.row];
    const auto again = std::ranges::find_if(stages, [&](const Stage& stage) {
        return stage.binary == row.binary && stage.has(winner.name) && row.call->library.empty();
    });
    if (again != stages.end()) {
        for (const Stage& below : std::span(std::next(again), stages.end())) {
            if (below.binary != again->binary) continue;
            std::ranges::copy(below.names, std::back_inserter(again->names));
            std::ranges::copy(below.functions, std::back_inserter(again->functions));
        }
        return return_to(again - stages.begin(), 0);
    }
    Stage& last = stages.back();
    last.chosen = winner.name;
    last.chosen_share = winner.share;
    for (CallProbe& probe : last.probes) probe.is_shed &= !last.leads_on(probe, plan);
    Stage next{.names = {winner.name}, .binary = row.binary, .entered_by = winner.row};
    for (const model::RowIndex one : winner.rows) {
        std::ranges::copy(plan.rows[one].call->callees, std::back_inserter(next.functions));
    }
    if (!row.call->library.empty() || !row.call->symbol.empty()) {
        place_in_library(next, *row.call, plan);
    } else if (next.functions.empty()) {
        next.dead_end = Ending::unseen;
        next.reason = winner.name == model::unknown_callee
                          ? "it is reached through a pointer whose target was not seen in any file"
                          : "it is not known where its code begins";
    } else if (is_go_runtime(winner.name) && !is_go_runtime(stages.front().names.front())) {
        // Its functions switch stacks, and a goroutine's waits are not its thread's.
        next.dead_end = winner.name.starts_with("runtime.gopark") ? Ending::waits : Ending::library;
    }
    stages.push_back(std::move(next));
}

void Descent::return_to(std::size_t stage, std::uint64_t patience_ns) {
    stages.resize(stage + 1);
    const Stage& old = stages.back();
    stages.back() = Stage{.names = old.names,
                          .binary = old.binary,
                          .functions = old.functions,
                          .entered_by = old.entered_by,
                          .patience_ns = patience_ns};
}

bool Descent::take_back_wrong_turn(double tolerance, std::uint64_t now_ns) {
    for (std::size_t index = 0; index + 1 < stages.size() && wrong_turns_ < max_wrong_turns;
         ++index) {
        const Stage& stage = stages[index];
        if (stage.share_of_chosen().share >= std::min(stage.chosen_share, 0.5) - tolerance)
            continue;
        ++wrong_turns_;
        // As long again as it took to see the mistake, or one pulse of probes that are hot.
        return_to(index, std::min({stage.measured_ns, now_ns - stage.began_ns, max_patience_ns}));
        return true;
    }
    return false;
}

bool Descent::may_be_passing_phase(std::uint64_t now_ns) const {
    bool is_repeated = stages.size() > 1 || root_calls.calls >= repeated_calls;
    for (const Stage& stage : std::span(stages).first(stages.size() - 1)) {
        is_repeated &= stage.share_of_chosen().spent.calls >= repeated_calls;
    }
    if (is_repeated) return now_ns < began_ns_ + least_run_ns;
    return now_ns < began_ns_ + least_phase_ns ||
           stages.front().last_active_ns > stages.back().last_active_ns + phase_over_ns;
}

bool Descent::decide(const model::Plan& plan, std::uint64_t now_ns) {
    if (take_back_wrong_turn(wrong_turn_tolerance, now_ns)) return false;
    Stage& last = stages.back();
    std::optional<Share> winner = last.clear_winner();
    const bool has_looked = last.has_first_impression() || last.blind_ns >= blind_patience_ns;
    if (!winner && has_looked && last.begin_deferred_probes()) return false;
    if (!winner && !last.has_settled(now_ns)) {
        // Its function runs, and yet nothing has shown what it does.
        const bool is_stuck = last.own_calls.time_ns <= 0 && last.measured_ns >= give_up_blind_ns &&
                              last.blind_ns >= give_up_blind_ns / 2;
        if (!is_stuck) return false;
        last.dead_end = Ending::unseen;
        last.reason =
            "it is in a call that began before its probes went in, and that its stack "
            "does not show";
        return true;
    }
    if (!winner) winner = last.winner();
    if (winner) {
        descend(*winner, plan);
        return false;
    }
    if (last.own_share() >= 0.5 && last.retry_shed_probes()) return false;
    return !may_be_passing_phase(now_ns) && !take_back_wrong_turn(final_tolerance, now_ns);
}

void Descent::plan_last_stage(model::Plan& plan, std::uint64_t now_ns) {
    Stage& stage = stages.back();
    stage.is_planned = true;
    stage.began_ns = now_ns;
    if (stage.dead_end) return;
    if (!call_rows_.contains({stage.binary, stage.names.front()}) && stages.size() > 1) {
        const std::size_t first = plan.rows.size();
        const Result<> added =
            planner_->add_calls(plan, stage.entered_by, stage.binary, stage.functions, 1);
        note_rows(plan, first);
        if (!added) {
            stage.dead_end = Ending::unseen;
            stage.reason = added.error().message;
        }
    }
    find_probes(stage, plan);
    const auto is_in_loop = [&](const CallProbe& probe) {
        return plan.rows[probe.row].call->is_in_loop;
    };
    if (std::ranges::all_of(stage.probes, is_in_loop)) return;
    for (CallProbe& probe : stage.probes) probe.is_deferred = is_in_loop(probe);
}

}  // namespace upc::drill
