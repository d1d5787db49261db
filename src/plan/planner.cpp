#include "uprobe-count/plan/planner.hpp"

#include <algorithm>
#include <iterator>

#include "binary_planner.hpp"
#include "site_table.hpp"
#include "span_requests.hpp"
#include "stack_capture.hpp"
#include "uprobe-count/backends/backends.hpp"
#include "uprobe-count/base/text.hpp"
#include "uprobe-count/base/units.hpp"
#include "uprobe-count/plan/call_planner.hpp"
#include "uprobe-count/plan/exit_learner.hpp"
#include "uprobe-count/resolve/commands.hpp"

namespace upc::plan {
namespace {

struct Opened {
    std::shared_ptr<resolve::Binary> binary;
    std::vector<spec::Word> words;
    std::vector<EndRequest*> span_ends;
};

// This kernel would plant its own kind of breakpoint in another machine's code, which an emulator
// may be running.
Result<> check_machine(const Request& request, const std::string& typed,
                       const machine::Machine& machine, std::span<const Opened> earlier) {
    if (!machine.is_host() && !request.is_dry_run) {
        return error("{} is for {}, and this machine is {}", typed, machine.name(),
                     backends::host().name())
            .at({typed, 0, typed.size()})
            .hint("trace it on such a machine; here, --dry-run, funcs, lines and vars can read it");
    }
    if (earlier.empty() || &earlier.front().binary->machine() == &machine) return {};
    return error("{} is for {}, and {} is for {}", typed, machine.name(),
                 request.binaries.front().binary, earlier.front().binary->machine().name())
        .at({typed, 0, typed.size()})
        .hint("plan for one machine at a time");
}

// A file that was named twice, by whatever paths, is planned once.
Result<std::vector<Opened>> open_binaries(const Request& request) {
    std::vector<Opened> opened;
    for (const BinaryProbes& probes : request.binaries) {
        TRY_ASSIGN(std::unique_ptr<resolve::Binary> binary,
                   resolve::Binary::open(probes.binary, request.open));
        TRY(check_machine(request, probes.binary, binary->machine(), opened));
        auto same = std::ranges::find(opened, binary->file().identity(), [](const Opened& one) {
            return one.binary->file().identity();
        });
        if (same == opened.end()) same = opened.insert(same, {std::move(binary)});
        same->words.insert(same->words.end(), probes.words.begin(), probes.words.end());
    }
    return opened;
}

// The binaries are left with pointers into the result.
std::vector<EndRequest> share_out_spans(const Request& request, std::vector<Opened>& opened) {
    std::vector<resolve::Binary*> binaries;
    binaries.reserve(opened.size());
    for (const Opened& one : opened) binaries.push_back(one.binary.get());
    std::vector<EndRequest> ends = request_ends(request.spans, binaries);
    for (EndRequest& end : ends) opened[end.binary].span_ends.push_back(&end);
    return ends;
}

Diagnostic nothing_to_probe(const model::Plan& plan, const std::string& funcs_command) {
    constexpr std::size_t max_listed = 5;
    Diagnostic problem = error("nothing that the probes match can be probed");
    for (const model::Skipped& skipped :
         std::span(plan.skipped).first(std::min(plan.skipped.size(), max_listed))) {
        problem.notes.push_back(fmt::format("{}: {}", skipped.name, skipped.reason));
    }
    return std::move(problem).hint("list the functions with: " + funcs_command);
}

Result<> prepare_callees(const Request& request, Planned& outcome) {
    const std::vector<model::Row>& rows = outcome.plan.rows;
    if (std::ranges::count(rows, model::Row::Kind::function, &model::Row::kind) == 0) {
        return error("{} needs a function, and '{}' is none",
                     request.drills ? "drill" : "--callees", rows.front().definition)
            .hint("name a function, or the address of its first instruction")
            .usage();
    }
    if (!request.drills) mark_rows_beneath_partial_ones(outcome.plan);
    const auto leads_further = [](const model::Row& row) {
        return row.call && row.call->levels_below != 0;
    };
    if (request.hosts.known && std::ranges::any_of(rows, leads_further)) {
        outcome.editor = follow_pointers(outcome.calls);
    }
    return {};
}

}  // namespace

Result<> check_size(std::size_t sites) {
    if (sites <= max_sites) return {};
    return error("these probes need more than {} sites, which is the limit",
                 format_count(max_sites))
        .hint("use a narrower pattern, --exclude or --count");
}

Result<Planned> make_plan(const Request& request) {
    std::optional<filter::Condition> condition;
    if (!trim(request.filter).empty()) {
        TRY_ASSIGN(condition, filter::parse({request.filter, 0, request.filter.size()}));
    }
    TRY_ASSIGN(std::vector<Opened> binaries, open_binaries(request));
    std::vector<EndRequest> span_ends = share_out_spans(request, binaries);
    Planned outcome;
    std::vector<Diagnostic> unused_filters;
    std::vector<std::vector<model::Fetch>> contexts;
    std::string funcs_command;
    for (Opened& opened : binaries) {
        funcs_command = resolve::listing_command(*opened.binary, "funcs");
        Result<PlannedBinary> planned = plan_binary(opened.binary, opened.words, opened.span_ends,
                                                    request, condition ? &*condition : nullptr);
        if (!planned) return resolve::with_warnings(*opened.binary, planned.take_error());
        PlannedBinary& one = *planned;
        if (one.calls) {
            if (!outcome.calls) outcome.calls = std::make_shared<CallPlanner>();
            outcome.calls->adopt(outcome.plan.binaries.size(), std::move(one.calls));
        }
        if (!one.movable.rows.empty()) {
            if (!outcome.learner) outcome.learner = std::make_shared<ExitLearner>();
            outcome.learner->adopt(std::move(one.movable), outcome.plan);
        }
        if (one.unused_filter) unused_filters.push_back(*one.unused_filter);
        std::ranges::move(one.warnings, std::back_inserter(outcome.warnings));
        contexts.push_back(std::move(one.context));
        model::append(outcome.plan, std::move(one.plan));
        TRY(check_size(outcome.plan.sites.size()));
    }
    if (outcome.plan.rows.empty()) return nothing_to_probe(outcome.plan, funcs_command);
    if (unused_filters.size() == binaries.size()) return unused_filters.front();
    TRY(add_span_rows(outcome.plan, request.spans, span_ends));
    if (outcome.calls) TRY(prepare_callees(request, outcome));
    pad_to_common_shapes(outcome.plan.sites);
    if (request.callers) TRY(add_context(outcome.plan, contexts, request));
    return outcome;
}

}  // namespace upc::plan
