#include "binary_planner.hpp"

#include <algorithm>
#include <iterator>

#include "context.hpp"
#include "exits.hpp"
#include "stack_capture.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/unique.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/resolve/commands.hpp"
#include "uprobe-count/resolve/discovery.hpp"
#include "value_checks.hpp"

namespace upc::plan {
namespace {

using resolve::Place;

constexpr const char* unfiltered_note = "not filtered: it has none of the filter's values";

filter::Condition with_components(filter::Condition condition, const RowRequests& requests) {
    std::vector<std::string> keys;
    for (const RowRequest& row : requests.rows) {
        for (const spec::Argument& argument : row.arguments) add_once(keys, argument.key);
    }
    filter::join_components(condition, keys);
    return condition;
}

// A function that both has an r: and is the tail target of one with exit sites would end after its
// caller. It shares those sites instead, which is cheaper too.
void share_tail_targets(Context& context, const RowRequests& requests) {
    const ExitPolicy policy = context.request.exits;
    if (policy == ExitPolicy::return_probes || policy == ExitPolicy::exit_sites) return;
    for (const RowRequest& row_request : requests.rows) {
        for (const Place& place : row_request.target.places) {
            if (row_request.count_only || place.kind != Place::Kind::function) continue;
            const Result<Route> route = follow_tail_jumps(context.bodies, place.address);
            if (!route || route->stages.size() == 1) continue;
            if (context.return_probes.unsafe_reason(place.address).empty()) continue;
            for (const Route::Stage& stage : route->stages)
                context.return_probes.require_exit_sites(stage.function);
        }
    }
}

Result<> plan_place(Context& context, RowDraft& draft, const Place& place) {
    if (place.kind == Place::Kind::function) return plan_function(context, draft, place);
    if (place.kind == Place::Kind::inlined && draft.row.kind == model::Row::Kind::returns) {
        return error("an inlined copy has no return");
    }
    return plan_hit(context, draft, place);
}

void note_inlined_copies(RowDraft& draft) {
    const auto copies = static_cast<std::size_t>(
        std::ranges::count(draft.request.target.places, Place::Kind::inlined, &Place::kind));
    if (copies == 0 || draft.row.kind != model::Row::Kind::function) return;
    draft.note(
        "inlined calls are counted by the compiler's marks, which miss or add calls where it "
        "merged paths or rounds");
    if (draft.request.count_only) return;
    std::string& reason = draft.row.untimed_reason;
    if (!reason.empty()) reason += "; ";
    reason += copies == 1 ? "1 inlined copy is counted but not timed"
                          : fmt::format("{} inlined copies are counted but not timed",
                                        format_count(copies));
}

// An exit ends any call of its row. So one that other callers share must be able to tell theirs
// from a call that an exception skipped, whichever of the row's copies that began in.
void guard_all_entries_or_none(std::vector<PlannedAction>& placements) {
    const bool has_shared_exit = std::ranges::any_of(placements, [](const PlannedAction& one) {
        return one.action.kind == model::Action::Kind::leave && one.has_return_address;
    });
    for (PlannedAction& placement : placements) {
        if (placement.action.kind == model::Action::Kind::enter)
            placement.has_return_address |= has_shared_exit;
    }
}

// Fails with the reason if no place can be probed.
Result<> plan_row(Context& context, RowDraft& draft) {
    const std::vector<Place>& places = draft.request.target.places;
    std::vector<Diagnostic> failures;
    for (const Place& place : places) {
        const std::size_t before = draft.placements.size();
        if (const Result<> planned = plan_place(context, draft, place); !planned) {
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
    if (draft.request.count_only && draft.row.kind == model::Row::Kind::function) {
        draft.row.untimed_reason = draft.row.untimed_reason == only_span_end ? only_span_end : "";
    }
    guard_all_entries_or_none(draft.placements);
    note_inlined_copies(draft);
    return {};
}

Diagnostic refusal(const resolve::Binary& binary, const RowRequest& row_request,
                   Diagnostic reason) {
    reason.message = fmt::format("cannot probe '{}': {}", row_request.target.name, reason.message);
    if (reason.hints.empty()) {
        const std::vector<Place>& places = row_request.target.places;
        reason.hints.push_back(places.empty() || !places[0].scope
                                   ? "probe a caller"
                                   : "probe a caller, or one of the lines listed by: " +
                                         resolve::lines_command(binary, places[0]));
    }
    return std::move(reason).at(row_request.span);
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
    BinaryPlanner(Context& context, RowRequests requests)
        : context_(context),
          requests_(std::move(requests)),
          table_(context.binary, context.code()),
          strict_(requests_.strict_arguments) {}

    Result<> run(PlannedBinary& outcome) {
        TRY(check_size(
            requests_.rows.size()));  // before the work, since nearly every row needs a site
        model::Plan& plan = outcome.plan;
        plan.skipped = std::move(requests_.skipped);
        share_tail_targets(context_, requests_);
        for (RowRequest& row_request : requests_.rows) TRY(add_row(row_request, plan));
        TRY(strict_.check());
        if (context_.filter != nullptr) {
            const Result<> checked = context_.values.check_filter(*context_.filter, readings_);
            const bool is_used =
                std::ranges::any_of(plan.rows, [](const auto& row) { return !row.filter.empty(); });
            if (is_used && !checked) return checked.take_error();
            if (!is_used)
                outcome.unused_filter =
                    checked ? error("the filter names no value").at(context_.filter->span)
                            : checked.error();
        }
        if (outcome.calls) TRY(add_calls(*outcome.calls, plan));
        TRY_ASSIGN(plan.sites, table_.finish());
        outcome.movable.rows = std::move(movable_);
        return {};
    }

private:
    Result<> add_row(RowRequest& row_request, model::Plan& plan) {
        if (context_.filter != nullptr)
            add_filter_arguments(row_request, *context_.filter, context_.values);
        TRY(check_return_value(row_request));
        RowDraft draft{row_request,
                       static_cast<model::RowIndex>(plan.rows.size()),
                       {.name = row_request.target.name,
                        .kind = row_request.target.kind,
                        .definition = row_request.definition,
                        .location = row_request.target.location,
                        .notes = row_request.target.notes}};
        if (const Result<> planned = plan_row(context_, draft); !planned) {
            if (row_request.is_exact) return refusal(context_.binary, row_request, planned.error());
            plan.skipped.push_back({row_request.target.name, planned.error().message});
            return {};
        }
        strict_.add(draft);
        if (context_.filter != nullptr) apply_filter(draft);
        if (draft.has_expensive_exits && !needs_every_exit(draft) && may_learn())
            make_movable(draft);
        if (context_.request.callee_levels != 0) note_callers(draft);
        for (PlannedAction& placement : draft.placements) table_.add(std::move(placement));
        plan.rows.push_back(std::move(draft.row));
        return check_size(table_.size());
    }

    void note_callers(RowDraft& draft) {
        if (draft.row.kind != model::Row::Kind::function || draft.request.is_only_span_end) return;
        Neighbours neighbours;
        for (const PlannedAction& placement : draft.placements) {
            if (!placement.on_return)
                neighbours.probed.insert(placement.candidate.instruction.address);
        }
        for (const Place& place : draft.request.target.places) {
            if (place.kind == Place::Kind::inlined) {
                draft.note("the calls that its inlined copies make have no rows");
            }
            const auto entry =
                std::ranges::find(draft.placements, place.address,
                                  [](const PlannedAction& one) { return one.action.function; });
            if (place.kind != Place::Kind::function || entry == draft.placements.end()) continue;
            neighbours.entry = entry->candidate.instruction.address;
            neighbours.has_hits =
                context_.return_points.has_hits(**context_.bodies.at(place.address));
            callers_.push_back({place.address, draft.row.name, draft.row.definition,
                                context_.request.callee_levels, false, neighbours});
        }
    }

    Result<> add_calls(CallRowPlanner& calls, model::Plan& plan) {
        const std::size_t first = plan.rows.size();
        TRY(calls.add(std::move(callers_), plan, table_));
        for (model::Row& row : std::span(plan.rows).subspan(first)) {
            if (context_.filter != nullptr) row.notes.emplace_back(unfiltered_note);
        }
        return check_size(table_.size());
    }

    [[nodiscard]] bool may_learn() const {
        const ExitPolicy policy = context_.request.exits;
        return context_.request.hosts.known && context_.return_points.is_possible() &&
               (policy == ExitPolicy::by_evidence || policy == ExitPolicy::in_callers);
    }

    // An exit that moves may be missed for a while. That must not lower a count, or pair a span
    // wrongly.
    [[nodiscard]] bool needs_every_exit(const RowDraft& draft) const {
        const auto is_tested = [&](const model::ActionValue& value) {
            return filter::mentions(*context_.filter, draft.row.value_keys[value.key]);
        };
        const auto has_tested_result = [&](const MovableFunction& function) {
            return std::ranges::any_of(function.values, is_tested);
        };
        return draft.request.bounds_span || draft.row.kind == model::Row::Kind::returns ||
               (context_.filter != nullptr &&
                std::ranges::any_of(draft.at_own_exits, has_tested_result));
    }

    void make_movable(RowDraft& draft) {
        for (PlannedAction& placement : draft.placements) {
            placement.has_return_address |= placement.action.kind == model::Action::Kind::enter;
        }
        movable_.push_back({draft.index, std::move(draft.at_own_exits)});
    }

    void apply_filter(RowDraft& draft) {
        const auto is_mentioned = [&](const std::string& key) {
            return filter::mentions(*context_.filter, key);
        };
        if (std::ranges::any_of(draft.row.value_keys, is_mentioned)) {
            draft.row.filter = context_.request.filter;
        } else {
            draft.note(unfiltered_note);
        }
        if (draft.row.filter.empty() || draft.request.bounds_span) {
            for (PlannedAction& placement : draft.placements) placement.kernel_filter = nullptr;
        }
        std::ranges::move(draft.readings, std::back_inserter(readings_));
    }

    Context& context_;
    RowRequests requests_;
    SiteBuilder table_;
    StrictValues strict_;
    std::vector<values::Reading> readings_;  // of all rows, if there is a filter to check
    std::vector<MovableRow> movable_;
    std::vector<Caller> callers_;
};

}  // namespace

Result<PlannedBinary> plan_binary(const std::shared_ptr<resolve::Binary>& opened,
                                  std::span<const spec::Word> words,
                                  std::span<EndRequest* const> ends, const Request& request,
                                  const filter::Condition* filter) {
    resolve::Binary& binary = *opened;
    TRY(check_globs(binary, words, request));
    TRY_ASSIGN(const std::unique_ptr<values::Planner> values,
               values::Planner::create(binary, request.values));
    TRY_ASSIGN(RowRequests requests, read_row_requests(binary, *values, words, ends, request));
    std::optional<filter::Condition> own_filter;
    if (filter != nullptr) filter = &own_filter.emplace(with_components(*filter, requests));
    PlannedBinary outcome;
    outcome.movable.binary = opened;
    Bodies& bodies = *(outcome.movable.bodies = std::make_shared<Bodies>(binary));
    model::Capture capture;
    if (request.callee_levels != 0) {
        outcome.calls =
            std::make_shared<CallRowPlanner>(opened, outcome.movable.bodies, request,
                                             choose_target_context(binary, request, capture));
    }
    ReturnProbePolicy return_probes(binary, bodies, request);
    for (const RowRequest& row : requests.rows) {
        for (const Place& place : row.target.places) {
            if (place.kind == Place::Kind::function) return_probes.note_probed(place.address);
        }
    }
    outcome.movable.callers =
        std::make_unique<ReturnPointFinder>(binary, bodies, request, requests);
    ReturnPointFinder& return_points = *outcome.movable.callers;
    Context context{request, binary,        *values,       filter,
                    bodies,  return_probes, return_points, outcome.warnings};
    TRY(BinaryPlanner(context, std::move(requests)).run(outcome));

    const elf::File& file = binary.file();
    // The types serve to print records, and may take a name for every symbol of the file.
    std::string btf = request.is_dry_run ? std::string() : values->btf();
    outcome.plan.binaries.push_back(
        {binary.path(), file.path(), file.build_id(), file.identity(), std::move(btf), capture});
    std::ranges::move(binary.take_warnings(), std::back_inserter(outcome.warnings));
    outcome.plan.machine = file.machine().name();
    if (request.callers) {
        outcome.context = choose_context(binary, request, outcome.plan.binaries.back().capture);
    }
    return outcome;
}

}  // namespace upc::plan
