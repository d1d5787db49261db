#include "binary_planner.hpp"

#include <algorithm>
#include <iterator>

#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/plan/exits.hpp"
#include "uprobe-count/resolve/commands.hpp"
#include "uprobe-count/resolve/discovery.hpp"
#include "value_checks.hpp"
#include "workbench.hpp"

namespace upc::plan {
namespace {

using resolve::Place;

// A function that both has an r: and is the tail target of one with exit sites would end after its
// caller. It shares those sites instead, which is cheaper too.
void share_tail_targets(Workbench& bench, const Wishes& wishes) {
    const ExitPolicy policy = bench.request.exits;
    if (bench.request.count_only || policy == ExitPolicy::return_probes ||
        policy == ExitPolicy::exit_sites)
        return;
    for (const Wish& wish : wishes.rows) {
        for (const Place& place : wish.target.places) {
            if (place.kind != Place::Kind::function) continue;
            const Result<Route> route = follow_tail_jumps(bench.bodies, place.address);
            if (!route || route->stages.size() == 1) continue;
            if (bench.return_probes.objection(place.address).empty()) continue;
            for (const Route::Stage& stage : route->stages)
                bench.return_probes.require_exit_sites(stage.function);
        }
    }
}

Result<> plan_place(Workbench& bench, RowDraft& draft, const Place& place) {
    if (place.kind == Place::Kind::function) return plan_function(bench, draft, place);
    if (place.kind == Place::Kind::inlined && draft.row.kind == model::Row::Kind::returns) {
        return error("an inlined copy has no return");
    }
    return plan_hit(bench, draft, place);
}

void note_inlined_copies(const Workbench& bench, RowDraft& draft) {
    const auto copies = static_cast<std::size_t>(
        std::ranges::count(draft.wish.target.places, Place::Kind::inlined, &Place::kind));
    if (copies == 0 || draft.row.kind != model::Row::Kind::function) return;
    draft.note(
        "inlined calls are counted by the compiler's marks, which miss or add calls where it "
        "merged paths or rounds");
    if (bench.request.count_only) return;
    std::string& reason = draft.row.untimed_reason;
    if (!reason.empty()) reason += "; ";
    reason += copies == 1 ? "1 inlined copy is counted but not timed"
                          : fmt::format("{} inlined copies are counted but not timed",
                                        format_count(copies));
}

// An exit ends any call of its row. So one that other callers share must be able to tell theirs
// from a call that an exception skipped, whichever of the row's copies that began in.
void guard_all_entries_or_none(std::vector<Placement>& placements) {
    const bool has_shared_exit = std::ranges::any_of(placements, [](const Placement& one) {
        return one.action.kind == model::Action::Kind::leave && one.has_return_address;
    });
    for (Placement& placement : placements) {
        if (placement.action.kind == model::Action::Kind::enter)
            placement.has_return_address |= has_shared_exit;
    }
}

// Fails with the reason if no place can be probed.
Result<> plan_row(Workbench& bench, RowDraft& draft) {
    const std::vector<Place>& places = draft.wish.target.places;
    std::vector<Diagnostic> failures;
    for (const Place& place : places) {
        const std::size_t before = draft.placements.size();
        if (const Result<> planned = plan_place(bench, draft, place); !planned) {
            failures.push_back(planned.error());
            draft.placements.resize(before);
        }
    }
    if (draft.placements.empty()) {
        return failures.empty() ? error("no path through its function reaches its code")
                                : failures.front();
    }
    if (!failures.empty()) {
        draft.row.is_partial = true;
        draft.note(fmt::format("{} of its {} copies cannot be probed and so are not counted: {}",
                               failures.size(), places.size(), failures.front().message));
    }
    if (bench.request.count_only && draft.row.kind == model::Row::Kind::function) {
        draft.row.untimed_reason.clear();
    }
    guard_all_entries_or_none(draft.placements);
    note_inlined_copies(bench, draft);
    return {};
}

Diagnostic refusal(const resolve::Binary& binary, const Wish& wish, Diagnostic reason) {
    reason.message = fmt::format("cannot probe '{}': {}", wish.target.name, reason.message);
    if (reason.hints.empty()) {
        const std::vector<Place>& places = wish.target.places;
        reason.hints.push_back(places.empty() || !places[0].scope
                                   ? "probe a caller"
                                   : "probe a caller, or one of the lines listed by: " +
                                         resolve::lines_command(binary, places[0]));
    }
    return std::move(reason).at(wish.span);
}

// Finding and planning that many functions takes many seconds, so they are counted first. A timed
// one needs a site for its entry and at least one more for its end.
Result<> check_globs(const resolve::Binary& binary, std::span<const spec::Word> words,
                     const Request& request) {
    std::vector<spec::Point> globs;
    for (const spec::Word& word : words) {
        if (word.text.find_first_of("*?[") == std::string::npos) continue;
        const Result<spec::Probe> probe = spec::parse_probe(word);
        if (probe && probe->point.kind == spec::Point::Kind::function && probe->point.is_glob &&
            !probe->point.line && !probe->point.source_pattern && !probe->point.offset) {
            globs.push_back(probe->point);
        }
    }
    const std::size_t limit = request.count_only ? max_sites : max_sites / 2;
    if (!resolve::covers_more_than(binary, globs, request.find.excluded, limit)) return {};
    return error("these probes match more than {} functions, which is the limit",
                 format_count(limit))
        .note(fmt::format("there may be {} sites; counting a function takes one, and timing it two "
                          "or more",
                          format_count(max_sites)))
        .hint(request.count_only ? "use a narrower pattern, or --exclude"
                                 : "use a narrower pattern, --exclude or --count");
}

class BinaryPlanner {
public:
    BinaryPlanner(Workbench& bench, Wishes wishes)
        : bench_(bench),
          wishes_(std::move(wishes)),
          table_(bench.binary, bench.code()),
          strict_(wishes_.strict_arguments) {}

    Result<> run(BinaryOutcome& outcome) {
        TRY(check_size(
            wishes_.rows.size()));  // before the work, since nearly every row needs a site
        model::Plan& plan = outcome.plan;
        plan.skipped = std::move(wishes_.skipped);
        share_tail_targets(bench_, wishes_);
        for (Wish& wish : wishes_.rows) TRY(add_row(wish, plan));
        TRY(strict_.check());
        if (bench_.filter != nullptr) {
            const Result<> checked = bench_.values.check_filter(*bench_.filter, readings_);
            const bool is_used =
                std::ranges::any_of(plan.rows, [](const auto& row) { return !row.filter.empty(); });
            if (is_used && !checked) return checked.take_error();
            if (!is_used)
                outcome.unused_filter =
                    checked ? error("the filter names no value").at(bench_.filter->span)
                            : checked.error();
        }
        TRY_ASSIGN(plan.sites, table_.finish());
        return {};
    }

private:
    Result<> add_row(Wish& wish, model::Plan& plan) {
        if (bench_.filter != nullptr) add_filter_arguments(wish, *bench_.filter, bench_.values);
        TRY(check_return_value(wish, bench_.request));
        RowDraft draft{wish,
                       static_cast<model::RowIndex>(plan.rows.size()),
                       {.name = wish.target.name,
                        .kind = wish.target.kind,
                        .definition = wish.definition,
                        .location = wish.target.location,
                        .notes = wish.target.notes}};
        if (const Result<> planned = plan_row(bench_, draft); !planned) {
            if (wish.is_exact) return refusal(bench_.binary, wish, planned.error());
            plan.skipped.push_back({wish.target.name, planned.error().message});
            return {};
        }
        strict_.add(draft);
        if (bench_.filter != nullptr) apply_filter(draft);
        for (Placement& placement : draft.placements) table_.add(std::move(placement));
        plan.rows.push_back(std::move(draft.row));
        return check_size(table_.size());
    }

    void apply_filter(RowDraft& draft) {
        const auto is_mentioned = [&](const std::string& key) {
            return filter::mentions(*bench_.filter, key);
        };
        if (std::ranges::any_of(draft.row.value_keys, is_mentioned)) {
            draft.row.filter = bench_.request.filter;
        } else {
            draft.note("not filtered: it has none of the filter's values");
            for (Placement& placement : draft.placements) placement.kernel_filter = nullptr;
        }
        std::ranges::move(draft.readings, std::back_inserter(readings_));
    }

    Workbench& bench_;
    Wishes wishes_;
    SiteTable table_;
    StrictValues strict_;
    std::vector<values::Reading> readings_;  // of all rows, if there is a filter to check
};

}  // namespace

Result<BinaryOutcome> plan_binary(resolve::Binary& binary, std::span<const spec::Word> words,
                                  const Request& request, const filter::Condition* filter) {
    TRY(check_globs(binary, words, request));
    TRY_ASSIGN(const std::unique_ptr<values::Planner> values,
               values::Planner::create(binary, request.values));
    TRY_ASSIGN(Wishes wishes, gather_wishes(binary, *values, words, request.find));
    const std::unique_ptr<Code> code = code_of(binary);
    Bodies bodies(*code);
    ReturnProbePolicy return_probes(binary, bodies, request);
    ReturnPointFinder return_points(binary, bodies, request, wishes);
    BinaryOutcome outcome;
    Workbench bench{request, binary,        *values,       filter,
                    bodies,  return_probes, return_points, outcome.warnings};
    TRY(BinaryPlanner(bench, std::move(wishes)).run(outcome));

    const elf::File& file = binary.file();
    outcome.plan.binaries.push_back(
        {binary.path(), file.path(), file.build_id(), file.identity(), values->btf()});
    std::ranges::move(binary.take_warnings(), std::back_inserter(outcome.warnings));
    return outcome;
}

}  // namespace upc::plan
