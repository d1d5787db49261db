// The sites for one real function: its entry, and its end by `r:`, in its callers or at its own
// exits.
#include <algorithm>
#include <iterator>
#include <utility>

#include "context.hpp"
#include "entry.hpp"
#include "exits.hpp"
#include "result_exits.hpp"
#include "uprobe-count/base/text.hpp"

namespace upc::plan {
namespace {

using model::Fetch;
using Kind = model::Action::Kind;

constexpr std::string_view old_go_reason =
    "before Go 1.17 the running goroutine is kept where the kernel cannot read it, so a return "
    "cannot be matched with its call";

bool is_parameter_or_local(values::Planner& values, const resolve::Place& place,
                           const spec::Argument& argument) {
    using ArgumentKind = spec::Argument::Kind;
    return argument.kind == ArgumentKind::params || argument.kind == ArgumentKind::vars ||
           (argument.kind == ArgumentKind::variable && values.is_local(place, argument));
}

// With thunks in place, an empty function has the same code. Only the name tells them apart.
bool is_only_a_branch_thunk(const Context& context, const resolve::Place& place) {
    const machine::Machine& machine = context.binary.machine();
    return machine.names_branch_thunk(place.symbol) &&
           machine.branch_thunk_at(context.code().bytes_from(place.address));
}

// Probes keep off the padding, so they miss the calls that a patch there sends elsewhere.
void note_entry_padding(const Bodies& bodies, RowDraft& draft, LinkAddress function) {
    const AddressRange padding = bodies.code().entry_padding(function);
    if (padding.size() == 0) return;
    if (const std::optional<Patch> patch = bodies.patches().seen_in(padding)) {
        draft.row.is_partial = true;
        draft.note(
            fmt::format("process {} has patched its entry, and calls that the patch sends "
                        "elsewhere are not counted",
                        patch->pid));
    } else {
        draft.note("its entry has room for a live patch, which could send calls past the probe");
    }
}

class FunctionPlanner {
public:
    FunctionPlanner(Context& context, RowDraft& draft, const resolve::Place& place, Route route)
        : context_(context),
          draft_(draft),
          place_(place),
          route_(std::move(route)),
          counts_returns_(draft.row.kind == model::Row::Kind::returns),
          is_go_(is_go_code(context.binary, place.address)),
          has_goroutine_(context.is_go_function(place.address)) {}

    Result<> run() {
        read_values();
        const bool cannot_pair = is_go_ && !has_goroutine_;
        if (cannot_pair && !counts_returns_) {
            draft_.row.untimed_reason = old_go_reason;
            if (!at_return_.values.empty())
                draft_.note("its result can be read only by FUNC%return");
        }
        const bool is_timed = (!draft_.request.count_only && !cannot_pair) || counts_returns_;
        EntryRequest request{at_entry_.fetches, at_entry_.read_at, is_timed, is_go_};
        request.unconditional = context_.request.standalone;
        Result<EntrySite> entry = choose_entry(context_.code(), body(), request);
        if (!entry && request.read_at) {
            give_up_entry_values(entry.take_error());
            request.fetches.clear();
            request.read_at.reset();
            entry = choose_entry(context_.code(), body(), request);
        }
        if (!entry) return entry.take_error();
        if (!is_timed) {
            place_entry(Kind::hit, *entry, true);
            return {};
        }

        if (!at_return_.result_holders.empty()) return end_at_result_holders(*entry);
        const Exits exits =
            context_.request.standalone
                ? plain_exits(route_, at_return_.fetches)
                : choose_exits(route_, at_return_.fetches, entry->candidate.instruction.address);
        request.keep_stack = true;
        const Result<EntrySite> early = choose_entry(context_.code(), body(), request);
        const std::string unsafe_reason = why_no_return_probe(early, *entry, exits);
        if (const std::optional<ReturnPoints> points =
                find_return_points(*entry, exits, unsafe_reason)) {
            use_return_points(*entry, *points, unsafe_reason);
            return {};
        }
        if (!unsafe_reason.empty()) return end_in_own_code(*entry, exits, unsafe_reason);
        use_return_probe(*early);
        return {};
    }

private:
    [[nodiscard]] const Body& body() const { return *route_.stages.front().body; }

    void read_values() {
        std::vector<spec::Argument> early;
        std::vector<spec::Argument> late;
        for (const spec::Argument& argument : draft_.request.arguments) {
            const bool is_early = counts_returns_
                                      ? is_parameter_or_local(context_.values, place_, argument)
                                      : argument.kind != spec::Argument::Kind::retval;
            (is_early ? early : late).push_back(argument);
        }
        if (!early.empty()) at_entry_ = context_.values.at(place_, place_.address, early);
        if (!late.empty()) at_return_ = context_.values.at_return(place_, late);
        if (counts_returns_ && !early.empty())
            draft_.note("parameters are shown as they were at the entry");
    }

    void give_up_entry_values(const Diagnostic& why) {
        at_entry_.fetches.clear();
        for (values::Reading& reading : at_entry_.values) {
            reading.recipe = {.type_id = reading.recipe.type_id, .unavailable = why.message};
            reading.problem =
                error("cannot read '{}' in {}: {}", reading.key, draft_.row.name, why.message)
                    .at(draft_.request.span)
                    .hint("read it at a line of the function instead: FUNC:LINE");
        }
    }

    std::string why_no_return_probe(const Result<EntrySite>& early, const EntrySite& entry,
                                    const Exits& exits) {
        const ExitPolicy policy = context_.request.exits;
        if (policy == ExitPolicy::exit_sites) return "--exits=sites was given";
        if (context_.request.drills) return "it may be running already";
        if (route_.returns_into_exclusive_sequence())
            return "it returns between a load-exclusive and its store";
        if (policy != ExitPolicy::return_probes && exits.are_cheap_returns(route_))
            return "an emulated ret costs no more";
        if (!early || !early->loop_backs.empty()) {
            return "no instruction runs once a call with the return address on top of the stack";
        }
        if (early->candidate.instruction.flow == Instruction::Flow::ret)
            return "its only site is its exit";
        if (std::ranges::count(at_return_.fetches, Fetch::Base::global, &Fetch::base) != 0) {
            return "only a p: can read a global on every kernel";
        }
        std::string unsafe_reason = context_.return_probes.unsafe_reason(place_.address);
        if (policy == ExitPolicy::return_probes) {
            if (!unsafe_reason.empty()) warn_of_demand(unsafe_reason);
            return {};
        }
        const bool sites_are_cheaper = !early->candidate.is_cheap() && entry.candidate.is_cheap() &&
                                       exits.are_cheap() && exits.missing.empty() &&
                                       !route_.shares_exits();
        return unsafe_reason.empty() && sites_are_cheaper ? "it would need a single-stepped entry"
                                                          : unsafe_reason;
    }

    std::optional<ReturnPoints> find_return_points(const EntrySite& entry, const Exits& exits,
                                                   const std::string& unsafe_reason) {
        // Such a function is far below the resolution, and a second site would double its cost.
        if (entry.candidate.instruction.flow == Instruction::Flow::ret) return std::nullopt;
        const ExitPolicy policy = context_.request.exits;
        const bool is_wanted = policy == ExitPolicy::in_callers ||
                               (policy == ExitPolicy::by_evidence && !unsafe_reason.empty());
        if (!is_wanted) return std::nullopt;
        return context_.return_points.instead_of(exits, route_, at_return_.fetches);
    }

    void warn_of_demand(const std::string& unsafe_reason) {
        constexpr std::string_view warning =
            "--exits=return may harm any process that runs this file";
        if (std::ranges::count(context_.warnings, warning, &Diagnostic::message) != 0) return;
        context_.warnings.push_back(
            error("{}", warning)
                .note(fmt::format("for {}: {}", draft_.row.name, unsafe_reason))
                .hint("without the option, r: is used only where it is safe"));
    }

    void place_entry(Kind kind, const EntrySite& entry, bool may_filter) {
        const std::string why = context_.describe(
            entry.candidate, at_entry_.read_at ? "the prologue's end" : "the first instruction");
        PlannedAction& start = draft_.place(kind, entry.candidate, why);
        start.action.values = draft_.keep(at_entry_);
        start.action.function = place_.address;
        if (kind == Kind::enter) start.action.continues_in = route_.at_same_frame(context_.code());
        start.has_frame =
            kind == Kind::enter ||
            (has_goroutine_ && (!entry.loop_backs.empty() || draft_.request.bounds_span));
        start.has_return_address = is_guarded_ || context_.request.callee_levels != 0;
        start.is_go = has_goroutine_;
        complete_start(context_, start, at_entry_, may_filter && entry.loop_backs.empty());
        if (entry.is_after_effect) draft_.note(std::string(after_effect_note));
        for (const CandidateSite& jump : entry.loop_backs) {
            PlannedAction& back =
                draft_.place(Kind::loop_back, jump,
                             "jumps back to the first instruction, which is then no call");
            back.has_frame = back.is_go = has_goroutine_;
        }
    }

    void place_exit(PlannedAction& exit, const std::vector<model::ActionValue>& values) {
        exit.action.values = values;
        exit.has_frame =
            exit.action.kind == Kind::leave || (has_goroutine_ && draft_.request.bounds_span);
        exit.has_return_address = is_guarded_;
        exit.is_go = has_goroutine_;
        if (exit.action.kind == Kind::hit) complete_start(context_, exit, at_return_, false);
    }

    void use_return_probe(const EntrySite& entry) {
        // Stacks that are taken inside the call need the return address that the r: replaces.
        const bool needs_entry =
            !counts_returns_ || !at_entry_.values.empty() || context_.request.callers;
        if (needs_entry) place_entry(Kind::enter, entry, true);
        const CandidateSite candidate{entry.candidate.instruction,
                                      after_return(context_.binary.machine(), at_return_.fetches)};
        const bool was_demanded = context_.request.exits == ExitPolicy::return_probes;
        PlannedAction& exit =
            draft_.place(needs_entry ? Kind::leave : Kind::hit, candidate,
                         was_demanded ? "by r:, as --exits=return demands"
                                      : "by r:, which is safe: neither it, its callees nor "
                                        "its program unwind, recurse or switch stacks");
        exit.on_return = true;
        place_exit(exit, draft_.keep(at_return_));
    }

    void place_return_points(const std::vector<ReturnSites>& points, const std::string& why) {
        const std::vector<model::ActionValue> values = draft_.keep(at_return_);
        for (const ReturnSites& sites : points) {
            const std::string where = context_.describe(sites.end, "its return to this caller");
            std::ranges::move(sites.actions(draft_.index, fmt::format("{}; {}", where, why)),
                              std::back_inserter(draft_.placements));
            draft_.placements.back().action.values = values;
        }
    }

    [[nodiscard]] std::string names_of(const std::set<LinkAddress>& functions) const {
        return function_names_at(context_.binary, functions);
    }

    [[nodiscard]] std::string callers_of(const std::vector<ReturnSites>& points) const {
        std::set<LinkAddress> callers;
        for (const ReturnSites& sites : points) callers.insert(sites.end.instruction.address);
        return names_of(callers);
    }

    void use_return_points(const EntrySite& entry, const ReturnPoints& points,
                           const std::string& unsafe_reason) {
        place_entry(Kind::enter, entry, false);
        place_return_points(points.found, unsafe_reason.empty() ? "--exits=callers was given"
                                                                : "no r: because " + unsafe_reason);
        if (!context_.return_points.shared_targets(route_).empty()) {
            draft_.note(fmt::format("its calls end at probes in {}, to spare its tail target",
                                    callers_of(points.found)));
        }
        mark_tail_jumps_to_row();
        if (points.may_have_other_callers) {
            note_unseen_ends("calls from other files, under --exits=callers");
        } else if (!route_.unresolved_tail_call.empty()) {
            // The pairer takes such an entry for a new call at the same frame.
            draft_.row.untimed_reason =
                "calls that go on in another probed function, by a jump that cannot be followed";
        }
    }

    Result<> end_at_result_holders(const EntrySite& entry) {
        const std::string why = "the address of its result is gone by then";
        if (!at_return_.result_holders.front().offset_in_caller) {
            const LinkAddress start = entry.candidate.instruction.address;
            return end_in_own_code(entry, exits_at_holders(route_, at_return_, start), why);
        }
        const ReturnPoints points =
            return_points_at_holders(context_.return_points, route_, at_return_);
        place_entry(Kind::enter, entry, false);
        place_return_points(points.found, "no r: because " + why);
        mark_tail_jumps_to_row();
        if (points.may_have_other_callers)
            note_unseen_ends("calls from places where no probe can read $retval");
        return {};
    }

    // What a call costs must not depend on how often its tail target runs for others. Only a result
    // is worth that, since it cannot be had at the jump.
    Result<> end_in_own_code(const EntrySite& entry, const Exits& exits,
                             const std::string& unsafe_reason) {
        ReturnPointFinder& callers = context_.return_points;
        std::set<LinkAddress> shared =
            context_.request.standalone ? std::set<LinkAddress>() : callers.shared_targets(route_);
        // A tail call of a library has a row, which only a probe in our caller can end.
        const bool ends_tail_calls =
            context_.request.callee_levels != 0 && !route_.unresolved_tail_call.empty();
        const bool may_cut = context_.request.exits != ExitPolicy::exit_sites &&
                             callers.is_possible() && !counts_returns_ &&
                             at_return_.values.empty() && !draft_.request.bounds_span;
        if (ends_tail_calls && may_cut) shared.insert(LinkAddress());
        if (shared.empty()) return use_exit_sites(entry, route_, exits, unsafe_reason);
        if (!may_cut) {
            draft_.note(fmt::format(
                "its calls end at probes in its tail target {}, whose other callers pay too",
                names_of(shared)));
            return use_exit_sites(entry, route_, exits, unsafe_reason);
        }
        TRY_ASSIGN(const Route own, follow_tail_jumps(context_.bodies, place_.address, shared));
        TRY(use_exit_sites(entry, own, choose_exits(own, {}, entry.candidate.instruction.address),
                           unsafe_reason));
        const std::vector<ReturnSites> points = callers.of_direct_calls(place_.address, {});
        place_return_points(points, "no r: because " + unsafe_reason);
        std::set<LinkAddress> targets;
        for (const Route::Cut& cut : own.cuts) targets.insert(cut.target);
        if (targets.erase(LinkAddress()) != 0 && targets.empty()) {
            draft_.note("until its caller has a probe, a call is timed only up to its tail call");
        }
        if (targets.empty()) return {};
        const std::string whose =
            points.empty()
                ? "calls"
                : fmt::format("calls from {} end at probes there; others", callers_of(points));
        const auto is_entry = [&](const Route::Cut& cut) {
            const Instruction& jump = own.stages[cut.stage].body->at(cut.jump);
            return jump.address == entry.candidate.instruction.address &&
                   jump.flow != Instruction::Flow::conditional_jump;
        };
        const std::string_view fate = std::ranges::any_of(own.cuts, is_entry)
                                          ? "are not timed, since it jumps at once"
                                          : "are timed only up to its jump";
        draft_.note(
            fmt::format("{} {} to {}, whose other callers would pay for probes there "
                        "(--exits=sites times whole calls)",
                        whose, fate, names_of(targets)));
        return {};
    }

    [[nodiscard]] std::string describe_exit(const Exit& exit, const Route& route) const {
        const resolve::Binary& binary = context_.binary;
        if (exit.cut_target == LinkAddress()) return "its tail call";
        if (exit.cut_target) return "its jump to " + binary.function_name(*exit.cut_target);
        if (exit.stage == 0) return "a ret";
        return "a ret of its tail target " +
               binary.function_name(route.stages[exit.stage].function);
    }

    Result<> use_exit_sites(const EntrySite& entry, const Route& route, const Exits& exits,
                            const std::string& unsafe_reason) {
        const std::string missing =
            exits.found.empty() && exits.missing.empty() ? "it never returns" : exits.missing;
        if (counts_returns_ && exits.found.empty())
            return error("none of its returns can be seen ({})", missing);
        is_guarded_ = (route.shares_exits() || !route.cuts.empty()) && !context_.request.standalone;
        const bool needs_entry = !counts_returns_ || !at_entry_.values.empty() || is_guarded_;
        if (needs_entry && is_go_ && !has_goroutine_) {
            return error("{}", old_go_reason)
                .hint("read its parameters with a second probe, without %return");
        }
        // Even a call that never ends holds the calls that it makes.
        const bool is_only_counted = exits.found.empty() && context_.request.callee_levels == 0;
        if (needs_entry)
            place_entry(is_only_counted ? Kind::hit : Kind::enter, entry, is_only_counted);
        const std::vector<model::ActionValue> values = draft_.keep(at_return_);
        for (const Exit& exit : exits.found) {
            const std::string whose = describe_exit(exit, route);
            PlannedAction& end = draft_.place(
                needs_entry ? Kind::leave : Kind::hit, exit.candidate,
                fmt::format("{}; no r: because {}", context_.describe(exit.candidate, whose, true),
                            unsafe_reason));
            end.stage = exit.stage;
            end.action.cuts_short = exit.cut_target.has_value();
            place_exit(end, values);
            if (!counts_returns_ && !exit.candidate.condition &&
                exit.candidate.instruction.address == entry.candidate.instruction.address) {
                draft_.row.untimed_reason = "its entry and its exit fall on one instruction";
            }
        }
        if (needs_entry) mark_tail_jumps_to_row();
        if (needs_entry && !exits.found.empty() && at_return_.result_holders.empty()) {
            draft_.at_own_exits.push_back({place_.address, at_return_.fetches, values});
            draft_.has_expensive_exits |= !exits.are_ideal(route);
        }
        if (!missing.empty()) note_unseen_ends(missing);
        return {};
    }

    void note_unseen_ends(const std::string& of_which_calls) {
        if (counts_returns_) {
            draft_.row.is_partial = true;
            draft_.note("it misses the returns of " + of_which_calls);
        } else {
            draft_.row.untimed_reason = of_which_calls;
        }
    }

    // Without this, a second entry at the same frame would mean that the first call never returned.
    void mark_tail_jumps_to_row() {
        const auto is_of_row = [&](LinkAddress function) {
            return std::ranges::count(draft_.request.target.places, function,
                                      &resolve::Place::address) != 0;
        };
        for (const Route::Stage& stage : route_.stages) {
            for (const TailJump& jump : stage.body->tail_jumps) {
                const Instruction& instruction = stage.body->at(jump.from);
                if (!jump.to.address || !is_of_row(*jump.to.address)) continue;
                const bool is_marked =
                    std::ranges::any_of(draft_.placements, [&](const PlannedAction& other) {
                        return other.action.kind == Kind::tail_jump &&
                               other.candidate.instruction.address == instruction.address;
                    });
                const std::optional<CandidateSite> candidate = candidate_on_jump(instruction, {});
                if (candidate && !is_marked)
                    draft_.place(Kind::tail_jump, *candidate,
                                 "a tail call back into the function, whose open calls go on");
            }
        }
    }

    Context& context_;
    RowDraft& draft_;
    const resolve::Place& place_;
    Route route_;
    values::Readings at_entry_;
    values::Readings at_return_;
    bool counts_returns_;
    bool is_go_;
    bool has_goroutine_;
    bool is_guarded_ = false;  // entry and exits record the return address
};

}  // namespace

Result<> plan_function(Context& context, RowDraft& draft, const resolve::Place& place) {
    const LinkAddress entry = place.address;
    if (entry == context.binary.file().entry_point() ||
        context.binary.frames().is_outermost(entry)) {
        return error("a process or thread begins there, so it has no caller and no return");
    }
    if (place.symbol == "__restore_rt") {
        return error("it ends signal handlers, and unwinders recognise it by its bytes");
    }
    if (is_only_a_branch_thunk(context, place)) {
        return error("it is a thunk that stands for other functions' returns or indirect jumps");
    }
    if (context.code().has_frame_at(entry)) {
        return error("it is reached by a jump with a frame already built, not by a call");
    }
    TRY_ASSIGN(Route route, follow_tail_jumps(context.bodies, entry));
    // Go marks an inlined call with a nop, and patches nothing.
    if (!is_go_code(context.binary, entry)) note_entry_padding(context.bodies, draft, entry);
    return FunctionPlanner(context, draft, place, std::move(route)).run();
}

}  // namespace upc::plan
